"""Recognize a clause that can stand alone, from the closed word classes of English. It favours precision."""

import polars as pl

from facetsum.text.function_words import DEGREE_WORDS

MAX_STATEMENT_WORDS = 18

_DETERMINERS = "the|a|an|this|each|every|all|some|most"
_AUXILIARIES = r"is|are|was|were|has|have|had|does|do|did|can|cannot|could|will|would|should|\w+n't"
_PREPOSITIONS = "about|after|as|at|before|by|despite|during|for|from|in|like|of|on|to|upon|with|without"
_SUBORDINATORS = "although|because|but|how|if|since|than|though|unless|what|when|where|whether|which|while|who"
_CONJUNCTIONS = f"and|or|{_SUBORDINATORS}"
_DISCOURSE_WORDS = "again|also|anyway|even|however|otherwise|plus|so|then|yes|yet"
_PERSONAL_PRONOUNS = "i|me|my|mine|myself|we|us|our|ours|ourselves|he|him|his|she|her"
_ANAPHORS = "it|its|they|them|these|those|that|both|one|other|another"

# A subject, then an auxiliary, or an inflected verb before its object.
_CLAUSE_PATTERN = "|".join(
    (
        rf"^(?:{_DETERMINERS}|there|their) (?:[\w'-]+ ){{0,6}}(?:{_AUXILIARIES}) \S",
        # With no determiner, the first word may be a verb or the end of another clause, so fewer forms qualify.
        r"^(?:[\w'-]+ ){1,5}(?:is|are|was|were|has|have|isn't|aren't|wasn't|weren't|doesn't|does not) \S",
        r"^there's |^(?:the|this) (?:[\w'-]+ ){1,3}\w+(?:s|ed) (?:a|an|every) ",
    )
)
# In the subject, one of these means that the verb is that of a subordinate clause, or that the subject is missing.
_SUBORDINATOR_PATTERN = rf"\b(?:{_SUBORDINATORS}|as|that)\b| (?:it|they|you|there)\b| (?:to|and|or)$"
_ATTACHED_ARTICLE_PATTERN = rf"\b(?:{_PREPOSITIONS}|and|or|all|near|around|throughout) (?:the|an?)\b"
_DEFECT_PATTERN = "|".join(
    (
        r"^(?:the (?:only|one|other)|you)\b",  # "the only drawback is" holds for one review
        r"\b(?:the|an?) (?:the|an?) ",
        rf"^(?:{_PREPOSITIONS}|{_CONJUNCTIONS}|{_DISCOURSE_WORDS}|{_ANAPHORS}|{_AUXILIARIES}|not|no|never)\b",
        rf"^(?:{'|'.join(sorted(DEGREE_WORDS - {'many', 'most'}))})\b",  # "always had clean towels" lacks its subject
        rf"^this (?:{_AUXILIARIES})\b",
        rf"\b(?:{_PERSONAL_PRONOUNS}|however|though|although|also|either)\b",
        r"^(?:\W|[^a] )",
        rf"\b(?:{_DETERMINERS}|{_PREPOSITIONS}|{_CONJUNCTIONS}|{_AUXILIARIES}|not|very|too|as well)\W*$",
        r"""[^\w\s,'$€£%/-]|\s[,-]|-[\s-]|,[a-z]""",  # brackets, dashes, quotation marks or a second sentence
    )
)


def is_plain_statement(text: pl.Expr) -> pl.Expr:
    """Whether each text is one short, complete clause in the third person that refers to nothing before it."""
    clause = text.str.strip_chars_end(" .!").str.replace_all("’", "'", literal=True)
    lower_case = clause.str.to_lowercase()
    subject = lower_case.str.replace(rf"(?: (?:{_AUXILIARIES})|^there's|(?:s|ed) an?) .*", "")
    return (
        (clause.str.count_matches(" ", literal=True) < MAX_STATEMENT_WORDS)
        & lower_case.str.contains(_CLAUSE_PATTERN)
        & ~lower_case.str.contains(_DEFECT_PATTERN)
        & ~subject.str.contains(_SUBORDINATOR_PATTERN)
        # Any other article in the subject starts a second clause: "yummy the tea was good".
        & ~subject.str.replace_all(_ATTACHED_ARTICLE_PATTERN, "").str.contains(r"\w (?:the|an?) ")
        & ~clause.str.contains(r"[A-Z]{4}|\s[a-z]+ (?:The|It|This)\b")  # emphasis, or a period is missing
    )


def has_definite_subject(text: pl.Expr) -> pl.Expr:
    """Whether each text starts as a written statement does. Reviewers often omit the article: "Staff was nice"."""
    return text.str.contains(r"(?i)^(?:the|this|there)\b")
