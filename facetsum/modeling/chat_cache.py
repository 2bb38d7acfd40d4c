"""A language model's answers on this machine, by a hash of the model and the prompt. No prompt is stored."""

import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from facetsum.config.environment import get_cache_directory

CACHE_FILE = "language-model.sqlite"
MAX_AGE_SECONDS = 30 * 24 * 3600  # an answer paraphrases reviews, which their owner may delete
_BUSY_TIMEOUT_SECONDS = 30

log = logging.getLogger("facetsum")


class AnswerCache:
    """Several threads and processes may use the file. If it is unusable, an instance warns once and stores nothing."""

    def __init__(self) -> None:
        self._has_warned = False

    def read_answers(self, keys: Iterable[str]) -> dict[str, str]:
        """The answers that are stored. Expired ones are deleted first."""
        answers: dict[str, str] = {}
        with self._suppress_errors(), _open_transaction() as database:
            database.execute("DELETE FROM answers WHERE created < ?", (time.time() - MAX_AGE_SECONDS,))
            for key in keys:
                answers.update(database.execute("SELECT key, answer FROM answers WHERE key = ?", (key,)))
        return answers

    def write_answer(self, key: str, answer: str) -> None:
        with self._suppress_errors(), _open_transaction() as database:
            database.execute("REPLACE INTO answers VALUES (?, ?, ?)", (key, answer, time.time()))

    @contextmanager
    def _suppress_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if not self._has_warned:
                log.warning("Cannot use %s in FACETSUM_CACHE, so requests may be repeated: %s", CACHE_FILE, error)
            self._has_warned = True


@contextmanager
def _open_transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(get_cache_directory() / CACHE_FILE, timeout=_BUSY_TIMEOUT_SECONDS)) as database:
        database.executescript(
            """
            PRAGMA secure_delete = ON;
            CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, answer TEXT NOT NULL, created REAL NOT NULL);
            CREATE INDEX IF NOT EXISTS answers_by_age ON answers (created);
            """
        )
        with database:
            yield database
