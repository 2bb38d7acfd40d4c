import re

from hypothesis import given, settings
from hypothesis import strategies as st

from facetsum.text.words import split_words


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("abZ9é Éß’'.,!(-\n😀", max_size=20), max_size=6))
def test_words_equal_those_of_a_regular_expression(texts):
    words, offsets = split_words(texts)
    for index, text in enumerate(texts):
        tokens = re.findall(r"[\w']+|[,!(]", text.lower().replace("’", "'"))
        expected = ["," if word in ",!(" else word.strip("'") for word in tokens]
        assert words[offsets[index] : offsets[index + 1]].to_pylist() == expected
