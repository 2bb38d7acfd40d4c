"""Read a file as sentences, for commands that print one result for each sentence."""

from collections.abc import Iterator

from facetsum.errors import InputError
from facetsum.ingest.input_file import InputFile, get_suffix
from facetsum.ingest.options import MAX_REVIEW_CHARACTERS, Columns
from facetsum.ingest.pipeline import iter_reviews
from facetsum.ingest.sources import find_files
from facetsum.text.sentences import split_sentences


def iter_sentences(source: str, columns: Columns) -> Iterator[str]:
    """Each line of a .txt file, including blank ones to keep results aligned; or each sentence of a file of reviews."""
    for path in find_files([source]):
        if get_suffix(path) != ".txt":
            for table in iter_reviews([path], columns):
                yield from (sentence for review in split_sentences(table["text"].to_pylist()) for sentence in review)
        else:
            yield from iter_lines(path, columns.encoding)


def iter_lines(source: str, encoding: str | None) -> Iterator[str]:
    """Each line of a text file, including blank ones."""
    for path in find_files([source]):
        number = 0
        with InputFile.from_path(path).open_text(encoding) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_REVIEW_CHARACTERS + 2), ""), 1):
                if len(text := line.rstrip("\r\n")) > MAX_REVIEW_CHARACTERS:
                    raise InputError(f"Line {number} of {path} is longer than {MAX_REVIEW_CHARACTERS:,} characters.")
                yield text
        if not number:
            raise InputError(f"{path} is empty.")
