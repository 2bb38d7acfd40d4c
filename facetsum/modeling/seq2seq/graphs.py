"""Replay a forward and backward pass as a CUDA graph. A small model otherwise waits for kernel launches."""

from collections.abc import Callable
from typing import NamedTuple

import torch

_WARMUP_PASS_COUNT = 2


class _CapturedPass(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[torch.Tensor]
    output: torch.Tensor


class GraphedBackward:
    """Calls `backward(loss_weight, *tensors)` through one graph for each distinct shape of `tensors`.

    `backward` must add `loss_weight` times a gradient to the parameters' `grad`, and must not synchronize the device.
    The graphs keep the addresses of those gradients, so zero them in place and never set them to None.
    """

    def __init__(self, backward: Callable[..., torch.Tensor]) -> None:
        self._backward = backward
        self._passes: dict[tuple[torch.Size, ...], _CapturedPass] = {}
        # The graphs can share memory, because each output is copied before the next replay.
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._passes:
            self._passes[shapes] = self._capture([tensor.clone() for tensor in inputs])
        captured = self._passes[shapes]
        for destination, source in zip(captured.inputs, inputs, strict=True):
            destination.copy_(source)
        captured.graph.replay()
        return captured.output.clone()

    def _capture(self, inputs: list[torch.Tensor]) -> _CapturedPass:
        # The warm-up allocates the gradients and compiles kernels. With a loss_weight of 0 it changes no gradient.
        inputs[0].zero_()
        graph = torch.cuda.CUDAGraph()
        with torch.random.fork_rng([torch.cuda.current_device()]):  # a resumed run captures at other steps
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                for _ in range(_WARMUP_PASS_COUNT):
                    self._backward(*inputs)
            torch.cuda.current_stream().wait_stream(self._stream)
            with torch.cuda.graph(graph, pool=self._pool, stream=self._stream, capture_error_mode="thread_local"):
                output = self._backward(*inputs)
        return _CapturedPass(graph, inputs, output)
