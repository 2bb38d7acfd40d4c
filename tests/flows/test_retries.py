import pytest
from botocore.exceptions import ClientError, EndpointConnectionError
from s3fs.errors import translate_boto_error

from facetsum.errors import InputError
from facetsum.tasks.base import stage_task


def create_s3_error(code, status):
    response = {"Error": {"Code": code, "Message": code}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return translate_boto_error(ClientError(response, "GetObject"))


@pytest.mark.parametrize(
    ("error", "expected_attempts"),
    [
        (create_s3_error("SlowDown", 503), 3),
        (EndpointConnectionError(endpoint_url="http://127.0.0.1:9"), 3),
        (create_s3_error("AccessDenied", 403), 1),
        (InputError("The file is empty."), 1),
    ],
)
def test_a_task_is_retried_only_after_a_transient_storage_error(prefect_server, error, expected_attempts):
    attempts = []

    @stage_task
    def read_shard():
        attempts.append(error)
        raise error

    with pytest.raises(type(error)):
        read_shard.with_options(retry_delay_seconds=[0, 0])()
    assert len(attempts) == expected_attempts
