"""T5's outputs in `summaries` artifacts. New reviews or other aspects leave most of T5's inputs unchanged."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import pyarrow as pa

from facetsum.workspace import schemas
from facetsum.workspace.kinds import compute_fingerprint
from facetsum.workspace.store import Workspace

OUTPUTS_FILE = "outputs.parquet"


class OutputCache:
    """For one shard or query, in one thread. `stored_outputs` are by the fingerprint of the input."""

    def __init__(self, stored_outputs: Mapping[str, str] | None = None) -> None:
        self._outputs = dict(stored_outputs or {})
        self._used_keys: set[tuple[str, str]] = set()  # with the entity id

    def get_or_generate_outputs(
        self, entity_ids: Sequence[str], inputs: Sequence[str], generate: Callable[[list[str]], list[str]]
    ) -> list[str]:
        """`generate` gets each input that has no output yet, once. An empty input has an empty output."""
        keys = [compute_fingerprint(text) for text in inputs]
        new_inputs = {key: text for key, text in zip(keys, inputs, strict=True) if text and key not in self._outputs}
        self._outputs.update(zip(new_inputs, generate(list(new_inputs.values())), strict=True))
        self._used_keys.update(pair for pair in zip(entity_ids, keys, strict=True) if pair[1] in self._outputs)
        return [self._outputs.get(key, "") for key in keys]

    def list_used_outputs(self) -> pa.Table:
        """As ANSWERS. A stored output that was not requested is omitted, so none outlives its reviews."""
        rows = [{"entity_id": name, "key": key, "answer": self._outputs[key]} for name, key in sorted(self._used_keys)]
        return pa.Table.from_pylist(rows, schemas.ANSWERS)


def read_output_cache(workspace: Workspace, summaries_ids: Iterable[str]) -> OutputCache:
    """The artifacts must have been written by the same model, with the same decoding settings."""
    tables = (workspace.read_table(f"{name}/{OUTPUTS_FILE}", ["key", "answer"]) for name in summaries_ids)
    return OutputCache({row["key"]: row["answer"] for table in tables for row in table.to_pylist()})
