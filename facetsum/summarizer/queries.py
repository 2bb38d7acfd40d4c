"""The summaries that a user can request."""

from dataclasses import dataclass

from facetsum.errors import InputError

SENTIMENTS = ("positive", "negative")
LENGTHS = ("short", "medium", "long")


@dataclass(frozen=True)
class Query:
    """One summary of each entity. `aspects` are indices in the domain; none means the general summary."""

    aspects: tuple[int, ...] = ()
    sentiment: str | None = None
    length: str = "medium"
    max_words: int | None = None

    def __post_init__(self) -> None:
        if self.sentiment not in (None, *SENTIMENTS):
            raise InputError(f'The sentiment must be {" or ".join(SENTIMENTS)}, not "{self.sentiment}".')
        if self.length not in LENGTHS:
            raise InputError(f'The length must be one of {", ".join(LENGTHS)}, not "{self.length}".')
        if self.max_words is not None and self.max_words < 5:
            raise InputError(f"max_words must be at least 5, not {self.max_words}.")


def create_standard_queries(aspect_count: int) -> list[Query]:
    """The summaries that a run stores: the general one, and one for each aspect."""
    return [Query(), *(Query((aspect,)) for aspect in range(aspect_count))]


HIGHLIGHT_QUERIES = [Query(sentiment=sentiment, length="short") for sentiment in SENTIMENTS]
