import re

import pytest

from facetsum.errors import InputError
from facetsum.key_points.theme_file import load_themes, resolve_themes
from facetsum.workspace.state import Themes, WorkspaceState

FIRST, SECOND, THIRD = "k000000000001", "k000000000002", "k000000000003-2"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "themes.toml"


def test_every_table_is_read(path):
    path.write_text(
        f'[track]\nnoise = "It is\\n noisy."\nfees = ["A fee.", "A charge."]\n[rename]\n{FIRST} = "Thin walls."\n'
        f'[merge]\nnoise = "{SECOND}"\n[hide]\nids = ["{THIRD}"]\n',
        encoding="utf-8-sig",
    )
    track = {"noise": ["It is noisy."], "fees": ["A fee.", "A charge."]}
    assert load_themes(path) == Themes(
        track=track, rename={FIRST: "Thin walls."}, merge={"noise": [SECOND]}, hide=[THIRD]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[track", "not valid TOML"),
        ('track = ["It is noisy."]', "'track' is not one of the tables"),
        ("[aspects]", "'aspects' is not one of the tables"),
        ('[track]\n"two words" = "It is noisy."', "an id of your own"),
        (f'[track]\n{FIRST} = "It is noisy."', "an id of your own"),
        ("[track]\nnoise = []", "[track] noise must be a statement"),
        ("[track]\nnoise = 3", "a string or a list of strings"),
        (f'[rename]\n{FIRST} = "{"x" * 301}"', "up to 300 characters"),
        (f"[hide]\n{FIRST} = true", "only the key ids"),
        ('[hide]\nids = ["The walls are thin."]', "--show-ids"),
        (f'[merge]\n{FIRST} = ["{SECOND}"]\n{SECOND} = ["{THIRD}"]', f"has {SECOND} twice"),
        (f'[merge]\n{FIRST} = ["{SECOND}"]\n[rename]\n{SECOND} = "Noise."', "Rename that one"),
        (f'[merge]\n{FIRST} = ["{SECOND}"]\n[hide]\nids = ["{FIRST}"]', "cannot also be"),
    ],
)
def test_an_invalid_file_is_explained(path, content, message):
    path.write_text(content)
    with pytest.raises(InputError, match=f"themes.toml.*{re.escape(message)}"):
        load_themes(path)


def test_the_file_is_read_again_while_it_exists(path, caplog):
    with pytest.raises(InputError, match="not a file"):
        resolve_themes(str(path), WorkspaceState())
    state = WorkspaceState(themes=Themes(hide=[FIRST]), themes_file=str(path))
    assert resolve_themes(None, state) == (Themes(hide=[FIRST]), str(path))
    assert "themes.toml is missing" in caplog.text
    path.write_text(f'[hide]\nids = ["{SECOND}"]')
    assert resolve_themes(None, state) == (Themes(hide=[SECOND]), str(path))
    assert resolve_themes(None, WorkspaceState()) == (None, None)
