"""Step 2: fine-tune the teacher, distil it, and write the clause model.

Usage: python -m benchmarks.pretraining.train WORK_DIRECTORY OUTPUT_DIRECTORY [options]
"""

from __future__ import annotations

import argparse
import logging
import random
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize
from transformers import AutoModel, AutoTokenizer

from benchmarks.pretraining.distillation import PieceEmbedding, label_texts, train_student
from benchmarks.pretraining.examples import is_held_out, iter_labelled_examples, iter_written_examples
from benchmarks.pretraining.teacher import DEVICE, Teacher, Texts, to_device
from benchmarks.pretraining.teacher_data import TrainingSet, join_examples
from benchmarks.pretraining.teacher_training import train_teacher
from facetsum.judgement.network import ClauseNetwork
from facetsum.judgement.tokenization import UNKNOWN_PIECE, create_tokenizer
from facetsum.modeling.pretrained import load_pretrained
from facetsum.modeling.revisions import fetch_model_directory

MIN_WORD_COUNT = 12  # a word gets a piece of its own if this many distinct sentences have it
_EXAMPLE_REPEATS = 2  # of the teacher's training texts, in each of the student's epochs

log = logging.getLogger(__name__)


def create_vocabulary(pieces: list[str], sentences: list[str], written: list[str]) -> list[str]:
    """The encoder's ASCII pieces, and whole words that are frequent in reviews or occur in model-written text."""
    counts = Counter(word for sentence in sentences for word in set(re.findall(r"\b[a-z]{3,20}\b", sentence)))
    written_counts = Counter(word for text in written for word in re.findall(r"\b[a-z]{3,20}\b", text.lower()))
    words = {word for word, count in counts.items() if count >= MIN_WORD_COUNT}
    words |= {word for word, count in written_counts.items() if count + counts[word] >= 2}
    kept = {piece for piece in pieces if (piece.isascii() or piece in "£€₹") and not re.fullmatch(r"[<\[].+", piece)}
    return [UNKNOWN_PIECE, *sorted(kept | words)]


def create_templated_sentences(vocabulary: list[str], subjects: list[str]) -> list[str]:
    """Each word as a predicate and as a subject, so that the student learns the teacher's view of rare words too."""
    generator = random.Random(0)
    verbs = ["was", "is", "is very", "was really", "were", "wasn't", "isn't", "is not", "was never", "has", "had no"]
    sentences = []
    for word in filter(str.isalpha, vocabulary):
        sentences.append(f"The {generator.choice(subjects)} {generator.choice(verbs)} {word}.")
        sentences.append(f"The {word} {generator.choice(verbs[:7])} {generator.choice(['good', 'bad', 'great'])}.")
    return sentences


def sample_varied_sentences(sentences: list[str], count: int) -> list[str]:
    """A sample that favours uncommon words, since the student has seen the common ones often enough."""
    words = [re.findall("[a-z]+", sentence.lower()) for sentence in sentences]
    counts = Counter(word for sentence in words for word in sentence)
    novelty = {word: max(total, 100) ** -0.5 if total >= MIN_WORD_COUNT else 0 for word, total in counts.items()}
    weights = np.array([sum(map(novelty.get, sentence)) / (len(sentence) + 2) for sentence in words]) + 1e-4
    keys = np.random.default_rng(0).exponential(size=len(sentences)) / weights**1.5
    return [sentences[index] for index in np.argsort(keys)[:count]]


def mix_words(texts: list[str], count: int) -> list[str]:
    """Written sentences with a span from another one, which extend the domains that have no real reviews."""
    generator, mixed = random.Random(0), []
    for _ in range(count):
        index = generator.randrange(len(texts))
        first, second = texts[index].split(), texts[(index + generator.randrange(-100, 100)) % len(texts)].split()
        mixed.append(" ".join(first[: generator.randint(1, len(first))] + second[generator.randrange(len(second)) :]))
    return mixed


def embed_pieces(vocabulary: list[str], tokenizer: Tokenizer, table: Tensor) -> Tensor:
    """Each piece's row in another model's `table`, or the mean of the rows of its parts."""
    rows = []
    for piece in vocabulary:
        piece_id = tokenizer.token_to_id(piece)
        rows.append(tokenizer.encode(piece, add_special_tokens=False).ids if piece_id is None else [piece_id])
    offsets = to_device(np.cumsum([0, *map(len, rows[:-1])]))
    return embedding_bag(to_device(np.concatenate(rows)), table, offsets, mode="mean")


def write_model(
    network: ClauseNetwork, embedding: PieceEmbedding, vocabulary: list[str], output_directory: Path
) -> None:
    with torch.no_grad():
        table = embedding(torch.arange(len(vocabulary), device=DEVICE)).cpu()
    scales = table.abs().amax(1, keepdim=True) / 127
    weights = {name: value.cpu().half() for name, value in network.state_dict().items()}
    weights |= {"embeddings": (table / scales).round().to(torch.int8), "embedding_scales": scales}
    output_directory.mkdir(parents=True, exist_ok=True)
    save_file(weights, output_directory / "clauses.safetensors")
    (output_directory / "vocabulary.txt").write_text("\n".join(vocabulary) + "\n", "utf-8")
    log.info("Wrote %s", output_directory)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--encoder", default="sentence-transformers/all-mpnet-base-v2")
    parser.add_argument("--static-encoder", default="minishlab/potion-base-8M")
    parser.add_argument("--teacher-epochs", type=float, default=4)
    parser.add_argument("--teacher-batch-size", type=int, default=256)
    parser.add_argument("--teacher-learning-rate", type=float, default=8e-5)
    parser.add_argument("--unlabelled-count", type=int, default=750_000)
    parser.add_argument("--student-epochs", type=int, default=10)
    parser.add_argument("--student-batch-words", type=int, default=16384)
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high" if DEVICE.type == "cuda" else "highest")

    sentences = pq.read_table(options.work_directory / "sentences.parquet")["text"].to_pylist()
    written = list(iter_written_examples())
    examples = [*iter_labelled_examples(sentences), *written, *join_examples(written, len(written) // 8)]
    source = load_pretrained(AutoTokenizer, options.encoder)
    source_pieces = source.convert_ids_to_tokens(range(len(source)))
    teacher_tokenizer = create_tokenizer(source_pieces)
    special_ids = (source.cls_token_id, source.sep_token_id, source.pad_token_id)
    teacher = Teacher(load_pretrained(AutoModel, options.encoder, dtype=torch.float32), special_ids).to(DEVICE).eval()
    data = TrainingSet(examples, teacher_tokenizer)
    log.info("%d examples, with %d clauses", len(data.examples), len(data.kinds))
    schedule = options.teacher_epochs, options.teacher_batch_size, options.teacher_learning_rate
    train_teacher(teacher, data, options.work_directory / "teacher.safetensors", *schedule)
    if not options.student_epochs:
        return

    written_texts = [example.text for example in data.examples if example.is_written]
    vocabulary = create_vocabulary(source_pieces, sentences, written_texts)
    subjects = [data.strings[topic] for topic in data.topics[data.topics >= 0]]
    count = options.unlabelled_count
    strings = [
        *data.strings,
        *sample_varied_sentences([sentence for sentence in sentences if not is_held_out(sentence)], count),
        *create_templated_sentences(vocabulary, subjects),
        *mix_words(written_texts, count // 4),
        *(example.text for example in join_examples(data.examples, count // 16)),
    ]
    log.info("Labelling %d texts; %d pieces", len(strings), len(vocabulary))
    if DEVICE.type == "cpu":
        torch.ao.quantization.quantize_dynamic(teacher.encoder, {torch.nn.Linear}, inplace=True)  # twice as fast
    targets = label_texts(teacher, Texts.tokenize(strings, teacher_tokenizer), data)

    static_directory = Path(fetch_model_directory(options.static_encoder))
    static_table = to_device(load_file(static_directory / "model.safetensors")["embeddings"]).float()
    static = embed_pieces(vocabulary, Tokenizer.from_file(str(static_directory / "tokenizer.json")), static_table)
    pieces = Texts.tokenize([piece.removeprefix("##") for piece in vocabulary], teacher_tokenizer)
    pretrained = [
        static,
        embed_pieces(vocabulary, teacher_tokenizer, teacher.encoder.get_input_embeddings().weight.detach()),
        teacher.embed_texts(pieces, np.arange(len(vocabulary))),
    ]
    embedding = PieceEmbedding(torch.cat([normalize(vectors, dim=1) for vectors in pretrained], dim=1), static)
    embedding.to(DEVICE)
    text_ids = np.concatenate([np.arange(len(strings)), np.arange(len(data.strings)).repeat(_EXAMPLE_REPEATS - 1)])
    texts = Texts.tokenize(strings, create_tokenizer(vocabulary))
    network = train_student(embedding, texts, targets, text_ids, options.student_epochs, options.student_batch_words)
    network.heads.topic = teacher.heads.topic
    write_model(network, embedding, vocabulary, options.output_directory)


if __name__ == "__main__":
    main()
