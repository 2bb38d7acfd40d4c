"""The classes that the clause model predicts. Stored tables name them, so this module imports no model."""

KINDS = ("praise", "complaint", "request", "fact", "narration", "other")  # other: hearsay, or another entity
KIND_POLARITIES = (1, -1, -1, 0, 0, 0)
SEVERE_KINDS = ("illness", "safety", "theft", "pests")
VECTOR_WIDTH = 128
