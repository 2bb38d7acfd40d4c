"""Tell the storage errors that a retry may fix from those that it cannot."""

from botocore import exceptions

_TRANSIENT_S3_CODES = ("RequestTimeout", "SlowDown")


def is_transient_error(error: BaseException) -> bool:
    """Whether `error`, or an exception that caused it, is a lost connection, a timeout or a server error of S3."""
    if isinstance(error, exceptions.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return status >= 500 or status == 429 or error.response.get("Error", {}).get("Code") in _TRANSIENT_S3_CODES
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError | ConnectionResetError | TimeoutError):
        return True
    if type(error).__module__.startswith("aiohttp"):  # a response body that was cut off
        return True
    return error.__cause__ is not None and is_transient_error(error.__cause__)
