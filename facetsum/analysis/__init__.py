"""Statistics over key points and their matches: changes, rating effects and comparisons."""
