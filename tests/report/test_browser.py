import datetime as dt
import re
import shutil
from dataclasses import replace

import polars as pl
import pyarrow as pa
import pytest
from playwright.sync_api import expect

from facetsum import flows
from facetsum.analysis.effects import estimate_effects
from facetsum.aspects.domain import load_domain
from facetsum.key_points.identifiers import replace_ids
from facetsum.report import comparisons
from facetsum.sample import HOTELS
from facetsum.workspace import schemas

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=\"document.title='run'\"><b>&amp;{{ 7*7 }}'\\"
DIRTY, RUDE, FRIENDLY = "The room was dirty.", "The staff were rude.", "The staff were friendly."
BREAKFAST, BED_BUGS = "The breakfast was delicious.", "The room had bed bugs."

# Opens every number of the page, and one column of each chart, pages through each list, and returns what it finds.
READ_ALL_LISTS = """async () => {
  const dialog = document.querySelector("dialog");
  const results = [];
  for (const button of document.querySelectorAll("main :is(button.count, button.column[tabindex='0'])")) {
    const label = button.querySelector(".number")?.textContent ?? /: ([\\d,]+)/.exec(button.title)[1];
    const result = { number: Number(label.replaceAll(",", "")), ids: [], unmarkedCount: 0 };
    button.click();
    result.title = dialog.querySelector("h2").textContent;
    for (let next; next?.ariaDisabled !== "true"; ) {
      next?.click();
      const list = dialog.querySelector(".reviews");
      await new Promise((done) => new MutationObserver(done).observe(list, { childList: true }));
      for (const review of dialog.querySelectorAll(".review")) {
        result.ids.push(review.querySelector(".review-id").textContent + review.querySelector("a")?.textContent);
        result.unmarkedCount += !review.querySelector("mark");
      }
      next = dialog.querySelector(".pager button:last-child");
    }
    dialog.close();
    results.push(result);
  }
  return results;
}"""


def create_reviews(entity, name, count, *sentences, **fields):
    return [{"entity_id": entity, "entity_name": name, "sentences": list(sentences), **fields}] * count


@pytest.fixture(scope="module")
def hotel_shards(create_shards):
    """Alder's rooms become dirty in its latest third of reviews. Two entities are named Birch."""
    alder = [
        {
            "entity_id": "007",
            "entity_name": "Café Alder",
            "sentences": [
                "We came in May 😀.",
                DIRTY if index >= 60 else BREAKFAST,
                RUDE if index % 5 == 0 else FRIENDLY,
            ],
            "date": str(dt.date(2024, 1, 1) + dt.timedelta(4 * index)),
            "rating": 5 - 2 * (index >= 60) - (index % 5 == 0),
            "attributes": {"wing": "east" if index % 2 else "west"},
        }
        for index in range(90)
    ]
    return create_shards(
        alder + create_reviews("007", "Café Alder", 1, BREAKFAST, date="1970-01-01"),
        create_reviews("b1", "Birch", 30, "The room was lovely.", RUDE, rating=3, attributes={"wing": "west"})
        + create_reviews("b2", "Birch", 7, DIRTY)
        + create_reviews("b2", "Birch", 2, BED_BUGS, title="Avoid")
        + create_reviews("d", "Damson", 1, "The room was lovely."),
    )


@pytest.fixture(scope="module")
def hotels_site(hotel_shards, build_site):
    return build_site(hotel_shards)


def find_row(page, text):
    return page.locator(".key-points tr, .comparison tr").filter(has_text=text)


@pytest.mark.parametrize(
    "fragment",
    [
        "entity=b2",
        "entity=007&since=2024-05-01&max=4&column.wing=west",
        "view=overview&min=3&until=2024-10-01",
        "view=entities&column.wing=west",
        "view=severe",
        "view=compare&a=b1&b=007",
    ],
)
def test_each_number_is_the_length_of_its_list(open_site, hotels_site, fragment):
    results = open_site(hotels_site, fragment).evaluate(READ_ALL_LISTS)
    assert len(results) >= 2
    for result in results:
        assert result["number"] == len(result["ids"]) == len(set(result["ids"])), result
        assert result["title"] == "All reviews" or not result["unmarkedCount"], result


def test_an_entity_opens_with_its_summary_and_ranked_key_points(open_site, hotels_site, hotel_shards):
    page, shard = open_site(hotels_site, "entity=007"), hotel_shards[0]
    summary = page.get_by_label("Generated summary").locator(".prose")
    words = summary.evaluate("""node => {
      const copy = node.cloneNode(true);
      copy.querySelectorAll(".count, .tag").forEach((child) => child.remove());
      return copy.textContent;
    }""")
    assert words == shard.summaries["summary"][0].as_py()
    expect(summary.locator(".number")).to_have_text(
        [str(s["support"]) for s in shard.summaries["sentences"][0].as_py()]
    )
    complaints = page.get_by_role("table", name="Complaints")
    expect(complaints.locator(".claim")).to_have_text([DIRTY, RUDE])
    expect(complaints.locator(".number")).to_have_text(["30", "18"])
    losses = estimate_effects(shard.key_points, shard.reviews)["points_lost"]
    expect(complaints.locator(".estimate b")).to_have_text([f"−{loss:.1f} ★" for loss in losses])
    expect(page.get_by_label("Fix first").locator(".claim")).to_have_text([DIRTY, RUDE])
    expect(page.get_by_label("What changed").locator("li").filter(has_text=DIRTY)).to_contain_text("New")
    expect(page.get_by_label("Compared with the others")).to_contain_text("Rank 1 of 2")

    find_row(page, DIRTY).get_by_role("button").click()
    review = page.locator(".review").first
    expect(review.locator("blockquote")).to_have_text(f"We came in May 😀. {DIRTY} {FRIENDLY}")
    expect(review.locator("mark")).to_have_text([DIRTY])
    expect(review.locator("header")).to_contain_text("3 ★22 Dec 2024Wing: east")
    page.get_by_label("Order").select_option("Lowest rating first")
    expect(review.locator(".rating")).to_have_text("2 ★")
    page.get_by_label("By wing").locator("li").filter(has_text="west").get_by_role("button").click()
    expect(page.locator(".review")).to_have_count(15)
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Rooms", exact=True).click()
    expect(complaints.locator(".claim")).to_have_text([RUDE])


def test_a_hidden_aspect_leaves_the_findings_and_is_named_in_the_brief(open_site, hotels_site):
    page = open_site(hotels_site, "entity=007")
    for aspect in ("Rooms", "Service"):
        page.get_by_role("button", name=aspect, exact=True).click()
    expect(page.get_by_label("What changed").locator(".claim")).to_have_text([BREAKFAST])
    for card in (".kind-complaint", "[aria-label='Fix first']"):
        expect(page.locator(card)).to_contain_text("None for the aspects that are switched on.")
    page.get_by_role("link", name="One-page brief").click()
    expect(page.locator(".brief .heading")).to_contain_text("aspects hidden: Rooms, Service")
    page = open_site(hotels_site, "view=compare&a=b1&b=007")
    expect(page.get_by_role("table", name="Aspects").locator("tbody th")).to_have_text(["Rooms", "Service", "Food"])


def test_a_claim_that_shares_its_subject_has_its_count_in_the_paragraph(open_site, hotel_shards, build_site):
    claims = ["The room was clean.", "The bed was soft.", "The room was very large.", "The bed has a view.", "Noise."]
    claims.append("Nice (café).")
    text = "The room was clean and very large. The bed was soft, and has a view. It is loud. One writes “Nice (café)”."
    summary = {"entity_id": "007", "aspects": [], "summary": text, "sentences": [{"text": claim} for claim in claims]}
    page = open_site(
        build_site([replace(hotel_shards[0], summaries=pa.Table.from_pylist([summary], schemas.SUMMARIES))])
    )
    wordings = ["The room was clean", "very large.", "The bed was soft,", "has a view.", "Nice (café)”."]
    expect(page.locator(".prose:not(.sources) .statement")).to_have_text([f"{words}0 quoted" for words in wordings])
    expect(page.locator(".sources .statement")).to_have_text(["Noise.0 quoted"])


def test_an_overview_row_marks_the_reviews_of_each_id_that_it_merges(open_site, create_shards, build_site):
    first, second = create_shards(create_reviews("a", None, 3, DIRTY), create_reviews("b", None, 2, DIRTY))
    second = replace(second, key_points=replace_ids(second.key_points, ["other"]))
    page = open_site(build_site([first, second]))
    expect(find_row(page, DIRTY).locator(".number")).to_have_text("5")
    find_row(page, DIRTY).get_by_role("button").click()
    expect(page.locator(".review mark")).to_have_count(5)


def test_a_text_selection_that_ends_on_the_backdrop_keeps_the_reviews_open(open_site, hotels_site):
    page = open_site(hotels_site)
    find_row(page, RUDE).get_by_role("button").click()
    page.locator(".review mark").first.hover()
    page.mouse.down()
    page.mouse.move(10, 300)
    page.mouse.up()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.mouse.click(10, 300)
    expect(page.get_by_role("dialog")).to_be_hidden()
    find_row(page, RUDE).get_by_role("button").click()
    page.locator(".review a").first.click()
    expect(page.locator("h1:focus")).to_have_text("Café Alder")


def test_a_stray_date_does_not_flatten_a_trend(open_site, hotels_site):
    chart = open_site(hotels_site, "entity=007").get_by_label("Over time").get_by_role("figure", name="Reviews")
    expect(chart.locator(".x-axis")).to_have_text(re.compile("^[^7]*2024.*2024$"))
    expect(chart).to_contain_text("outlying dates are omitted")
    expect(chart.page.locator(".heading")).to_contain_text("1 Jan 2024 to 22 Dec 2024 · 1 review outside those dates")


def test_the_bins_of_a_long_rating_scale_do_not_overlap(open_site, create_shards, build_site):
    reviews = [review for rating in range(11) for review in create_reviews("a", None, 1, DIRTY, rating=rating)]
    chart = open_site(build_site(create_shards(reviews))).get_by_label("Reviews, by rating")
    expect(chart.locator(".label")).to_have_text(["9–10", "7–8", "5–6", "3–4", "1–2", "0"])
    expect(chart.locator(".number")).to_have_text(["2", "2", "2", "2", "2", "1"])


def test_filters_recount_and_follow_links(open_site, hotels_site):
    page = open_site(hotels_site)
    count = find_row(page, RUDE).locator(".number")
    expect(count).to_have_text("48")
    page.get_by_label("Wing").select_option("west")
    expect(count).to_have_text("39")
    page.get_by_label("Most reviewed").get_by_role("link", name="Café Alder").click()
    expect(count).to_have_text("9")
    page.get_by_label("Maximum rating").select_option("2")
    expect(count).to_have_text("3")
    page.get_by_label("From date").fill("2024-10-07")  # the date of review 70
    expect(count).to_have_text("2")
    page.reload()
    expect(count).to_have_text("2")
    page.get_by_label("To date").fill("2024-01-01")
    expect(page.locator("main")).to_contain_text("No review passes the filters.")
    page.get_by_role("button", name="Clear filters").click()
    expect(count).to_have_text("18")


def test_each_page_states_only_the_filters_that_apply(open_site, hotels_site):
    for fragment in ("view=entities", "view=severe", "view=compare&a=b1&b=007", "entity=007"):
        page = open_site(hotels_site, f"{fragment}&since=soon&max=3&column.absent=1&column.wing=")
        expect(page.locator(".heading p.note")).to_have_text(re.compile(r" · filtered: rating at most 3$"))
    page.locator(".brand").click()
    expect(page.locator("main")).to_contain_text("Only the key points that are most common")
    expect(page.locator(".totals .number")).to_have_text("60")


def test_a_rating_bound_includes_a_rating_of_many_digits(open_site, hotel_shards, build_site):
    reviews = hotel_shards[0].reviews
    ratings = pa.array([13 / 3] * len(reviews), pa.float32())
    reviews = reviews.set_column(reviews.schema.get_field_index("rating"), "rating", ratings)
    page = open_site(build_site([replace(hotel_shards[0], reviews=reviews)]))
    for label in ("Minimum rating", "Maximum rating"):
        page.get_by_label(label).select_option(index=1)
    expect(page.locator(".heading")).to_contain_text("at most")
    expect(page.locator(".totals .number")).to_have_text("91")


def test_the_heat_map_sorts_searches_and_distinguishes_equal_names(open_site, hotels_site):
    page = open_site(hotels_site, "view=entities")
    names, rooms = page.locator("tbody th"), page.locator("thead").get_by_role("button", name="Rooms")
    expect(names).to_have_text(["Café Alder", "Birch (b1)", "Birch (b2)", "Damson"])
    expect(page.locator("tbody tr").first.locator(".heat")).to_have_text(["0% of 30", "80% of 90", "100% of 61"])
    rooms.click()
    expect(names).to_have_text(["Birch (b1)", "Café Alder", "Birch (b2)", "Damson"])
    page.keyboard.press("Enter")
    expect(names).to_have_text(["Café Alder", "Birch (b2)", "Birch (b1)", "Damson"])
    page.get_by_role("searchbox").fill("CAFE")
    page.get_by_role("link", name="Café Alder").click()
    expect(page.locator("h1")).to_have_text("Café Alder")
    page.go_back()
    expect(names).to_have_text(["Café Alder"])


def test_two_entities_are_compared(open_site, hotels_site, hotel_shards, build_site, monkeypatch):
    page = open_site(hotels_site, "entity=b1")
    page.get_by_role("link", name="Compare").last.click()
    page.get_by_role("searchbox").fill("alder")
    page.get_by_role("link", name="Café Alder").click()
    expect(find_row(page, RUDE).locator(".number")).to_have_text(["30", "18"])
    expect(find_row(page, RUDE).locator(".leader .number")).to_have_text("30")
    expect(find_row(page, DIRTY).locator(".number")).to_have_text(["0", "30"])

    monkeypatch.setattr(comparisons, "MAX_ENTITY_COUNT", 3)
    page = open_site(build_site(hotel_shards), "view=compare&a=b1&b=007")
    expect(page.locator(".heading")).to_contain_text("not tested")
    expect(find_row(page, RUDE).locator(".number")).to_have_text(["30", "18"])
    expect(find_row(page, DIRTY)).to_contain_text("not a key point here")


def test_severe_complaints_are_listed_across_entities(open_site, hotels_site):
    page = open_site(hotels_site)
    page.get_by_role("link", name="Severe complaints").click()
    page.get_by_label("Kind of complaint").select_option("pests")
    expect(page.locator("article h2 a")).to_have_text(["Birch (b2)"])
    expect(page.locator(".excerpt mark")).to_have_text([BED_BUGS])


def test_an_entity_without_ratings_or_dates_says_so(open_site, hotels_site):
    page = open_site(hotels_site, "entity=b2")
    expect(page.get_by_label("Fix first")).to_contain_text("no ratings")
    expect(page.get_by_label("What changed")).to_contain_text("several dates")


def test_opinion_targets_open_their_reviews(open_site, hotel_shards, build_site):
    opinion = {"entity_id": "007", "review_id": "r60", "position": 1, "is_copy": False, "polarity": "negative"}
    rows = [opinion | {"target": "room", "target_start": 4, "target_end": 8}]
    page = open_site(build_site([replace(hotel_shards[0], opinions=pa.Table.from_pylist(rows, schemas.OPINIONS))]))
    page.get_by_label("Most criticised").get_by_role("button").click()
    expect(page.locator(".review mark")).to_have_text(["room"])


def test_the_brief_prints_on_one_page(open_site, hotels_site):
    page = open_site(hotels_site, "entity=007")
    page.get_by_role("link", name="One-page brief").click()
    expect(page.locator(".brief")).to_contain_text(DIRTY)
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1


def test_the_keyboard_alone_reaches_the_reviews(open_site, hotels_site):
    page = open_site(hotels_site)

    def press_tab_until(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}.")

    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("alder")
    press_tab_until("tbody a")
    page.keyboard.press("Enter")
    expect(page.locator("h1:focus")).to_have_text("Café Alder")
    press_tab_until(".prose .count")
    page.keyboard.press("Enter")
    expect(page.locator(".review mark").first).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.locator(".prose .count").first).to_be_focused()


def test_markup_stays_text_and_every_page_fits_a_phone(open_site, create_shards, build_site):
    text, name = f"The room was dirty {MARKUP}.", MARKUP + "W" * 80
    fields = {"review_id": MARKUP, "title": MARKUP, "attributes": {MARKUP: MARKUP, "__proto__": "__proto__"}}
    rows = create_reviews(f"#{MARKUP}%", name, 1, text, BED_BUGS, **fields) + create_reviews(
        "__proto__", None, 1, DIRTY
    )
    domain = load_domain({MARKUP: ["room"], "constructor": ["x"]})
    page = open_site(build_site(create_shards(rows, domain=domain), domain=domain, title=MARKUP))
    page.set_viewport_size({"width": 360, "height": 700})

    def check_page(heading):
        expect(page.locator("h1")).to_have_text(heading)
        expect(page.locator("body img, body script")).to_have_count(0)
        assert page.title().endswith(MARKUP)
        assert page.locator("html").evaluate("node => node.scrollWidth") <= 360

    expect(page.locator(".chip").first).to_have_text(MARKUP)
    check_page("Overview")
    for tab in ("Entities", "Severe complaints"):
        page.get_by_role("navigation").get_by_role("link", name=tab).click()
        check_page(tab)
    page.locator("article a").first.click()
    page.get_by_label("Filters").wait_for(state="hidden")
    page.locator("summary").click()
    check_page(name)
    page.locator(".key-points .count").first.click()
    expect(page.locator(".review blockquote")).to_have_text(f"{text} {BED_BUGS}")
    assert page.get_by_role("dialog").evaluate("node => node.scrollWidth") <= 360
    check_page(name)
    page.keyboard.press("Escape")
    page.get_by_role("link", name="One-page brief").click()
    page.wait_for_selector(".brief")
    check_page(name)
    page.go_back()
    page.locator(".heading").get_by_role("link", name="Compare").click()
    page.get_by_role("link", name="__proto__").click()
    page.wait_for_selector(".comparison")
    check_page("Compare")


def test_the_entry_page_keeps_its_fragment_and_shows_only_the_current_build(browser, tiny_pipeline, tmp_path):
    workspace = shutil.copytree(tiny_pipeline.workspace.root, tmp_path / "workspace")
    url, page = f"{(workspace / 'report/index.html').as_uri()}#entity=Harbour+Lantern+Inn", browser.new_page()
    page.goto(url)
    expect(page.locator("h1")).to_have_text("Harbour Lantern Inn")
    expect(page.locator(".totals")).to_contain_text("40 reviews")
    expect(page.locator(".masthead")).to_contain_text(re.compile(r"Built \d{4}-\d\d-\d\d \d\d:\d\d UTC"))
    assert page.url == url
    top = next(row for row in tiny_pipeline.key_points(entities=["Harbour Lantern Inn"]) if row["kind"] == "praise")
    first_row = page.get_by_role("table", name="Praise").locator("tbody tr").first
    expect(first_row.locator(".claim, .number")).to_have_text([top["text"], str(top["support"])])

    sample = pl.read_csv(HOTELS, infer_schema=False)
    after = flows.refresh(workspace, sample.group_by("entity_id", maintain_order=True).head(39))
    page.reload()
    expect(page.locator(".totals")).to_contain_text("39 reviews")
    assert {f"report/{path.name}" for path in (workspace / "report").iterdir()} == {
        "report/index.html",
        after.state.report,
    }


def test_one_entity_opens_on_its_own_page(open_site, create_shards, build_site):
    page = open_site(build_site(create_shards(create_reviews("a", "Alder", 1, "Hello."))))
    expect(page.locator("h1")).to_have_text("Alder")
    expect(page.get_by_text("Not mentioned in any review.")).to_have_count(3)
    expect(page.locator("footer")).to_contain_text("generated")


def test_a_missing_data_file_is_named(open_site, hotels_site, tmp_path):
    page = open_site(site := shutil.copytree(hotels_site, tmp_path / "site"), "view=entities")
    shutil.rmtree(site / "data")
    page.get_by_role("link", name="Damson").click()
    expect(page.get_by_role("alert")).to_contain_text("Cannot read data/")
