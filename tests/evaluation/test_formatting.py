from markdown_it import MarkdownIt

from facetsum.evaluation.formatting import format_metrics_table, format_results


def test_columns_are_aligned():
    assert format_metrics_table(
        {"acesum_ext": {"r1": 30.812, "lift": -1e-9}, "酒店": {"stutter": 0.66, "lift": None}}
    ) == (
        "| system     |    R1 | lift | stutter |\n"
        "| ---------- | ----: | ---: | ------: |\n"
        "| acesum_ext | 30.81 | 0.00 |         |\n"
        "| 酒店       |       |      |    0.7% |"
    )


def test_markdown_in_names_is_escaped():
    name = r"a|b \| *c* _d_ `e` [f](g) <i>h</i> &amp; ~~j~~"
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(format_metrics_table({name + "\nk": {"n": 1}}))
    )
    cells = [[(part.type, part.content) for part in token.children] for token in tokens if token.type == "inline"]
    assert cells[2:] == [[("text", name + " k")], [("text", "1")]]


def test_a_system_is_omitted_from_a_table_without_its_summaries():
    text = format_results({"partial": {"aspect": {"count": 6, "missing": 6}, "general": {"count": 2, "missing": 1}}})
    assert "general summaries" in text
    assert "aspect summaries" not in text
