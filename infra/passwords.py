"""Write random passwords for the stack into infra/.env, unless it exists. Only its owner can read it."""

import os
import secrets
from pathlib import Path

DEFAULT_FILE = Path(__file__).with_name(".env")


def read_or_create_passwords(file: Path = DEFAULT_FILE) -> dict[str, str]:
    if not file.exists():
        names = ("POSTGRES_PASSWORD", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
        values = {name: secrets.token_hex(16) for name in names}
        values["PREFECT_API_AUTH_STRING"] = f"admin:{secrets.token_hex(16)}"
        with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:  # noqa: PTH123
            stream.writelines(f"{name}={value}\n" for name, value in values.items())
    return dict(line.split("=", 1) for line in file.read_text().splitlines() if "=" in line and line[0] != "#")


if __name__ == "__main__":
    read_or_create_passwords()
    print(f"The passwords are in {DEFAULT_FILE}.")
