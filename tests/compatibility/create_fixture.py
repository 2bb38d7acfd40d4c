"""Write a small workspace, a saved model directory and their expected results as one archive.

Run it with the Python of the release under test: `python create_fixture.py format-N.tar.xz`. It uses only documented
names. The models are tiny, and the reviews are the model-written sample.
"""

import json
import os
import string
import sys
import tarfile
import tempfile
from pathlib import Path

import polars as pl
import torch
from transformers import BertConfig, BertModel, BertTokenizer, T5Config, T5ForConditionalGeneration, T5Tokenizer

import facetsum
from facetsum import flows
from facetsum.sample import HOTELS

VIEWS = ("reviews", "rejected", "documents", "sentences", "pairs", "summaries", "highlights", "opinions")
SENTENCES = ["The room was clean.", "The staff were rude.", "the soup was good."]
TARGETS = {"soup": "food", "wine": "drinks", "waiter": "service", "it": "food"}
POLARITIES = {"good": "positive", "bad": "negative"}


def create_models():
    torch.manual_seed(0)
    words = ["the", "was", "|", *TARGETS, *set(TARGETS.values()), *POLARITIES, *POLARITIES.values()]
    pieces = ["<pad>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in sorted(words)), *string.printable.strip()]
    T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0).save_pretrained("t5")
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 4, "vocab_size": len(pieces)}
    T5ForConditionalGeneration(T5Config(**sizes, decoder_start_token_id=0)).save_pretrained("t5")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    tokens += [f"##{letter}" for letter in string.ascii_lowercase]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained("encoder")
    sizes = {"hidden_size": 24, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 24}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained("encoder")


def create_workspace():
    reviews = pl.read_csv(HOTELS, infer_schema=False).group_by("entity_id", maintain_order=True).head(10).head(30)
    pl.concat([reviews, reviews.head(1).with_columns(text=pl.lit(""))]).write_csv("reviews.csv")
    lines = [
        f"the {target} was {word}.,{'' if target == 'it' else target},{category},{polarity}"
        for target, category in TARGETS.items()
        for word, polarity in POLARITIES.items()
    ]
    Path("labelled.csv").write_text("\n".join(["text,target,category,polarity", *lines]))
    training = {"training.model": "t5", "training.epochs": 0, "training.batch_size": 4}
    settings = training | {
        "controller.encoder": "encoder",
        "controller.labels": "exact",
        "controller.steps": 100,
        "controller.student_steps": 150,
        "controller.sentiment_examples": 200,
        "training.steps": 4,
        "summaries.least_pairs": 1,
        "summaries.max_tokens": 6,
        "reviews_per_shard": 15,
    }
    flows.run("reviews.csv", "hotels", "workspace", settings=settings)
    learning = {
        "training.steps": 250,
        "training.batch_size": 16,
        "swaps": 0,
        "training.learning_rate": 0.01,
        "training.freeze_embeddings": False,
    }
    flows.train_opinions("labelled.csv", "workspace", settings=training | learning | {"training.max_input_tokens": 16})
    flows.extract_opinions("workspace").save("saved")


def record_results():
    pipeline = facetsum.load("workspace")
    results = {view: pipeline.sql(f"FROM {view}").to_pylist() for view in VIEWS}
    results |= {"tags": pipeline.tag(SENTENCES), "extracted": pipeline.opinions(SENTENCES[-1:])}
    Path("expected.json").write_text(json.dumps(results, default=str))


def remove_owner(member):
    return None if ".locks" in member.name else member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    archive_path = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        create_models()
        create_workspace()
        record_results()
        with tarfile.open(archive_path, "w:xz") as archive:
            for name in ("workspace", "saved", "reviews.csv", "expected.json"):
                archive.add(name, filter=remove_owner)
