"""controller.json, which can be read without importing PyTorch."""

import json
from dataclasses import dataclass
from typing import Self

from facetsum.aspects.domain import Domain
from facetsum.config.controller import ControllerSettings
from facetsum.workspace.migrations import FORMAT_VERSION, migrate_controller_config

CONFIG_FILENAME = "controller.json"


@dataclass(frozen=True)
class ControllerConfig:
    """The fields are those of `Controller`."""

    domain: Domain
    settings: ControllerSettings
    unseen: list[int]
    has_rare_words: bool

    @classmethod
    def decode(cls, data: bytes, location: str) -> Self:
        fields = migrate_controller_config(json.loads(data), location)
        settings = ControllerSettings().override(fields["settings"])
        return cls(Domain(fields["aspects"]), settings, fields["unseen"], fields["has_rare_words"])

    def encode(self) -> bytes:
        fields = {
            "format": FORMAT_VERSION,
            "aspects": self.domain.seeds,
            "settings": self.settings.to_flat_dict(),
            "unseen": self.unseen,
            "has_rare_words": self.has_rare_words,
        }
        return json.dumps(fields, indent=1).encode()
