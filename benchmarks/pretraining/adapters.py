"""Train low-rank (LoRA) updates of a model's linear layers."""

from __future__ import annotations

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn import functional


class LowRankLinear(nn.Module):
    """The update is relative to the weight's standard deviation, which differs tenfold between T5's layers."""

    def __init__(self, base: nn.Linear, rank: int) -> None:
        super().__init__()
        self.weight, self.bias, self.scale = base.weight, base.bias, base.weight.std().item()
        self.down = nn.Parameter(torch.randn(rank, base.in_features) / rank**0.5)
        self.up = nn.Parameter(torch.zeros(base.out_features, rank))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2)
        outputs = functional.linear(rows, self.weight, self.bias).addmm_(
            rows @ self.down.T, self.up.T, alpha=self.scale
        )
        return outputs.unflatten(0, inputs.shape[:-1])


def attach_adapter(model: nn.Module, rank: int, frozen_prefixes: tuple[str, ...]) -> dict[str, LowRankLinear]:
    """The layers whose names have `frozen_prefixes` get no update. If they come first, they need no backward pass."""
    model.requires_grad_(False)
    layers = {
        name: LowRankLinear(module, rank)
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear) and not name.startswith(frozen_prefixes)
    }
    for name, layer in layers.items():
        model.set_submodule(name, layer)
    return layers


def save_adapter(layers: dict[str, LowRankLinear], path: Path, scale: float = 1) -> None:
    """`scale` multiplies the updates."""
    tensors = {f"{name}.down": layer.down for name, layer in layers.items()}
    tensors |= {f"{name}.up": layer.up * layer.scale * scale for name, layer in layers.items()}
    save_file({name: tensor.detach().half().cpu() for name, tensor in tensors.items()}, path)


@torch.no_grad()
def load_adapter(layers: dict[str, LowRankLinear], path: Path) -> None:
    tensors = load_file(path)
    for name, layer in layers.items():
        layer.down.copy_(tensors[f"{name}.down"])
        layer.up.copy_(tensors[f"{name}.up"].float() / layer.scale)
