"""Opinion triples (target, category, polarity) by conditional generation."""
