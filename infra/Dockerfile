# One image for the Prefect server, the workers and the browser. Build it from the repository's root.
# PyTorch's default wheel carries its own CUDA libraries, so the same image runs on a GPU.
FROM python:3.14-slim

ENV PIP_NO_CACHE_DIR=1 \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false \
    HF_HUB_DISABLE_TELEMETRY=1

WORKDIR /opt/facetsum
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY facetsum facetsum
COPY tasks tasks
COPY flows flows
COPY deployments deployments
RUN pip install --constraint constraints.txt ".[ray]" && rm -rf build
COPY infra/register.sh infra/

RUN useradd --create-home facetsum && install -d -o facetsum /home/facetsum/.cache
USER facetsum
WORKDIR /home/facetsum
CMD ["facetsum", "--help"]
