"""Read the public data sets of opinion triples."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from facetsum.opinions.readers import read_labelled_sentences
from facetsum.opinions.triples import LabelledSentence, Opinion

DATA_SETS = {
    "semeval14": ("semeval14_rest/Restaurants_Train_v2.xml", "semeval14_rest/Restaurants_Test_Gold.xml"),
    "semeval15": ("semeval15_rest/ABSA-15_Restaurants_Train_Final.xml", "semeval15_rest/ABSA15_Restaurants_Test.xml"),
    "semeval16": ("semeval16_rest/ABSA16_Restaurants_Train_SB1_v2.xml", "semeval16_rest/EN_REST_SB1_TEST.xml.gold"),
    "mams": ("mams_acsa/train.xml", "mams_acsa/test.xml"),
    "sentihood": ("sentihood/sentihood-train.json", "sentihood/sentihood-test.json"),
    "hotels": ("oats/hotels_train.txt", "oats/hotels_dev.txt"),
    "food": ("oats/food_train.txt", "oats/food_dev.txt"),
}
_OATS_REVIEW_LINES = 10  # OATS has its reviews in order but no ids, so each block of lines stands for one


def detokenize(text: str) -> str:
    """OATS's hotel sentences are tokenized only if they have an opinion, which a model would exploit."""
    text = re.sub(r'" ([^"]*?) "', r'"\1"', text)
    text = re.sub(r" ?([-'’/]) ?", r"\1", text)
    return re.sub(r" (?=[.,!?;:)%])|(?<=[($]) ", "", text)


def iter_oats_sentences(path: Path) -> Iterator[LabelledSentence]:
    for index, line in enumerate(path.read_text("utf-8").strip().split("\n")):
        text, _, quadruples = line.rpartition("####")
        opinions = tuple(
            Opinion(None if target in ("NULL", "T_NUL") else detokenize(target), category, polarity)
            for target, category, polarity, _ in ast.literal_eval(quadruples.strip())
        )
        yield LabelledSentence(detokenize(text), opinions, str(index // _OATS_REVIEW_LINES))


def read_data_set(data_directory: Path, name: str) -> list[list[LabelledSentence]]:
    """The training set and the test set."""
    paths = [data_directory / "absa" / path for path in DATA_SETS[name]]
    return [
        list(iter_oats_sentences(path)) if path.parent.name == "oats" else read_labelled_sentences(path)
        for path in paths
    ]
