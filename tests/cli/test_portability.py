import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from facetsum.workspace import storage

SPIN_VARIABLES = ["GOMP_SPINCOUNT", "KMP_BLOCKTIME", "OPENBLAS_NUM_THREADS"]
COMMAND_SCRIPT = f"""
import json, os, sys
import facetsum.cli

def read_variables():
    return [name for name in {SPIN_VARIABLES} if name in os.environ]

after_import = read_variables()
sys.stdout.reconfigure(encoding="cp1252")  # as in a pipe on Windows

@facetsum.cli.cli.command()
def probe():
    loaded = sorted({{"numpy", "torch"}} & set(sys.modules))
    print(json.dumps([after_import, read_variables(), loaded, chr(0x1F44D)], ensure_ascii=False))

facetsum.cli.main()
"""


@pytest.mark.parametrize(("variables", "expected"), [({}, SPIN_VARIABLES), ({"OMP_WAIT_POLICY": "active"}, [])])
def test_a_command_limits_spinning_before_libraries_load_and_pipes_utf8(variables, expected):
    cleared = [*SPIN_VARIABLES, "OMP_WAIT_POLICY", "PYTHONIOENCODING"]
    environment = {name: value for name, value in os.environ.items() if name not in cleared} | variables
    output = subprocess.check_output([sys.executable, "-c", COMMAND_SCRIPT, "probe"], env=environment)
    assert json.loads(output) == [[], expected, [], "👍"]


def test_replacing_a_file_is_retried_while_it_is_open_elsewhere(tmp_path, monkeypatch):
    replace, errors = Path.replace, [PermissionError(), PermissionError()]

    def replace_unless_open(source, target):
        if errors:
            raise errors.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(storage, "_REPLACE_TIMEOUT_SECONDS", 10)
    storage.Storage(tmp_path).write_bytes("state.json", b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("state.json", b"new")]

    errors.append(PermissionError())
    monkeypatch.setattr(storage, "_REPLACE_TIMEOUT_SECONDS", 0)
    with pytest.raises(PermissionError):
        storage.Storage(tmp_path).write_bytes("state.json", b"newer")
