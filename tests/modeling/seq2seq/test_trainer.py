import math
import shutil
import threading

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from facetsum.config.training import TrainingSettings
from facetsum.errors import InputError, ModelError
from facetsum.modeling.seq2seq.batches import collate_pairs
from facetsum.modeling.seq2seq.gradients import select_training_mode
from facetsum.modeling.seq2seq.packing import RowLayout, compute_packed_loss, pack_batch
from facetsum.modeling.seq2seq.trainer import Trainer
from facetsum.workspace.checkpoints import Checkpoints
from facetsum.workspace.store import Workspace

PAIRS = [("the soup was " + "good " * count, "soup " * (count % 4) + "positive") for count in range(11)]
LAYOUTS = [RowLayout(pairs_per_row=4), RowLayout(row_multiple=8, source_multiple=64, target_multiple=32)]


@pytest.fixture
def train_model(tiny_t5, tmp_path):
    def fit(checkpoint_directory, validate=None, progress=lambda completed, total: None, new_tokens=(), **overrides):
        settings = TrainingSettings(str(tiny_t5), steps=8, batch_size=4, learning_rate=0.01).override(overrides)
        trainer = Trainer(settings, new_tokens)
        checkpoints = Checkpoints(Workspace(tmp_path), checkpoint_directory, tmp_path)
        validate_trainer = validate and (lambda: validate(trainer))
        return trainer, trainer.fit(
            lambda epoch: PAIRS[epoch:] + PAIRS[:epoch], len(PAIRS), validate_trainer, checkpoints, progress
        )

    return fit


def get_weights(trainer):
    return torch.nn.utils.parameters_to_vector(trainer.model.parameters()).cpu()


@pytest.mark.parametrize("overrides", [{"dropout": 0.1}, {"pack": True, "freeze_embeddings": True}])
def test_a_resumed_run_equals_an_uninterrupted_one(train_model, overrides):
    def interrupt_at_step_five(completed, total):
        if completed == 5:
            raise KeyboardInterrupt

    options = overrides | {
        "checkpoint_seconds": 0,
        "validate_every": 3,
        "validate": lambda trainer: trainer.compute_mean_loss(PAIRS),
    }
    uninterrupted, expected = train_model("uninterrupted", **options)
    with pytest.raises(KeyboardInterrupt):
        train_model("interrupted", progress=interrupt_at_step_five, **options)
    steps = []
    resumed, metadata = train_model("interrupted", progress=lambda completed, total: steps.append(completed), **options)
    assert steps == [6, 7, 8]
    assert metadata == expected
    assert torch.equal(get_weights(resumed), get_weights(uninterrupted))


def test_the_weights_of_the_best_validation_are_kept(train_model):
    snapshots = []

    def validate_best_at_second_call(trainer):
        snapshots.append(get_weights(trainer))
        return abs(len(snapshots) - 2)

    trainer, metadata = train_model("best", validate_best_at_second_call, validate_every=2)
    assert metadata["best"] == {"step": 4, "value": 0}
    assert torch.equal(get_weights(trainer), snapshots[1])
    assert not torch.equal(snapshots[1], snapshots[-1])


def test_a_saved_model_loads_with_plain_transformers(train_model, tmp_path):
    trainer, _ = train_model("saved", new_tokens=["[SNT]"])
    trainer.save(tmp_path / "model")
    model = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "model")
    assert torch.equal(torch.nn.utils.parameters_to_vector(model.parameters()), get_weights(trainer))
    assert AutoTokenizer.from_pretrained(tmp_path / "model").tokenize("[SNT]") == ["[SNT]"]


def test_new_tokens_keep_a_separate_output_layer(tiny_t5, tmp_path):
    original = AutoModelForSeq2SeqLM.from_pretrained(tiny_t5)
    original.lm_head.weight = expected = torch.nn.Parameter(torch.rand_like(original.lm_head.weight))
    original.save_pretrained(shutil.copytree(tiny_t5, tmp_path / "untied"))
    Trainer(TrainingSettings(str(tmp_path / "untied")), ["[SNT]"]).save(tmp_path / "model")
    saved = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "model")
    assert torch.equal(saved.lm_head.weight[:-1], expected)
    assert torch.equal(saved.encoder.embed_tokens.weight[:-1], original.shared.weight)
    assert torch.equal(saved.decoder.embed_tokens.weight, saved.encoder.embed_tokens.weight)
    assert saved.config.scale_decoder_outputs == original.config.scale_decoder_outputs


def test_a_model_without_a_tokenizer_is_rejected(tiny_t5, tmp_path):
    shutil.copytree(tiny_t5, tmp_path / "model", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises(ModelError, match="no tokenizer"):
        Trainer(TrainingSettings(str(tmp_path / "model")))


def test_frozen_embeddings_are_not_updated(train_model, tiny_t5):
    before, (after, _) = AutoModelForSeq2SeqLM.from_pretrained(tiny_t5), train_model("frozen", freeze_embeddings=True)
    assert torch.equal(after.model.shared.weight.cpu(), before.shared.weight)
    assert not torch.equal(after.model.decoder.final_layer_norm.weight.cpu(), before.decoder.final_layer_norm.weight)


@pytest.mark.parametrize("count", [1, 5, 11])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_packing_changes_neither_the_loss_nor_its_gradient(tiny_t5, count, layout):
    trainer = Trainer(TrainingSettings(str(tiny_t5)))
    trainer.model.cpu()
    batch = collate_pairs(PAIRS[:count], trainer.tokenizer, trainer.settings)
    losses = trainer.model(**batch._asdict()).loss, compute_packed_loss(trainer.model, pack_batch(batch, layout, 0))
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, list(trainer.model.parameters())) for loss in losses))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_packing_leaves_no_query_fully_masked(tiny_t5, layout):
    """A GPU's fused attention gives such a query NaN gradients."""
    trainer, masks = Trainer(TrainingSettings(str(tiny_t5))), []
    trainer.model.register_forward_pre_hook(lambda _, __, arguments: masks.append(arguments), with_kwargs=True)
    for pairs in ([("soup " * 7, "good")], PAIRS):  # the first fills its row of 8, and its target does not
        batch = pack_batch(collate_pairs(pairs, trainer.tokenizer, trainer.settings), layout, 0)
        compute_packed_loss(trainer.model.cpu(), batch)
    assert [(arguments["attention_mask"].amax(-1) == 0).all() for arguments in masks] == [True, True]


def test_a_model_runs_no_kernels_from_the_hub(tiny_t5):
    assert not Trainer(TrainingSettings(str(tiny_t5))).model.use_kernels


def test_micro_batches_give_the_same_result_as_one_batch(train_model, monkeypatch):
    _, single = train_model("single", lambda trainer: trainer.compute_mean_loss(PAIRS))
    monkeypatch.setattr(
        "facetsum.modeling.seq2seq.gradients.GradientAccumulator._compute_max_attention_cells", lambda _: 1
    )
    _, accumulated = train_model("accumulated", lambda trainer: trainer.compute_mean_loss(PAIRS))
    assert accumulated["loss"] == pytest.approx(single["loss"], abs=0.02)
    assert accumulated["best"]["value"] == pytest.approx(single["best"]["value"], abs=0.02)


def test_an_empty_training_set_is_rejected(tiny_t5):
    with pytest.raises(InputError, match="no pairs"):
        Trainer(TrainingSettings(str(tiny_t5))).fit(lambda epoch: [], 0, None, None)


@pytest.mark.parametrize("factor", [math.nan, math.inf])
def test_a_non_finite_gradient_with_a_finite_loss_is_not_applied(tiny_t5, factor):
    trainer = Trainer(TrainingSettings(str(tiny_t5)))
    before = get_weights(trainer)
    with (
        trainer.model.decoder.final_layer_norm.weight.register_hook(lambda gradient: gradient * factor),
        pytest.raises(ModelError, match="diverged: the gradient norm"),
    ):
        trainer.step(PAIRS, 0.01)
    assert torch.equal(get_weights(trainer), before)
    assert not any(tensor.any() for state in trainer.optimizer.state.values() for tensor in state.values())
    trainer.step(PAIRS, 0.01)
    assert get_weights(trainer).isfinite().all()


def test_weights_that_overflow_are_not_stored(tiny_t5, tmp_path):
    settings = TrainingSettings(str(tiny_t5), steps=2, learning_rate=1e30, weight_decay=1e30, checkpoint_seconds=0)
    trainer = Trainer(settings)
    with pytest.raises(ModelError, match="diverged: a weight"):
        trainer.fit(lambda epoch: PAIRS, len(PAIRS), None, Checkpoints(Workspace(tmp_path), "checkpoints", tmp_path))
    with pytest.raises(ModelError, match="diverged: a weight"):
        trainer.save(tmp_path / "model")
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_nan_validation_result_is_not_kept_as_the_best(train_model, tmp_path):
    with pytest.raises(ModelError, match="diverged: the validation result"):
        train_model("diverged", lambda trainer: math.nan, validate_every=2)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_divergence_between_checks_is_raised_before_a_checkpoint(tiny_t5, tmp_path, monkeypatch):
    monkeypatch.setattr("facetsum.modeling.seq2seq.trainer._STEPS_PER_DIVERGENCE_CHECK", {"cpu": 50, "cuda": 50})
    trainer = Trainer(TrainingSettings(str(tiny_t5), steps=8, batch_size=4, validate_every=4))
    factors, steps = iter([1, math.nan, 1, 1]), []
    trainer.model.decoder.final_layer_norm.weight.register_hook(lambda gradient: gradient * next(factors))
    checkpoints = Checkpoints(Workspace(tmp_path), "checkpoints", tmp_path)
    with pytest.raises(ModelError, match="diverged: the gradient norm"):
        trainer.fit(lambda epoch: PAIRS, len(PAIRS), lambda: 1.0, checkpoints, lambda step, _: steps.append(step))
    assert steps == [1, 2, 3]
    assert get_weights(trainer).isfinite().all()
    assert not list(tmp_path.rglob("*.safetensors"))


def test_an_error_of_the_stream_is_raised_and_leaves_no_thread(tiny_t5, tmp_path):
    def read_pairs(epoch):
        if epoch:
            raise OSError("The file is gone.")
        return PAIRS

    trainer, threads = Trainer(TrainingSettings(str(tiny_t5))), set(threading.enumerate())
    with pytest.raises(OSError, match="is gone"):
        trainer.fit(read_pairs, len(PAIRS), None, Checkpoints(Workspace(tmp_path), "checkpoints", tmp_path))
    assert set(threading.enumerate()) <= threads


def test_cuda_pads_unless_the_environment_selects_another_mode(monkeypatch):
    settings = TrainingSettings(pack=True)
    assert select_training_mode(settings, torch.device("cuda")) == "padded"
    monkeypatch.setenv("FACETSUM_GPU_TRAINING", "graphed")
    assert select_training_mode(settings, torch.device("cuda")) == "graphed"
    assert select_training_mode(settings, torch.device("cpu")) == "packed"
