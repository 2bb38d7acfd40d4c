"""Tokenization, sentence and clause splitting, negation, stemming and ragged arrays."""
