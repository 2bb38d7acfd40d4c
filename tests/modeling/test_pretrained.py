"""Loading Hugging Face models."""

import torch
from transformers import AutoModel, BertConfig, BertModel

from facetsum.modeling.pretrained import load_model


def test_loading_in_bfloat16_does_not_change_the_default_dtype_of_other_threads(tmp_path):
    config = BertConfig(vocab_size=8, hidden_size=4, num_hidden_layers=1, num_attention_heads=1, intermediate_size=4)
    BertModel(config).bfloat16().save_pretrained(tmp_path)
    default_dtypes = set()
    with torch.nn.modules.module.register_module_module_registration_hook(
        lambda *_: default_dtypes.add(torch.get_default_dtype())
    ):
        model = load_model(AutoModel, str(tmp_path), dtype=torch.bfloat16)
    assert default_dtypes == {torch.float32}
    assert model.dtype == torch.bfloat16
