"""Key points' sentences from the user's own language model, under the same checks as T5's."""

from collections import Counter
from collections.abc import Mapping

import pyarrow as pa

from facetsum.config.endpoint import read_endpoint
from facetsum.corpus.opinions import select_opinions
from facetsum.modeling.chat_cache import AnswerCache
from facetsum.modeling.chat_client import Messages, get_chat_client
from facetsum.summarizer.checks import is_confirmed
from facetsum.summarizer.prompt import build_messages, parse_answer
from facetsum.summarizer.usage import NO_ENDPOINT, Usage
from facetsum.summarizer.writing import write_checked_sentences
from facetsum.workspace import schemas
from facetsum.workspace.kinds import compute_fingerprint


class LanguageModelWriter:
    """For one shard or query, in one thread. It requests each prompt at most once, even if that fails.

    A key is a hash of the model's name and a prompt. `stored_answers`, by key, are used in preference to a request.
    """

    def __init__(self, model: str, stored_answers: Mapping[str, str] | None = None) -> None:
        self._model = model
        self._endpoint = read_endpoint()
        self._cache = AnswerCache()
        self._answers = dict(stored_answers or {})
        self._failures: dict[str, str] = {}
        self._is_accepted: dict[tuple[str, str], bool] = {}  # by entity id and key
        self._received_keys: set[str] = set()
        self._proposed_keys: list[str | None] = []
        self._request_count = 0

    def write_key_points(self, key_points: pa.Table) -> list[str | None]:
        """A sentence for each row of KEY_POINTS, or None where the caller must fall back."""
        self._proposed_keys = []
        checked, sentences = write_checked_sentences(key_points, [self]), []
        rows = key_points.select(["entity_id", "evidence"]).to_pylist()
        for row, key, sentence in zip(rows, self._proposed_keys, checked, strict=True):
            sentences.append(sentence if sentence and is_confirmed(sentence, row["evidence"]) else None)
            if key:
                self._is_accepted[row["entity_id"], key] = sentences[-1] is not None
        return sentences

    def propose_sentences(self, key_points: pa.Table) -> list[str]:
        rows, prompts = [], {}
        for row in key_points.select(["kind", "evidence"]).to_pylist():
            key = None
            if opinions := select_opinions(row["evidence"]):
                messages = build_messages(row["kind"], opinions)
                key = compute_fingerprint([self._model, messages])
                if key not in self._answers and key not in self._failures:
                    prompts[key] = messages
            rows.append((key, opinions))
        if prompts:
            self._fetch_answers(prompts)
        self._proposed_keys += [key for key, _ in rows]
        return [parse_answer(self._answers.get(key or "", ""), opinions) for key, opinions in rows]

    def list_answers(self) -> pa.Table:
        """The ANSWERS for every key point so far."""
        rows = [{"entity_id": name, "key": key, "answer": self._answers.get(key)} for name, key in self._is_accepted]
        return pa.Table.from_pylist(rows, schemas.ANSWERS)

    def get_usage(self) -> Usage:
        answered = [(key, is_accepted) for (_, key), is_accepted in self._is_accepted.items() if key in self._answers]
        accepted_count = sum(is_accepted for _, is_accepted in answered)
        return Usage(
            accepted_count=accepted_count,
            rejected_count=len(answered) - accepted_count,
            failure_counts=Counter(self._failures[key] for _, key in self._is_accepted if key in self._failures),
            cached_count=sum(key not in self._received_keys for key, _ in answered),
            request_count=self._request_count,
        )

    def _fetch_answers(self, prompts: Mapping[str, Messages]) -> None:
        self._answers |= self._cache.read_answers(prompts)
        prompts = {key: messages for key, messages in prompts.items() if key not in self._answers}
        if not self._endpoint:
            self._failures |= dict.fromkeys(prompts, NO_ENDPOINT)
            return
        for key, reply in get_chat_client(self._endpoint).iter_replies(self._model, prompts):
            self._request_count += reply.request_count
            if reply.failure:
                self._failures[key] = reply.failure
            else:
                self._answers[key] = reply.text
                self._received_keys.add(key)
                self._cache.write_answer(key, reply.text)  # at once, so that an interrupted run keeps it
