"""Prefect tasks. Each reads artifacts, calls the library, commits one artifact and returns its id."""

import os

# These must be set before Prefect and PyTorch are imported. Values that the user has set take precedence.
for _name, _value in {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",  # a busy machine takes more than the default, 20
    "RAY_USAGE_STATS_ENABLED": "0",
    # A CPU keeps a compiled kernel for each batch shape. The default, 1,024 in each cache, takes about a gigabyte.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
    "LRU_CACHE_CAPACITY": "128",
}.items():
    os.environ.setdefault(_name, _value)
