"""Training through torchrun, with two processes on the CPU."""

import importlib
import os
import shutil
import signal
from functools import partial

import pytest

import facetsum
from facetsum.modeling.seq2seq.processes import run_training
from facetsum.progress import ignore_progress

pytestmark = pytest.mark.slow


def test_two_processes_match_one_and_exit_with_their_parent(
    tiny_pipeline, spawn_process, wait_until, run_cli, tmp_path
):
    directory = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "w")
    long_training = ["--set", "training.steps=100000", "--set", "training.checkpoint_seconds=0"]
    run = spawn_process("-m", "facetsum", "retrain", "-w", directory, *long_training, FACETSUM_TRAINING_PROCESSES="2")
    wait_until(lambda: run.poll() is not None or list(directory.glob("checkpoints/*/*/*latest.safetensors")))
    assert len(run.list_survivors()) >= 4, run.output()
    os.kill(run.pid, signal.SIGKILL)
    wait_until(lambda: not run.list_survivors())

    shutil.rmtree(directory / tiny_pipeline.state.summarizer)
    run_cli("train-summarizer", "-w", directory, FACETSUM_TRAINING_PROCESSES="2")
    single, distributed = (
        p.workspace.read_metadata(p.state.summarizer) for p in (tiny_pipeline, facetsum.load(directory))
    )
    assert (single["processes"], distributed["processes"]) == (1, 2)
    assert distributed["loss"] == pytest.approx(single["loss"], abs=0.02)
    assert distributed["best"]["value"] == pytest.approx(single["best"]["value"], abs=0.02)


DIVERGING_JOB = """
import math
import torch
from facetsum.config.training import TrainingSettings
from facetsum.errors import ModelError
from facetsum.modeling.seq2seq.processes import get_rank
from facetsum.modeling.seq2seq.trainer import Trainer

def train(model_name, progress):
    trainer = Trainer(TrainingSettings(model_name))
    before = torch.nn.utils.parameters_to_vector(trainer.model.parameters())
    if get_rank() == 1:
        trainer.model.decoder.final_layer_norm.weight.register_hook(lambda gradient: gradient * math.nan)
    try:
        trainer.step([("the soup", "good"), ("the wine", "bad")], 0.01)
    except ModelError as error:
        assert torch.equal(torch.nn.utils.parameters_to_vector(trainer.model.parameters()), before)
        return str(error)
    raise AssertionError("The step was applied.")
"""


def test_a_nan_gradient_in_one_process_stops_the_update_in_all(tiny_t5, tmp_path, monkeypatch):
    (tmp_path / "diverging_job.py").write_text(DIVERGING_JOB)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("FACETSUM_TRAINING_PROCESSES", "2")
    job = partial(importlib.import_module("diverging_job").train, str(tiny_t5))
    assert "the gradient norm is nan" in run_training(job, ignore_progress)
