"""The synthetic corpus of (controllers, pseudo-summary) pairs."""
