import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.aspects.domain import MAX_ASPECTS, Domain, list_built_in_domains, load_domain
from facetsum.errors import InputError


@pytest.mark.parametrize("name", list_built_in_domains())
def test_built_in_domains_load_in_any_letter_case(name):
    assert len(load_domain(name.upper()).names) >= 3


def test_a_file_sets_the_order_and_may_start_with_a_byte_order_mark(tmp_path):
    path = tmp_path / "aspects.toml"
    path.write_text('[aspects]\nzoom = ["lens"]\n"battery life" = ["holds a charge"]\n', encoding="utf-8-sig")
    assert list(load_domain(path).seeds.items()) == [("zoom", ["lens"]), ("battery life", ["holds a charge"])]


def test_a_mapping_loads_with_lists_or_tuples():
    assert load_domain({"a": ("x", "y"), "b": ["z"]}) == Domain({"a": ["x", "y"], "b": ["z"]})


def test_indices_follow_the_domain_and_ignore_case_and_separators():
    domain = Domain({"ease of use": ["easy"], "price": ["cost"], "size": ["big"]})
    assert domain.indices(["SIZE", "ease_of-use", "size"]) == [0, 2]
    with pytest.raises(InputError, match=r"colour.*ease of use, price, size"):
        domain.indices(["colour"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[aspects", "not valid TOML"),
        ('rooms = ["room"]', r"needs an \[aspects\] table"),
        ("[aspects]", "between 1 and"),
        ('[aspects]\nrooms = "room"', "list of seed words"),
        ("[aspects]\nrooms = []", "list of seed words"),
        ("[aspects]\nrooms = [1]", "list of seed words"),
        ('[aspects]\nrooms = ["?!"]', "list of seed words"),
        ('[aspects]\nrooms = ["room"]\nRooms = ["bed"]', "same name"),
        ("[aspects]\n" + "".join(f'a{i} = ["x"]\n' for i in range(MAX_ASPECTS + 1)), "between 1 and"),
    ],
)
def test_an_invalid_file_raises_an_error_that_names_the_cause(tmp_path, text, message):
    (tmp_path / "aspects.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_domain(tmp_path / "aspects.toml")


def test_an_unknown_name_lists_the_built_in_domains():
    with pytest.raises(InputError, match="hotels"):
        load_domain("hotles")


_TEXT = st.text(st.sampled_from('ab é"\\\n\t.#=[😀'), max_size=8).map(lambda text: "w" + text)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(_TEXT, st.lists(_TEXT, min_size=1, max_size=3))
def test_a_domain_round_trips_through_toml(tmp_path_factory, name, seeds):
    path = tmp_path_factory.mktemp("domain") / "aspects.toml"
    path.write_text(Domain({name: seeds}).to_toml(), encoding="utf-8")
    assert load_domain(path).seeds == {name: seeds}
