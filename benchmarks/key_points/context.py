"""What every key-point benchmark receives and returns."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from facetsum.config.settings import Settings
from facetsum.controller.scorer import Controller

WRITTEN_DATA_DIRECTORY = Path(__file__).with_name("data")

type Results = dict[str, dict[str, Any]]  # row name -> column name -> value


@dataclass(frozen=True)
class BenchmarkContext:
    data_directory: Path
    split: str  # dev or test
    settings: Settings
    controller: Controller
    is_verbose: bool = False

    def filter_split(self, frame: pl.DataFrame, column: str = "entity_id") -> pl.DataFrame:
        """The rows of this split. A row is dev if the CRC-32 of its `column` is even."""
        return frame.filter([(zlib.crc32(key.encode()) % 2 == 0) == (self.split == "dev") for key in frame[column]])

    def read_real_reviews(self, source: str) -> pl.LazyFrame:
        """The `entity_id`, `text` and `rating` of hotels, products or apps."""
        frame = pl.scan_parquet(self.data_directory / source / "*.parquet")
        if source == "apps":
            frame = frame.rename({"package_name": "entity_id", "review": "text", "star": "rating"})
        return frame.select("entity_id", "text", "rating").drop_nulls("text")

    def print_detail(self, text: str) -> None:
        if self.is_verbose:
            print(text)
