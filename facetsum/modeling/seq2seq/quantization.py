"""Convert a model to CTranslate2's int8 format."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from facetsum.errors import ModelError
from facetsum.modeling.derived import get_or_create_derived_model
from facetsum.modeling.progress_bars import hide_progress_bars
from facetsum.modeling.revisions import compute_directory_digest

_CONVERSION_VERSION = 1  # increment it when `_convert_model` gives a different result


def get_or_create_int8_model(model_directory: Path) -> Path:
    """The directory of the converted model, which is cached."""
    import ctranslate2

    source_digest = compute_directory_digest(model_directory)

    def convert_unchanged_model(output_directory: Path) -> None:
        _convert_model(model_directory, output_directory)
        if compute_directory_digest(model_directory) != source_digest:
            raise ModelError(f"The files in {model_directory} changed while the model was loading. Run again.")

    key = f"{_CONVERSION_VERSION} {ctranslate2.__version__} {source_digest}"
    return get_or_create_derived_model("ctranslate2", key, convert_unchanged_model)


def balance_output_layer(model: Any) -> Any:
    """Move the square root of the scale of T5's final norm into its output layer. The float logits are unchanged.

    A few channels of that norm are 60 times larger than the rest, which leaves the rest almost no int8 precision.
    """
    if model.config.model_type == "t5":
        norm_weight = model.decoder.final_layer_norm.weight.data
        scale = norm_weight.abs().sqrt().clamp_min(1e-3)
        norm_weight /= scale
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.data * scale)  # unties it from the embeddings
    return model


def _convert_model(model_directory: Path, output_directory: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    class BalancingConverter(TransformersConverter):  # type: ignore[misc]  # ctranslate2 has no type annotations
        def load_model(self, *arguments: Any, **options: Any) -> Any:
            return balance_output_layer(super().load_model(*arguments, **options))

    try:
        with hide_progress_bars():
            BalancingConverter(str(model_directory)).convert(str(output_directory), quantization="int8")
    except (ValueError, SafetensorError) as error:
        raise ModelError(f'Cannot load the model "{model_directory}": {error}') from error
