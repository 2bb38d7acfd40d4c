"""What a run reports about the user's language model. It has no text, because logs go to Prefect."""

import logging
from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel

from facetsum.config.endpoint import URL_VARIABLE

NO_ENDPOINT = "no endpoint"

log = logging.getLogger("facetsum")


class Usage(BaseModel):
    """Every field but `request_count` counts key points."""

    accepted_count: int = 0
    rejected_count: int = 0  # by the checks
    failure_counts: dict[str, int] = {}  # those with no answer, by cause
    cached_count: int = 0
    request_count: int = 0  # with retries


def log_usage(usages: Iterable[Usage]) -> None:
    """Log the sum of `usages`."""
    totals: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    for usage in usages:
        totals.update(usage.model_dump(exclude={"failure_counts"}))
        failures.update(usage.failure_counts)
    total = Usage.model_validate(totals)
    if key_point_count := total.accepted_count + total.rejected_count + failures.total():
        log.info(
            "%s",
            f"The language model wrote {total.accepted_count:,} of {key_point_count:,} key points. "
            f"Rejected by the checks: {total.rejected_count:,}. Requests: {total.request_count:,}. "
            f"Cached answers: {total.cached_count:,}.",
        )
    if failures:
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in failures.most_common())
        advice = f"Set {URL_VARIABLE} to use it." if NO_ENDPOINT in failures else "The next run requests them again."
        log.warning("Key points with no answer from the language model use the fallback (%s). %s", causes, advice)
