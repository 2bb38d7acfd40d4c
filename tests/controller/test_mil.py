import math

import pytest
import torch

from facetsum.controller.mil import MultipleInstanceModel, compute_soft_margin_loss


def pool_one_bag(pooling, e, z):
    """Equations 3 to 6 for one bag, a head at a time."""
    if pooling.kind in ("max", "mean"):
        return z.amax(0) if pooling.kind == "max" else z.mean(0)
    keys = torch.tanh(pooling.key(e)).chunk(len(pooling.query), dim=1)
    return torch.stack(
        [torch.softmax(key @ query, 0) @ z for key, query in zip(keys, pooling.query, strict=True)]
    ).amax(0)


@pytest.mark.parametrize("kind", ["mip", "attention", "max", "mean"])
def test_flat_bags_give_the_papers_equations(kind):
    torch.manual_seed(0)
    model, e = MultipleInstanceModel(8, 3, kind, 4), torch.randn(9, 8)
    sentence_ids, document_ids = torch.tensor([0, 0, 0, 1, 2, 2, 2, 2, 2]), torch.tensor([0, 0, 1])
    z = model(e, sentence_ids, 3, document_ids, 2)

    tokens = torch.tanh(model.predict(e))
    sentences = torch.stack(
        [pool_one_bag(model.pool_words, e[sentence_ids == index], tokens[sentence_ids == index]) for index in range(3)]
    )
    means = torch.stack([e[sentence_ids == index].mean(0) for index in range(3)])
    documents = [
        pool_one_bag(model.pool_sentences, means[document_ids == index], sentences[document_ids == index])
        for index in range(2)
    ]
    torch.testing.assert_close(tuple(z), (tokens, sentences, torch.stack(documents)))


def test_the_loss_sums_over_aspects():
    loss = compute_soft_margin_loss(torch.tensor([[0.5, -1.0]]), torch.tensor([[1.0, 1.0]]))
    assert loss.item() == pytest.approx(math.log(1 + math.exp(-0.5)) + math.log(1 + math.e))
