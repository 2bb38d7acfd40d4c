"""Load Hugging Face models by name or directory, and select their device, precision and learning rate."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from safetensors import SafetensorError

from facetsum.errors import ModelError
from facetsum.modeling.progress_bars import hide_progress_bars
from facetsum.modeling.revisions import fetch_model_directory


def load_pretrained(auto_class: Any, name: str, **options: Any) -> Any:
    """Load a model, a configuration or a tokenizer at `resolve_revision(name)`. A cached one needs no network."""
    directory = fetch_model_directory(name)
    try:
        with hide_progress_bars():
            return auto_class.from_pretrained(directory, local_files_only=True, **options)
    except (OSError, ValueError, SafetensorError) as error:
        first_line = str(error).strip().partition("\n")[0]
        raise ModelError(f'Cannot load the model "{name}": {first_line}') from error


def load_model(auto_class: Any, name: str, dtype: torch.dtype = torch.float32, **options: Any) -> Any:
    """`load_pretrained` without hub kernels, which transformers would download and execute on a GPU."""
    # transformers makes the dtype that it loads in the default of the whole process, so of other threads' tensors too.
    return load_pretrained(auto_class, name, dtype=torch.float32, use_kernels=False, **options).to(dtype)


def load_tokenizer(name: str) -> Any:
    """Requires a vocabulary file. Without one, transformers creates a tokenizer that maps every word to unknown."""
    from transformers import AutoTokenizer

    tokenizer, directory = load_pretrained(AutoTokenizer, name), fetch_model_directory(name)
    file_names = tokenizer.vocab_files_names.values()  # none for a tokenizer of bytes
    if file_names and not any((directory / file_name).is_file() for file_name in ("tokenizer.json", *file_names)):
        raise ModelError(f'Cannot load the model "{name}": it has no tokenizer.json or other vocabulary file.')
    return tokenizer


def select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def get_device_memory(device: torch.device) -> int:
    """The total bytes of a CUDA `device`. Batch sizes that followed its free memory would not be reproducible."""
    return int(torch.cuda.get_device_properties(device).total_memory)


def select_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where `device` supports it natively. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


def enable_mixed_precision(device: torch.device) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=select_dtype(device) == torch.bfloat16)


def compute_learning_rate_factor(step: int, steps: int, warmup_steps: int) -> float:
    """Linear warm-up over at most a fifth of `steps`, then linear decay. `step` counts from 1."""
    warmup = min(warmup_steps, steps // 5)
    return step / warmup if step <= warmup else (steps - step + 1) / (steps - warmup)
