"""Merge a LoRA adapter into its base model."""

import hashlib
import shutil
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from facetsum.errors import ModelError
from facetsum.modeling.derived import get_or_create_derived_model
from facetsum.modeling.revisions import fetch_model_directory, resolve_revision

_WEIGHTS_FILE = "model.safetensors"


def get_or_create_merged_model(base_name: str, adapter_path: Path) -> Path:
    """A transformers directory in which each `NAME.weight` has the adapter's `NAME.up @ NAME.down` added."""

    def merge_adapter(output_directory: Path) -> None:
        base_directory, adapter = fetch_model_directory(base_name), load_file(adapter_path)
        try:
            weights = load_file(base_directory / _WEIGHTS_FILE)
        except (OSError, SafetensorError) as error:
            raise ModelError(f'Cannot load the model "{base_name}": {error}') from error
        for name in {key.rpartition(".")[0] for key in adapter}:
            update = adapter[f"{name}.up"].double() @ adapter[f"{name}.down"].double()
            weights[f"{name}.weight"] = (weights[f"{name}.weight"] + update).float()
        output_directory.mkdir()
        save_file(weights, output_directory / _WEIGHTS_FILE, {"format": "pt"})
        for path in base_directory.glob("*.json"):
            shutil.copyfile(path, output_directory / path.name)

    key = f"{resolve_revision(base_name)} {hashlib.sha256(adapter_path.read_bytes()).hexdigest()}"
    return get_or_create_derived_model("merged", key, merge_adapter)
