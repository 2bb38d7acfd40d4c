"""Reduce the rows of a tensor by bag. `bag_ids` has the index of each row's bag."""

import torch
from torch import Tensor


def bag_sum(values: Tensor, bag_ids: Tensor, bag_count: int) -> Tensor:
    return values.new_zeros(bag_count, *values.shape[1:]).index_add(0, bag_ids, values)


def bag_mean(values: Tensor, bag_ids: Tensor, bag_count: int) -> Tensor:
    return bag_sum(values, bag_ids, bag_count) / torch.bincount(bag_ids, minlength=bag_count).clamp(min=1)[:, None]


def bag_max(values: Tensor, bag_ids: Tensor, bag_count: int) -> Tensor:
    index = bag_ids[:, None].expand_as(values)
    return values.new_zeros(bag_count, values.shape[1]).scatter_reduce(0, index, values, "amax", include_self=False)
