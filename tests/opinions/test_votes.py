from dataclasses import replace

import pytest

from facetsum.opinions.triples import Opinion
from facetsum.opinions.votes import combine_votes


def test_an_order_votes_once_for_each_opinion_with_its_probability():
    soup, wine = Opinion("soup", confidence=0.9), Opinion("wine", confidence=0.6)
    combined = combine_votes([[soup, replace(soup, confidence=0.1)], [wine, soup], []])
    assert [(o.target, o.confidence) for o in combined] == [("soup", pytest.approx(0.6)), ("wine", pytest.approx(0.2))]
