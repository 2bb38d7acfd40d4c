import json

import pytest

from facetsum.config.opinions import create_opinion_settings
from facetsum.opinions.readers import read_labelled_sentences
from facetsum.opinions.training import train_extractor
from facetsum.workspace.checkpoints import Checkpoints
from facetsum.workspace.store import Workspace


@pytest.fixture(scope="session")
def labelled_file(tmp_path_factory):
    """Sentences from one template, which a tiny model learns in seconds."""
    rows = [{"text": "we left.", "opinions": []}]
    for word, polarity in [("good", "positive"), ("bad", "negative")]:
        rows.append({"text": f"it was {word}.", "opinions": [{"category": "FOOD", "polarity": polarity}]})
        for target, category in [("soup", "FOOD"), ("wine", "DRINKS"), ("waiter", "SERVICE")]:
            opinion = {"target": target, "category": category, "polarity": polarity}
            rows.append({"text": f"the {target} was {word}.", "opinions": [opinion]})
    path = tmp_path_factory.mktemp("labelled") / "train.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture(scope="session")
def tiny_settings(tiny_t5):
    training = {"model": str(tiny_t5), "steps": 80, "epochs": 0, "learning_rate": 0.01, "freeze_embeddings": False}
    return {f"training.{name}": value for name, value in (training | {"max_input_tokens": 16}).items()}


@pytest.fixture(scope="session")
def opinion_model(labelled_file, tiny_settings, tmp_path_factory):
    directory, checkpoint_directory = (
        tmp_path_factory.mktemp("opinion-model"),
        tmp_path_factory.mktemp("checkpoints"),
    )
    checkpoints = Checkpoints(Workspace(checkpoint_directory), "checkpoints", checkpoint_directory)
    train_extractor(
        read_labelled_sentences(labelled_file), create_opinion_settings("fast", tiny_settings), directory, checkpoints
    )
    return directory
