"""Model loading, devices, batching, encoders and sequence-to-sequence training."""
