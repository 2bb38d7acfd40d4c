"""From key points to summaries with evidence and counts."""
