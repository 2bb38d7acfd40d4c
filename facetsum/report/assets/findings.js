// The results of facetsum.analysis: rating effects and changes. They are computed ahead of time, from all reviews.
"use strict";

const FINDING_COUNT = 5;
const DIRECTION_LABELS = { new: "New", rising: "↑ Rising", falling: "↓ Falling" };

const formatLoss = (points, digits = 1) => formatSigned(-points, digits);
const formatInterval = (effect) => `${formatLoss(effect.points_lost_high)} to ${formatLoss(effect.points_lost_low)}`;

function describeEffect(effect) {
  const estimate = `${formatLoss(effect.points_lost)} rating points in a review (95% interval ${formatInterval(effect)})`;
  return `Associated with ${estimate}, adjusted for other complaints, over all reviews.`;
}

/** An estimate whose interval includes 0 is faint. */
function renderEffect(effect) {
  if (!effect) return createElement("span.note", { title: "Not estimated: a bare verdict, or too few ratings" }, "–");
  return createElement(
    `span.estimate${effect.points_lost_low * effect.points_lost_high > 0 ? "" : ".uncertain"}`,
    { title: describeEffect(effect) },
    createElement("b", {}, `${formatLoss(effect.points_lost)} ★`),
    createElement("small", {}, formatInterval(effect)),
  );
}

function renderChangeTag({ direction }, kind) {
  const isAdverse = (kind === "praise") === (direction === "falling");
  const className = kind === "fact" ? "" : isAdverse ? "adverse" : "favourable";
  return createElement(`span.tag.${className}`, {}, DIRECTION_LABELS[direction]);
}

function renderPriorityCard(scope, keyPoints, rowCount) {
  const points = keyPoints
    .filter((point) => point.effect?.total_effect > 0 && isVisible(point))
    .sort((a, b) => b.effect.total_effect - a.effect.total_effect)
    .slice(0, rowCount);
  const rows = points.map((point) => {
    const selection = selectTopic(scope, point);
    const { total_effect: total, points_lost_low: low } = point.effect;
    return createElement(
      "li",
      {},
      createElement(
        "div",
        {},
        renderClaim({ text: point.text }, selection),
        " ",
        renderSelectionCount(selection, "reviews"),
      ),
      createElement(
        `span.estimate${low > 0 ? "" : ".uncertain"}`,
        { title: describeEffect(point.effect) },
        createElement("b", {}, `${formatLoss(total, total < 0.01 ? 3 : 2)} ★`),
        renderBar(total / points[0].effect.total_effect, "complaint"),
      ),
    );
  });
  const emptyMessage = Number.isNaN(computeMeanRating(scope.reviews))
    ? "These reviews have no ratings, so no effect can be estimated."
    : describeEmptyList("No complaint goes with lower ratings, or too few reviews are rated.");
  const note = "Points of the mean rating that go with each complaint: an association, not proof of cause.";
  return rows.length
    ? renderCard("findings", "Fix first", note, createElement("ol", {}, rows))
    : renderCard("findings", "Fix first", emptyMessage);
}

async function renderChange(change, showsEntity) {
  const entity = site.entitiesById.get(change.entity_id);
  const point = (await loadPage(entity)).keyPoints.find(({ key }) => key === change.key);
  const selection = selectTopic(createScope(entity, null), point);
  const since = formatDate(change.since);
  const renderPeriod = (label, predicate) => {
    const narrowed = narrowSelection(selection, label, predicate);
    const share = narrowed.reviews.length / selection.scope.reviews.filter(predicate).length;
    return renderSelectionCount(narrowed, `(${formatPercent(share)})`);
  };
  return createElement(
    "li",
    {},
    createElement(
      "div",
      {},
      renderClaim({ text: point.text }, selection),
      renderNote(
        showsEntity && [renderEntityLink(entity), " · "],
        renderPeriod(`before ${since}`, (review) => getDay(review) < change.since),
        " before, ",
        renderPeriod(`since ${since}`, (review) => getDay(review) >= change.since),
        ` since ${since}`,
      ),
    ),
    renderChangeTag(change, point.kind),
  );
}

async function renderChangeCard({ entity, periods }, rowCount) {
  const changes = listChanges(entity).filter(isVisible);
  if (!changes.length) {
    const message = periods
      ? describeEmptyList("No key point has risen or fallen beyond chance.")
      : "This needs reviews of several dates.";
    return renderCard("findings", "What changed", message);
  }
  const rows = await Promise.all(changes.slice(0, rowCount).map((change) => renderChange(change, !entity)));
  return renderCard(
    "findings",
    "What changed",
    "The latest reviews against the earlier ones. Only changes beyond chance are listed.",
    createElement("ol", {}, rows),
    changes.length > rowCount && renderMoreButton("changes", rowCount),
  );
}

async function renderFindingCards({ entity, isFiltered }, keyPoints, rowCount) {
  const scope = createScope(entity, null);
  return createElement(
    "div.pair.finding-cards",
    {},
    renderPriorityCard(scope, keyPoints, rowCount ?? FINDING_COUNT),
    await renderChangeCard(scope, rowCount ?? getRowCount("changes", FINDING_COUNT)),
    isFiltered && renderNote("These two lists are computed from all reviews. The filters do not apply to them."),
  );
}
