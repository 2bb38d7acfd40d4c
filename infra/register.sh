#!/bin/sh
# Create the bucket of FACETSUM_WORKSPACE, the work pools and the deployments. It is idempotent.
set -eu
cd "$(dirname "$0")/.."

python - <<'PYTHON'
import os

import s3fs

s3, bucket = s3fs.S3FileSystem(), os.environ["FACETSUM_WORKSPACE"].split("/")[2]
if not s3.exists(bucket):
    s3.mkdir(bucket)
PYTHON

for pool in facetsum-cpu facetsum-gpu; do
  prefect --no-prompt work-pool create "$pool" --type process --overwrite
done
prefect --no-prompt deploy --all --prefect-file deployments/prefect.yaml
