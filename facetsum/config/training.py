"""Settings for fine-tuning a sequence-to-sequence model."""

from dataclasses import dataclass

from facetsum.config.base import BaseSettings, setting

DEFAULT_MODEL = "google-t5/t5-small"  # the base of the shipped writer
DEFAULT_MAX_INPUT_TOKENS = 512
_MODEL_KINDS = ("summarizer", "opinion-model")


@dataclass(frozen=True)
class TrainingSettings(BaseSettings):
    model: str = setting(
        DEFAULT_MODEL, "Model to fine-tune: a Hugging Face name or a directory.", invalidates=_MODEL_KINDS
    )
    steps: int = setting(500, "Maximum number of optimizer steps.", minimum=1, invalidates=_MODEL_KINDS)
    epochs: float = setting(3.0, "Maximum number of epochs; 0 for no limit.", minimum=0, invalidates=_MODEL_KINDS)
    batch_size: int = setting(24, "Pairs per step.", minimum=1, invalidates=_MODEL_KINDS)
    learning_rate: float = setting(
        0.0006, "Peak learning rate of AdamW. It decays linearly to 0.", minimum=0, invalidates=_MODEL_KINDS
    )
    warmup_steps: int = setting(
        30, "Steps of linear warm-up, at most a fifth of the run.", minimum=0, invalidates=_MODEL_KINDS
    )
    weight_decay: float = setting(0.01, "AdamW's weight decay.", minimum=0, invalidates=_MODEL_KINDS)
    dropout: float = setting(
        0.0, "Dropout rate. Above 0, a CPU trains much more slowly.", minimum=0, maximum=0.9, invalidates=_MODEL_KINDS
    )
    freeze_embeddings: bool = setting(
        False, "Do not train the token embeddings and the output layer.", invalidates=_MODEL_KINDS
    )
    pack: bool = setting(
        False, "Pack several short pairs into each row instead of padding. T5 on a CPU only.", invalidates=_MODEL_KINDS
    )
    max_input_tokens: int = setting(
        DEFAULT_MAX_INPUT_TOKENS, "Inputs are truncated to this many tokens.", minimum=8, invalidates=_MODEL_KINDS
    )
    max_target_tokens: int = setting(
        160, "Targets are truncated to this many tokens.", minimum=4, invalidates=_MODEL_KINDS
    )
    validate_every: int = setting(
        250, "Steps between validations. The best model is kept.", minimum=1, invalidates=_MODEL_KINDS
    )
    checkpoint_seconds: float = setting(120.0, "Seconds between checkpoints.", minimum=0, invalidates=())
