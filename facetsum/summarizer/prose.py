"""Arrange statements as a paragraph. Every word that is added to a statement follows from the counts."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from facetsum.config.composition import RULES
from facetsum.summarizer.mentions import MentionCount
from facetsum.summarizer.queries import SENTIMENTS
from facetsum.summarizer.statements import Statement
from facetsum.text.function_words import FUNCTION_WORDS
from facetsum.text.negation import NEGATOR_PATTERN

# The sentences of a section take the verbs of their kind in turn.
_VERBS = {
    "praise": ("say", "add that", "note that"),
    "fact": ("note that", "add that"),
    "complaint": ("complain that", "say", "add that"),
    "request": ("say", "feel that"),
    "severe": ("report that",),
}
# A subject with its copula, and a predicate of up to three words. A negation would extend to a predicate after it.
_SHORT_CLAIM_PATTERN = re.compile(
    rf"((?:\w+ ){{1,3}}(?:is|are|was|were) )" rf"(?!.*\b(?:and|{NEGATOR_PATTERN})\b)\w+(?: \w+){{0,2}}"
)
_SUBJECT_PATTERN = re.compile(r"the (?:\w+ ){1,2}(?=(?:is|are|was|were|has|have) )")


@dataclass(frozen=True)
class Section:
    """Statements that agree, or those on an aspect on which opinions are split: praise first, and then criticism."""

    statements: list[Statement]
    split_aspect: str | None = None
    is_asserted: bool = False  # stated with no quantifier


def arrange_statements(
    statements: Sequence[Statement], counts: Mapping[str, MentionCount], review_count: int
) -> list[Section]:
    """The prevailing polarity, the aspects on which opinions are split, then the opposite polarity."""
    is_one_aspect = len({item.aspect for item in statements}) == 1
    split_sections, remaining = [], list(statements)
    for aspect, count in counts.items():
        praise, complaint = (
            next((item for item in statements if (item.aspect, item.polarity) == (aspect, polarity)), None)
            for polarity in SENTIMENTS
        )
        # Beside other aspects, one review against another is too little to announce a split.
        if count.is_split and praise and complaint and (is_one_aspect or min(count.positive, count.negative) > 1):
            split_sections.append(Section([praise, complaint], aspect))
            remaining = [item for item in remaining if item is not praise and item is not complaint]
    complaints = _sort_statements([item for item in remaining if item.polarity == "negative"])
    others = _sort_statements([item for item in remaining if item.polarity != "negative"])
    if _sum_majority_support(complaints, counts) > _sum_majority_support(others, counts):
        leading, trailing = [Section(complaints)], [Section(others)]
    else:
        leading, trailing = _divide_praise(others, counts, review_count), [Section(complaints)]
    sections = (split_sections + leading if is_one_aspect else leading + split_sections) + trailing
    return [section for section in sections if section.statements]


def join_statements(statements: Sequence[Statement]) -> str:
    """The text of a summary that adds no word to its statements."""
    return " ".join(item.text + "." * item.text[-1].isalnum() for item in statements)


def write_paragraph(sections: Sequence[Section], review_count: int) -> str:
    sentences: list[str] = []
    names_reviewers = True
    for previous, section in zip([None, *sections], sections, strict=False):
        if section.is_asserted:
            sentences += _assert_statements(section.statements)
            continue
        if section.split_aspect:
            praise, complaint = section.statements
            first = _write_clause([praise], review_count, 0, names_reviewers)
            second = _write_clause([complaint], review_count, 0)
            sentences.append(f"Opinions on {section.split_aspect} are split: {first}, while {second}")
            names_reviewers = False
            continue
        first, *others = _write_section(section.statements, review_count, names_reviewers)
        names_reviewers = False
        is_contrast = previous and not previous.split_aspect and _is_contrast(previous, section)
        sentences += [f"However, {first}" if is_contrast else first, *others]
    return " ".join(map(_finish_sentence, sentences))


def select_quantifier(support: int, review_count: int) -> str:
    if support <= 2:
        return "two" if support == 2 else "one"
    if 2 * support > review_count:
        return "most"
    if support < RULES.min_many_count:
        return "a few"
    return "many" if support >= RULES.many_share * review_count else "some"


def _sort_statements(statements: list[Statement]) -> list[Statement]:
    """By support, so that the quantifier changes seldom. Severe events, facts, verdicts and quotations come later."""
    return sorted(
        statements,
        key=lambda item: (
            item.is_severe,
            item.needs_quotation_marks,
            item.is_verdict,
            item.polarity == "neutral",
            -item.support,
        ),
    )


def _divide_praise(statements: list[Statement], counts: Mapping[str, MentionCount], review_count: int) -> list[Section]:
    """What most reviews say, what enough say undisputed to be asserted, by aspect, and what is rare or disputed."""
    min_asserted_count = max(
        2, min(RULES.min_many_count, RULES.many_share * review_count), RULES.min_asserted_share * review_count
    )
    common, asserted, others = [], [], []
    for item in statements:
        count = counts.get(item.aspect) if item.aspect else None
        is_disputed = (count is not None and count.is_split) or item.is_minority(counts)
        if item.needs_quotation_marks or is_disputed or item.support < min_asserted_count:
            others.append(item)
        elif select_quantifier(item.support, review_count) == "most":
            common.append(item)
        else:
            asserted.append(item)
    aspects = [item.aspect for item in asserted]
    asserted.sort(key=lambda item: aspects.index(item.aspect))
    return [Section(common), Section(asserted, is_asserted=True), Section(others)]


def _assert_statements(statements: list[Statement]) -> Iterator[str]:
    """Two claims on one aspect share a sentence, unless either is a list, or "it" would then refer to the first."""
    aspects = {_embed_claim(item): item.aspect for item in statements}
    merged = _merge_subjects(list(aspects))
    for _, group in itertools.groupby(merged, aspects.get):
        for pair in itertools.batched(map(merged.__getitem__, group), 2, strict=False):
            is_separate = any(map(_is_list, pair)) or pair[-1].startswith("it ")
            yield from pair if is_separate else [_join_claims(*pair)]


def _join_claims(first: str, second: str | None = None) -> str:
    """A subject that both have is stated once: "the hotel is near the old town, and is quiet"."""
    if second is None:
        return first
    first_subject, subject = (match[0] if (match := _SUBJECT_PATTERN.match(claim)) else "" for claim in (first, second))
    return f"{first}, and {second.removeprefix(subject) if subject == first_subject else second}"


def _merge_subjects(claims: Iterable[str]) -> dict[str, str]:
    """Such as "the room is clean and quiet", for short claims on one subject. Each key is the first of its claims."""
    groups: dict[str, list[str]] = {}
    for claim in claims:
        match = _SHORT_CLAIM_PATTERN.fullmatch(claim)
        subject = match[1] if match else claim
        earlier_words = {word for other in groups.get(subject, ()) for word in other.removeprefix(subject).split()}
        is_mergeable = earlier_words.isdisjoint(claim.removeprefix(subject).split())  # not "nice and nice looking"
        groups.setdefault(subject if is_mergeable else claim, []).append(claim)
    merged = {}
    for subject, (first, *others) in groups.items():
        *parts, last = first, *(claim.removeprefix(subject) for claim in others)
        merged[first] = f"{', '.join(parts)} and {last}" if parts else last
    return merged


def _is_list(claim: str) -> bool:
    return " and " in claim or "," in claim


def _sum_majority_support(statements: list[Statement], counts: Mapping[str, MentionCount]) -> int:
    return sum(item.support for item in statements if item.polarity != "neutral" and not item.is_minority(counts))


def _is_contrast(first: Section, second: Section) -> bool:
    return {first.statements[0].polarity, second.statements[0].polarity} == set(SENTIMENTS)


def _write_section(statements: list[Statement], review_count: int, names_reviewers: bool) -> Iterator[str]:
    """Sentences whose statements have the same kind. A quotation, or a claim of one review, joins only its like."""
    groups = itertools.groupby(
        statements, lambda item: (item.support == 1, item.needs_quotation_marks, _get_kind(item))
    )
    batches = (
        batch
        for (is_single_review, *_), group in groups
        for batch in itertools.batched(group, 3 if is_single_review else 2, strict=False)
    )
    for index, batch in enumerate(batches):
        first, *others = (select_quantifier(item.support, review_count) for item in batch)
        is_named = names_reviewers and not index
        # "Two reviewers say A and B" would attribute both claims to the same two.
        if not others or (others[0] == first and batch[0].support != 2):
            yield _write_clause(batch, review_count, index, is_named)
        else:
            claim = _quote_claim(batch[1]) if batch[1].needs_quotation_marks else f"that {_embed_claim(batch[1])}"
            yield f"{_write_clause(batch[:1], review_count, index, is_named)}, and {others[0]} {claim}"


def _write_clause(
    statements: Sequence[Statement], review_count: int, verb_index: int, names_reviewers: bool = False
) -> str:
    """Such as "many reviewers say the staff are friendly". The `statements` have one quantifier and one kind."""
    first, verbs = statements[0], _VERBS[_get_kind(statements[0])]
    verb = verbs[verb_index % len(verbs)]
    if first.needs_quotation_marks:
        verb = "write" if first.support == 1 and all(map(_is_in_evidence, statements)) else "make comments like"
    if first.support > 1:
        subject = select_quantifier(first.support, review_count) + " reviewers" * names_reviewers
    elif len(statements) > 1:
        subject = "others" if verb_index else "individual reviewers"
    else:
        subject, verb = "one" + " reviewer" * names_reviewers, re.sub(r"^\w+", r"\g<0>s", verb)
    if first.needs_quotation_marks:
        return f"{subject} {verb} {' and '.join(map(_quote_claim, statements))}"
    *claims, last = _merge_subjects(map(_embed_claim, statements)).values()
    if not claims:
        return f"{subject} {verb} {last}"
    if any(map(_is_list, claims)):
        return f"{subject} {verb} {', that '.join(claims)}, and that {last}"
    # The comma keeps the last subject from reading as part of the previous predicate.
    return f"{subject} {verb} {', '.join(claims)}, and {last}"


def _is_in_evidence(statement: Statement) -> bool:
    """False for a theme's text, and under a filter, for a span of a review that is not selected."""
    return any(_strip_period(statement.text).casefold() in quote["text"].casefold() for quote in statement.evidence)


def _get_kind(statement: Statement) -> str:
    return "severe" if statement.is_severe else statement.kind or "fact"


def _embed_claim(statement: Statement) -> str:
    """The text as a subordinate clause. Its first word keeps its capital if it is a name, or starts one."""
    text = _strip_period(statement.text)
    first_word = text.split()[0]
    if first_word.lower() not in FUNCTION_WORDS:
        within_sentences = " ".join(quote["text"].partition(" ")[2] for quote in statement.evidence).split()
        is_name = within_sentences.count(first_word) > within_sentences.count(first_word.lower())
        if is_name or re.match(r"\S+ (?:and )?[A-Z][a-z]", text) or first_word[1:] != first_word[1:].lower():
            return text
    return text[0].lower() + text[1:]


def _quote_claim(statement: Statement) -> str:
    return f"“{_strip_period(statement.text)}”"


def _strip_period(text: str) -> str:
    return text.rstrip(" .!") or text


def _finish_sentence(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:] + "." * (not sentence.endswith(("?", "?”")))
