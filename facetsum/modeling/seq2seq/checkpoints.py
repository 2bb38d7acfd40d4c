"""Training state as safetensors files, from which an interrupted run resumes."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file


class CheckpointStore(Protocol):
    """Persistent named files. Writes are atomic."""

    def fetch(self, name: str) -> Path | None: ...

    def store(self, name: str, write: Callable[[Path], None]) -> None: ...


def save_checkpoint(
    store: CheckpointStore, name: str, model: torch.nn.Module, optimizer: torch.optim.Optimizer | None, metadata: object
) -> None:
    """Store the weights, the optimizer state and the JSON-serializable `metadata` in one file."""
    tensors = {}
    for parameter_name, parameter in model.named_parameters():
        tensors[parameter_name] = parameter.detach()
        optimizer_state = optimizer.state.get(parameter, {}) if optimizer else {}
        tensors |= {f"{parameter_name}/{state_name}": tensor for state_name, tensor in optimizer_state.items()}
    store.store(name, lambda path: save_file(tensors, path, {"state": json.dumps(metadata)}))


def read_checkpoint_metadata(store: CheckpointStore, name: str) -> Any:
    """The `metadata` that was passed to `save_checkpoint`, or None if the checkpoint does not exist."""
    path = store.fetch(name)
    if path is None:
        return None
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["state"])


def load_checkpoint(
    store: CheckpointStore, name: str, model: torch.nn.Module, optimizer: torch.optim.Optimizer | None = None
) -> None:
    """Restore `model` and `optimizer` in place. Does nothing if the checkpoint does not exist."""
    path = store.fetch(name)
    if path is None:
        return
    parameters = dict(model.named_parameters())
    for key, tensor in load_file(path).items():
        parameter_name, _, state_name = key.partition("/")
        parameter = parameters[parameter_name]
        if not state_name:
            parameter.data.copy_(tensor)
        elif optimizer:
            optimizer.state[parameter][state_name] = tensor.to(parameter.device, copy=True)
