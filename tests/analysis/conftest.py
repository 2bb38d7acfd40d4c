import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture(scope="session")
def simulation():
    """The benchmark's simulations. `benchmarks` is not installed, so the module is loaded from its file."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/simulation.py")))


@pytest.fixture
def generator():
    return np.random.default_rng(0)
