"""Assemble the static site from the parts that `write_entities` wrote."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from facetsum.aspects.domain import Domain
from facetsum.config.key_points import KeyPointSettings
from facetsum.report.chunks import write_object_chunk
from facetsum.report.comparisons import ComparedShard, write_comparisons
from facetsum.report.entities import INDEX_NAME_FILE
from facetsum.report.overview import ShardReader, collect_overview

_ASSETS = Path(__file__).parent / "assets"


@dataclass(frozen=True)
class SiteInputs:
    """The first three give the shards in the same order, and may load them one at a time."""

    parts: Iterable[Path]  # the files of each are moved before the next is requested
    read_shards: ShardReader
    compared_shards: Iterable[ComparedShard]  # empty unless `can_compare_all`
    domain: Domain
    settings: KeyPointSettings
    has_summaries: bool = True


def write_site(inputs: SiteInputs, output_directory: Path, title: str, prefix: str = "") -> str:
    """Write the scripts, styles and data into `output_directory`, and return the HTML of the entry page.

    `prefix` is the relative URL of that directory from the entry page.
    """
    data_directory = output_directory / "data"
    data_directory.mkdir(parents=True)
    overview = collect_overview(inputs.read_shards, inputs.domain, inputs.settings)
    overview["comparisons"] = write_comparisons(inputs.compared_shards, inputs.settings, data_directory)
    index_names = []
    for part in inputs.parts:
        index_names.append((part / INDEX_NAME_FILE).read_text("utf-8"))
        for chunk in part.glob("chunk-*.js"):
            shutil.move(chunk, data_directory / chunk.name)

    for asset in (*_ASSETS.glob("*.js"), *_ASSETS.glob("*.css")):
        shutil.copyfile(asset, output_directory / asset.name)
    site = {
        "title": title,
        "aspects": inputs.domain.names,
        "shards": index_names,
        "overview": write_object_chunk(overview, data_directory),
        "prefix": prefix,
        "has_summaries": inputs.has_summaries,
    }
    template = jinja2.Template((_ASSETS / "index.html").read_text(encoding="utf-8"), autoescape=True)
    return str(template.render(title=title, site=json.dumps(site), prefix=prefix, built=datetime.now(UTC)))
