import itertools

import numpy as np
import pytest
import torch

from facetsum.judgement.lstm import compute_lstm_states


@pytest.mark.parametrize("sentence_count", [0, 1, 5, 500])
@torch.no_grad()
def test_the_states_equal_those_of_pytorch(sentence_count):
    torch.manual_seed(0)
    generator = np.random.default_rng(sentence_count)
    lstm, embeddings = torch.nn.LSTM(6, 4, bidirectional=True), torch.randn(20, 6)
    offsets = np.cumsum([0, *generator.integers(0, 9, sentence_count)])
    indices = generator.integers(0, len(embeddings), offsets[-1])
    expected = [lstm(embeddings[indices[start:end]])[0] for start, end in itertools.pairwise(offsets) if end > start]
    states = compute_lstm_states(lstm, embeddings, indices, offsets)
    torch.testing.assert_close(states, torch.cat([torch.empty(0, 8), *expected]))
