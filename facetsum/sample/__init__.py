"""Model-written reviews of six fictional hotels, for trying facetsum out."""

from pathlib import Path

HOTELS: Path = Path(__file__).parent / "hotels.csv"
