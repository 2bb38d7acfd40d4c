"""Which words negate."""

_NEGATORS = ("no", "not", "never", "without", "nothing", "none", "nor", "neither", "hardly", "cannot")
_AUXILIARIES = ("is", "was", "were", "are", "do", "does", "did", "could", "would", "has", "have", "had")
NEGATOR_PATTERN = rf"(?:{'|'.join(_NEGATORS)}|barely|cant|wont|\w*n't|(?:{'|'.join(_AUXILIARIES)})nt)"
