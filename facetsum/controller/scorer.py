"""A trained controller, as it is saved, loaded and applied."""

import json
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from safetensors.torch import load_file, save_file

from facetsum.aspects.domain import Domain
from facetsum.aspects.seeds import mask_seed_words
from facetsum.config.controller import ControllerSettings
from facetsum.controller.bags import Bags
from facetsum.controller.config_file import CONFIG_FILENAME, ControllerConfig
from facetsum.controller.encodings import encode_words, load_encoder
from facetsum.controller.mil import MultipleInstanceModel
from facetsum.controller.student import Student
from facetsum.controller.teacher import Scores, compute_teacher_scores
from facetsum.controller.topics import AspectTopics
from facetsum.controller.vocabulary import Vocabulary
from facetsum.modeling.pretrained import select_device
from facetsum.modeling.token_encoder import TokenEncoder
from facetsum.text.ragged import reduce_groups

_SEED_MATCH_SCORE = 0.9  # of a word that matches a seed of an unseen aspect


@dataclass
class Controller:
    """`unseen` has the indices of the aspects whose seeds did not occur in training. Their keywords are their seeds."""

    domain: Domain
    settings: ControllerSettings
    unseen: list[int]
    vocabulary: Vocabulary
    teacher: MultipleInstanceModel
    student: Student | None
    has_rare_words: bool = False  # if true, it must go through `remove_rare_words` before it leaves its workspace

    def __post_init__(self) -> None:
        self._encoder_lock = threading.Lock()  # one batch of the encoder already uses every core
        for model in self._get_models().values():
            model.to(select_device()).eval()

    @property
    def is_published_model(self) -> bool:
        """Whether the MIL model scores the corpus. Its scores are then stored unchanged."""
        return self.student is None

    def score(self, bags: Bags) -> Scores:
        word_ids = self.vocabulary.encode(bags.words)
        aspect_count = len(self.domain.names)
        if len(self.unseen) == aspect_count:
            words, sentences, reviews = (
                np.empty((row_count, aspect_count), np.float32)
                for row_count in (len(word_ids), bags.sentence_count, bags.review_count)
            )
        elif self.student:
            words = np.tanh(self.student.predict(word_ids, bags.word_offsets) / 2)
            sentences = reduce_groups(np.maximum, words, bags.word_offsets, -1)
            reviews = reduce_groups(np.maximum, sentences, bags.sentence_offsets, -1)
        else:
            words, sentences, reviews = self._score_with_teacher(bags)
        if self.unseen:
            is_seed = mask_seed_words(bags.words, bags.word_offsets, self.domain)[:, self.unseen]
            words[:, self.unseen] = seed_scores = np.where(is_seed, np.float32(_SEED_MATCH_SCORE), -1)
            sentences[:, self.unseen] = seed_scores = reduce_groups(np.maximum, seed_scores, bags.word_offsets, -1)
            reviews[:, self.unseen] = reduce_groups(np.maximum, seed_scores, bags.sentence_offsets, -1)
        return Scores(words, sentences, reviews)

    def _score_with_teacher(self, bags: Bags) -> Scores:
        with self._encoder_lock:
            return compute_teacher_scores(self.teacher, bags, encode_words(self.encoder, bags))

    @cached_property
    def topics(self) -> AspectTopics:
        return AspectTopics(self.domain)

    @cached_property
    def encoder(self) -> TokenEncoder:
        return load_encoder(self.settings)

    def _get_models(self) -> dict[str, Student | MultipleInstanceModel]:
        models = {"teacher": self.teacher, "student": self.student}
        return {name: model for name, model in models.items() if model is not None}

    def save(self, directory: Path) -> None:
        config = ControllerConfig(self.domain, self.settings, self.unseen, self.has_rare_words)
        (directory / CONFIG_FILENAME).write_bytes(config.encode())
        (directory / "vocabulary.json").write_text(json.dumps(self.vocabulary.words.to_pylist()))
        for name, model in self._get_models().items():
            save_file(model.state_dict(), directory / f"{name}.safetensors")

    @classmethod
    def load(cls, directory: Path) -> Controller:
        config = ControllerConfig.decode((directory / CONFIG_FILENAME).read_bytes(), str(directory))
        weights = {
            path.stem: load_file(path)
            for name in ("teacher", "student")
            for path in directory.glob(f"{name}.safetensors")
        }
        aspect_count, width = weights["teacher"]["predict.weight"].shape
        teacher = MultipleInstanceModel(width, aspect_count, config.settings.pooling, config.settings.heads)
        teacher.load_state_dict(weights["teacher"])
        return cls(
            domain=config.domain,
            settings=config.settings,
            unseen=config.unseen,
            vocabulary=Vocabulary(json.loads((directory / "vocabulary.json").read_text())),
            teacher=teacher,
            student=Student.from_weights(weights["student"]) if "student" in weights else None,
            has_rare_words=config.has_rare_words,
        )
