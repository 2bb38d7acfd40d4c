"""Settings, presets and environment variables. Standard library only."""
