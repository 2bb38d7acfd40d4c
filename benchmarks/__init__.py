"""Speed against straightforward implementations of the published recipe, and quality metrics that need real data."""
