"""Pretrained language judgement: the clauses of a sentence, their kind and severity, and their meaning as vectors."""
