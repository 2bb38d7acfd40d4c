"""The deployments of prefect.yaml, served from one process, and the browser that their artifacts link to."""

import facetsum.tasks  # noqa: F401  (turns Prefect's telemetry off before Prefect is imported)
