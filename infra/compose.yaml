# python infra/passwords.py && docker compose -f infra/compose.yaml up --build
name: facetsum

x-image: &image
  image: facetsum:local
  pull_policy: never
  init: true
  restart: unless-stopped

x-client: &client
  <<: *image
  environment:
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?Run infra/passwords.py first}
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?Run infra/passwords.py first}
    AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?Run infra/passwords.py first}
    AWS_EC2_METADATA_DISABLED: "true"
    FACETSUM_WORKSPACE: s3://facetsum/workspace
    # Optional: see docs/language-model.md.
    FACETSUM_LLM_URL: ${FACETSUM_LLM_URL:-}
    FACETSUM_LLM_API_KEY: ${FACETSUM_LLM_API_KEY:-}
    FACETSUM_LLM_CONCURRENCY: ${FACETSUM_LLM_CONCURRENCY:-}
    FACETSUM_LLM_TIMEOUT: ${FACETSUM_LLM_TIMEOUT:-}
    FACETSUM_LLM_OPTIONS: ${FACETSUM_LLM_OPTIONS:-}
  depends_on:
    register: {condition: service_completed_successfully}

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Run infra/passwords.py first}
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 port, which requires the keys, is reachable from outside the container.
    command: >-
      server -dir=/data -ip=127.0.0.1 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -s3.iam=false
      -volume.max=0 -master.volumeSizeLimitMB=1024
    environment:
      AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?Run infra/passwords.py first}
      AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?Run infra/passwords.py first}
    ports: [127.0.0.1:8333:8333]
    volumes: [s3:/data]
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=/dev/null, http://127.0.0.1:8333/healthz]
      interval: 2s
      retries: 60

  prefect:
    <<: *image
    pull_policy: build
    build: {context: .., dockerfile: infra/Dockerfile}
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_API_AUTH_STRING:?Run infra/passwords.py first}
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD}@postgres/prefect
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/facetsum/ui
    ports: [127.0.0.1:4200:4200]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 3s
      retries: 60

  register:
    <<: *client
    restart: "no"
    command: sh /opt/facetsum/infra/register.sh
    depends_on:
      prefect: {condition: service_healthy}
      s3: {condition: service_healthy}

  browser:
    <<: *client
    command: facetsum browse --host 0.0.0.0
    ports: [127.0.0.1:4300:4300]

  cpu-worker:
    <<: *client
    command: prefect worker start --pool facetsum-cpu --limit 2
    volumes: [cache:/home/facetsum/.cache]

  # It trains on the CPU unless compose.gpu.yaml gives it the GPUs.
  gpu-worker:
    <<: *client
    command: prefect worker start --pool facetsum-gpu --limit 1
    volumes: [cache:/home/facetsum/.cache]

volumes:
  postgres:
  s3:
  cache:
