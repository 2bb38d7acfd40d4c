"""Print facetsum/aspects/topic_names.txt: the frequent topics of the clause model's training labels, with counts."""

from collections import Counter

from benchmarks.pretraining.examples import DATA_DIRECTORY, iter_written_examples, parse_clause
from benchmarks.pretraining.teacher_data import VERDICT_TOPIC

MIN_CLAUSE_COUNT = 15

if __name__ == "__main__":
    rows = (line.split("\t")[2:] for line in (DATA_DIRECTORY / "labels.tsv").read_text("utf-8").splitlines())
    clauses = [parse_clause(0, field.partition(" ")[2]) for fields in rows for field in fields]
    clauses += [example.clauses[0] for example in iter_written_examples()]
    counts = Counter(topic for clause in clauses for topic, _ in clause.claims if topic != VERDICT_TOPIC)
    print(*sorted(f"{topic}\t{count}" for topic, count in counts.items() if count >= MIN_CLAUSE_COUNT), sep="\n")
