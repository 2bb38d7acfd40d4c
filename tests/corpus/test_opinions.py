from facetsum.corpus.opinions import MAX_INPUT_WORDS, format_opinions, select_opinions


def create_quote(marked_text):
    """The span is between the braces."""
    before, _, rest = marked_text.partition("{")
    span, _, after = rest.partition("}")
    return {"text": before + span + after, "start": len(before), "end": len(before + span)}


def format_quotes(*marked_texts):
    return format_opinions("complaint", select_opinions(map(create_quote, marked_texts)))


def test_only_a_clause_that_may_lack_its_subject_has_context():
    text = format_quotes("The room was big but {noisy}.", "It was big but {the room was n’t quiet !}", "{SO LOUD}")
    assert text == "complaint: The room was big but » noisy | the room wasn't quiet | so loud"


def test_duplicates_are_skipped_and_no_opinion_is_truncated():
    long_text = "{" + "very " * MAX_INPUT_WORDS + "thin}"
    assert format_quotes(long_text, "{thin}", "{Thin.}", "{a}", "{b}", "{c}", "{d}") == "complaint: thin | a | b | c"
    assert select_opinions([create_quote(long_text), create_quote("{...}")]) == []


def test_review_text_cannot_contain_a_marker_or_a_special_token():
    assert format_quotes("{a | b » c </s>}") == 'complaint: a / b " c (/s)'
