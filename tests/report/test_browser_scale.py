"""The report of very many entities or reviews loads and draws only what it shows."""

from dataclasses import replace

import pyarrow as pa
import pytest
from playwright.sync_api import expect

from facetsum.key_points.tables import KeyPointTables

pytestmark = pytest.mark.slow

DIRTY = "The room was dirty."


@pytest.fixture(scope="module")
def repeat_review(create_shards):
    """A shard with one review `count` times, numbered in the id column `column`. No model reads the copies."""
    (shard,) = create_shards([{"entity_id": "a", "sentences": [DIRTY], "date": "2024-01-01", "rating": 2}])

    def repeat(column, count):
        def repeat_rows(table):
            if column not in table.column_names:
                return table
            ids = pa.array([f"{index:06}" for index in range(count) for _ in range(len(table))], pa.string())
            rows = table.take(pa.array(list(range(len(table))) * count, pa.int64()))
            return rows.set_column(table.schema.get_field_index(column), column, ids)

        tables = {name: repeat_rows(getattr(shard, name)) for name in ("reviews", "clauses", "sentences", "summaries")}
        key_points = KeyPointTables(repeat_rows(shard.key_points.key_points), repeat_rows(shard.key_points.matches))
        return replace(shard, key_points=key_points, **tables)

    return repeat


def test_ten_thousand_entities_draw_one_page_and_back_restores_scroll_and_focus(open_site, repeat_review, build_site):
    page, loaded = open_site(build_site([repeat_review("entity_id", 10_000)])), []
    expect(page.locator(".key-points tr").filter(has_text=DIRTY).locator(".number")).to_have_text("10,000")
    page.get_by_role("link", name="Entities", exact=True).click()
    page.on("request", lambda request: request.url.endswith(".js") and loaded.append(request.url))
    expect(page.locator(".heat-map tbody tr")).to_have_count(50)
    rows = page.locator(".heat-map tbody tr")
    for button in (page.locator("thead").get_by_role("button", name="Entity"), page.get_by_role("button", name="Next")):
        rows.last.scroll_into_view_if_needed()
        button.click()
        expect(rows.first).to_be_in_viewport()
    expect(page.get_by_role("status")).to_have_text("51–100 of 10,000")
    (link := page.get_by_role("link", name="000095")).focus()
    expect(page.get_by_role("button", name="Rooms", exact=True).last).to_be_in_viewport()
    position = link.bounding_box()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Generated summary")).to_contain_text("dirty")
    assert len(loaded) == 1
    page.go_back()
    expect(link).to_be_focused()
    assert link.bounding_box() == position


def test_an_entity_of_100_000_reviews_loads_only_the_texts_that_it_shows(open_site, repeat_review, build_site):
    page, loaded = open_site(build_site([repeat_review("review_id", 100_000)])), []
    page.on("request", lambda request: request.url.endswith(".js") and loaded.append(request.url))
    page.locator(".key-points tr").filter(has_text=DIRTY).get_by_role("button").click()
    expect(page.get_by_role("status")).to_have_text("1–20 of 100,000")
    expect(page.locator(".review mark")).to_have_count(20)
    assert len(loaded) == 1
