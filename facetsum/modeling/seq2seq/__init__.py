"""One trainer and one generator for every sequence-to-sequence model."""
