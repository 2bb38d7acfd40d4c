import copy

import torch

from facetsum.controller.fitting import fit_model
from facetsum.modeling.pretrained import compute_learning_rate_factor
from facetsum.progress import ignore_progress


def test_fitting_equals_torch_adamw():
    torch.manual_seed(0)
    model, inputs = torch.nn.ModuleList([torch.nn.Linear(4, 2), torch.nn.Linear(4, 2)]), torch.randn(8, 4)
    expected = copy.deepcopy(model)

    def compute_loss(layers):
        return layers[0](inputs).square().mean()  # the second layer has no gradient

    options = {"batch_size": 8, "steps": 10, "learning_rate": 0.1, "seed": 0, "progress": ignore_progress}
    fit_model(model, lambda _: compute_loss(model), len(inputs), **options)

    optimizer = torch.optim.AdamW(expected.parameters())
    for step in range(1, 11):
        optimizer.param_groups[0]["lr"] = 0.1 * compute_learning_rate_factor(step, 10, 20)
        compute_loss(expected).backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(model.state_dict(), expected.state_dict())
