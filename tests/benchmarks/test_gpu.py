import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from transformers import AutoTokenizer, BertConfig, BertModel

ABSENT_MODULES = ["pydantic", "polars", "duckdb", "prefect", "ctranslate2"]
TINY_SIZES = ["--review-count=8", "--batch-size=2", "--input-tokens=24", "--steps=2"]


@pytest.mark.slow
def test_the_gpu_check_runs_on_model_code_alone_and_survives_a_failed_check(tiny_t5, tmp_path):
    encoder_directory, output_file = tmp_path / "encoder", tmp_path / "results.json"
    shutil.copytree(tiny_t5, encoder_directory)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(AutoTokenizer.from_pretrained(tiny_t5)), **sizes)).save_pretrained(
        encoder_directory
    )
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({ABSENT_MODULES}))")
    models = [f"--model={tiny_t5}", f"--encoder={encoder_directory}", f"--baseline-encoder={encoder_directory}"]
    passing_checks = ["clauses", "controller", "scoring", "generation", "padded", "packed", "graphed"]
    process = subprocess.run(
        [
            sys.executable,
            "-m",
            "benchmarks.gpu",
            "compiled",
            *passing_checks,
            *models,
            *TINY_SIZES,
            f"--output={output_file}",
        ],
        cwd=Path(__file__).parents[2],
        # With no compiler, the first check fails.
        env=os.environ | {"PYTHONPATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "-1", "CXX": str(tmp_path / "missing")},
        capture_output=True,
        text=True,
    )
    assert output_file.exists(), process.stderr
    checks = json.loads(output_file.read_text())["checks"]
    statuses = {name: result["status"] for name, result in checks.items()}
    assert statuses == {"compiled": "error"} | dict.fromkeys(passing_checks, "ok"), process.stdout + process.stderr
    assert process.returncode == 1
    assert checks["graphed"]["differences"].keys() == {"losses", "gradients"}
    assert checks["graphed"]["timings"]["pairs with 24-token inputs"]["ratio"] > 0
