"""The optimizer loop of the controller's small models."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.optim.adamw import adamw

from facetsum.modeling.pretrained import compute_learning_rate_factor
from facetsum.progress import Progress

_ADAMW_DEFAULTS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0.01,
    "amsgrad": False,
    "maximize": False,
}


def fit_model(
    model: torch.nn.Module,
    compute_loss: Callable[[np.ndarray], torch.Tensor],
    example_count: int,
    *,
    batch_size: int,
    steps: int,
    learning_rate: float,
    warmup_steps: int = 20,
    seed: int,
    progress: Progress,
) -> None:
    """Minimize `compute_loss`, which takes the indices of a batch of examples."""
    rng = np.random.default_rng(seed)
    optimizer = _AdamW(model)
    order = np.empty(0, np.int64)
    model.train()
    for step in range(1, steps + 1):
        if len(order) < batch_size:
            order = rng.permutation(example_count)
        compute_loss(order[:batch_size]).backward()
        optimizer.step(learning_rate * compute_learning_rate_factor(step, steps, warmup_steps))
        model.zero_grad()
        order = order[batch_size:]
        progress(step, steps)
    model.eval()


class _AdamW:
    """`torch.optim.AdamW` with its defaults, on the functional API. The class imports the compiler, which takes 2 s."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.states = [
            (parameter, torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(()))
            for parameter in model.parameters()
        ]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        rows = [(parameter, parameter.grad, *state) for parameter, *state in self.states if parameter.grad is not None]
        parameters, gradients, means, mean_squares, step_counts = map(list, zip(*rows, strict=True))
        adamw(
            parameters, gradients, means, mean_squares, [], step_counts, fused=True, lr=learning_rate, **_ADAMW_DEFAULTS
        )
