"""How the controller is trained, and what scores the corpus."""

from dataclasses import dataclass

from facetsum.config.base import BaseSettings, setting

POOLINGS = ("mip", "max", "attention", "mean")


@dataclass(frozen=True)
class ControllerSettings(BaseSettings):
    encoder: str = setting(
        "sentence-transformers/all-MiniLM-L6-v2",
        "Frozen encoder: any Hugging Face name or directory.",
        invalidates=("controller",),
    )
    sample_reviews: int = setting(4000, "Maximum reviews to train on.", minimum=1, invalidates=("controller",))
    sample_sentences: int = setting(
        1600,
        "Maximum sentences of those reviews. Encoding them is most of the training time.",
        minimum=1,
        invalidates=("controller",),
    )
    labels: str = setting(
        "contextual",
        "Silver labels: exact seed words in a review, or words whose encodings are near the seeds'.",
        choices=("contextual", "exact"),
        invalidates=("controller",),
    )
    pooling: str = setting("mip", "Multi-head or plain pooling.", choices=POOLINGS, invalidates=("controller",))
    heads: int = setting(
        12,
        "Attention heads of multiple-instance pooling.",
        minimum=1,
        invalidates=("controller",),
        applies_when={"pooling": ("mip",)},
    )
    steps: int = setting(60, "Optimizer steps.", minimum=1, invalidates=("controller",))
    batch_reviews: int = setting(16, "Reviews in each batch.", minimum=1, invalidates=("controller",))
    learning_rate: float = setting(0.01, "Peak learning rate of AdamW.", minimum=0, invalidates=("controller",))
    warmup_steps: int = setting(
        20, "Steps of linear warm-up, at most a fifth of the run.", minimum=0, invalidates=("controller",)
    )
    scorer: str = setting(
        "student", "What scores the corpus.", choices=("student", "controller"), invalidates=("controller",)
    )
    student_steps: int = setting(300, "Optimizer steps of the student.", minimum=1, invalidates=("controller",))
