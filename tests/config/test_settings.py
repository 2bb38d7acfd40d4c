import pytest

from facetsum.config.settings import Settings, create_settings
from facetsum.errors import SettingsError
from facetsum.workspace.kinds import ALGORITHM_VERSIONS


def test_text_is_converted_and_overrides_beat_the_preset():
    settings = create_settings("paper", {"training.steps": "7", "corpus.codes": "False", "training.dropout": "1e-2"})
    assert (settings.training.steps, settings.corpus.codes, settings.training.dropout) == (7, False, 0.01)
    assert settings.controller.encoder == "distilbert/distilroberta-base"
    assert Settings().override(settings.to_flat_dict()) == settings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"training.step": 1}, 'Did you mean "training.steps"'),
        ({"training.steps": "1.5"}, "whole number"),
        ({"training.steps": 0}, "at least 1"),
        ({"training.dropout": "nan"}, "a number"),
        ({"controller.pooling": "sum"}, "one of mip, max"),
        ({"summaries.language_model": None}, "must be a string"),
    ],
)
def test_bad_values_are_named(change, message):
    with pytest.raises(SettingsError, match=message):
        create_settings("fast", change)


def test_a_declaration_names_what_it_invalidates():
    settings = Settings()
    assert {"seed", "controller.steps"} <= settings.select_invalidating("controller").keys()
    summarizer = settings.select_invalidating("summarizer")
    assert "training.steps" in summarizer
    assert not {"training.checkpoint_seconds", "summaries.beams", "controller.steps"} & summarizer.keys()
    kinds = {kind for _, _, declaration in settings.iter_declarations() for kind in declaration.invalidates}
    assert kinds <= ALGORITHM_VERSIONS.keys()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"corpus.ranking": "random"}, 'corpus.ranking has no effect while corpus.target is "statement"'),
        ({"controller.pooling": "max", "controller.heads": 4}, "controller.heads has no effect"),
        ({"summaries.method": "extractive", "summaries.beams": 2}, "summaries.beams has no effect"),
        ({"summaries.model": "other", "training.steps": 2}, "training.steps has no effect while summaries.model"),
    ],
)
def test_a_setting_without_effect_is_reported(overrides, message):
    (description,) = create_settings("fast", overrides).describe_ineffective(overrides)
    assert message in description


def test_a_setting_with_effect_is_not_reported():
    overrides = {"corpus.ranking": "random", "summaries.beams": 3, "training.steps": 2}
    assert create_settings("paper", overrides).describe_ineffective(overrides) == []
