"""The stack of compose.yaml as plain processes on loopback, until Ctrl-C. micromamba installs PostgreSQL and SeaweedFS.

python infra/native.py [--state DIR] [--port-offset N]
"""

import argparse
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from passwords import read_or_create_passwords

INFRA_DIRECTORY = Path(__file__).resolve().parent
PROGRAM_DIRECTORY = INFRA_DIRECTORY / ".programs"
PACKAGES = ["postgresql=18", "seaweedfs=4.18"]
PORTS = {"prefect": 4200, "browser": 4300, "postgres": 5433, "s3": 8333, "master": 9333, "volume": 9334, "filer": 9335}
STARTUP_TIMEOUT_SECONDS = 180
# PostgreSQL refuses to run as root.
POSTGRES_USER_OPTIONS: dict[str, Any] = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}


def install_programs() -> None:
    if all((PROGRAM_DIRECTORY / "bin" / name).exists() for name in ("postgres", "weed")):
        return
    if not shutil.which("micromamba"):
        sys.exit("Install micromamba, which fetches PostgreSQL and SeaweedFS, and run this again.")
    subprocess.run(["micromamba", "create", "-qy", "-p", PROGRAM_DIRECTORY, "-c", "conda-forge", *PACKAGES], check=True)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Stack(ExitStack):
    """On exit, the processes are stopped in reverse order."""

    def __init__(self, state_directory: Path, port_offset: int) -> None:
        super().__init__()
        self.state_directory = state_directory
        self.ports = {name: port + port_offset for name, port in PORTS.items()}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        (state_directory / "logs").mkdir(parents=True, exist_ok=True)
        self.secrets = read_or_create_passwords(state_directory / "passwords.env")
        self.client_environment = {
            name: value for name, value in self.secrets.items() if name != "POSTGRES_PASSWORD"
        } | {
            "PREFECT_API_URL": f"{self.get_url('prefect')}/api",
            "AWS_ENDPOINT_URL": self.get_url("s3"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "FACETSUM_WORKSPACE": "s3://facetsum/workspace",
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "PREFECT_"))}
        self.base_environment = inherited | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PREFECT_HOME": str(state_directory / "prefect"),
            "DO_NOT_TRACK": "1",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
            "PREFECT_WORKER_QUERY_SECONDS": "3",
        }

    def get_url(self, name: str) -> str:
        return f"http://127.0.0.1:{self.ports[name]}"

    def start_process(self, name: str, command: list[Any], environment: dict[str, str], **options: Any) -> None:
        with (self.state_directory / "logs" / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                list(map(str, command)),
                env=self.base_environment | environment,
                cwd=self.state_directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self.callback(self._stop_process, name)

    def wait_for_exit(self, name: str) -> None:
        if self.processes[name].wait():
            self.check_processes()
        del self.processes[name]

    def wait_for_port(self, name: str) -> None:
        deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
        while not is_listening(self.ports[name]):
            self.check_processes()
            if time.monotonic() > deadline:
                sys.exit(f"{name} did not start. See {self.state_directory / 'logs' / name}.log.")
            time.sleep(0.1)

    def check_processes(self) -> None:
        for name, process in self.processes.items():
            if process.poll() is not None:
                sys.exit(f"{name} stopped. See {self.state_directory / 'logs' / name}.log.")

    def start_postgres(self) -> None:
        directory = self.state_directory / "postgres"
        if not (directory / "data").exists():
            directory.mkdir(mode=0o700, exist_ok=True)
            (directory / "password").write_text(self.secrets["POSTGRES_PASSWORD"])
            if POSTGRES_USER_OPTIONS:
                shutil.chown(directory, POSTGRES_USER_OPTIONS["user"])
            options = ["--username=prefect", "--auth=scram-sha-256", f"--pwfile={directory / 'password'}"]
            self.start_process(
                "initdb",
                [PROGRAM_DIRECTORY / "bin/initdb", *options, "-E", "UTF8", directory / "data"],
                {},
                **POSTGRES_USER_OPTIONS,
            )
            self.wait_for_exit("initdb")
            (directory / "password").unlink()
        options = ["-h", "127.0.0.1", "-p", str(self.ports["postgres"]), "-k", ""]
        self.start_process(
            "postgres",
            [PROGRAM_DIRECTORY / "bin/postgres", "-D", directory / "data", *options],
            {},
            **POSTGRES_USER_OPTIONS,
        )
        self.wait_for_port("postgres")

    def start_s3(self) -> None:
        (self.state_directory / "s3").mkdir(mode=0o700, exist_ok=True)
        options = [f"-{part}.port={self.ports[part]}" for part in ("master", "volume", "filer", "s3")]
        options += ["-s3", "-s3.port.iceberg=0", "-s3.iam=false", "-volume.max=0", "-master.volumeSizeLimitMB=1024"]
        # Without signing keys, the ports behind the S3 one would serve every object without authentication.
        keys = ("SIGNING_KEY", "SIGNING_READ_KEY", "FILER_SIGNING_KEY", "FILER_SIGNING_READ_KEY")
        signing_environment = {f"WEED_JWT_{name}": secrets.token_hex(16) for name in keys}
        command = [
            PROGRAM_DIRECTORY / "bin/weed",
            "server",
            "-dir=s3",
            "-ip=127.0.0.1",
            "-volume.preStopSeconds=0",
            *options,
        ]
        self.start_process("s3", command, self.client_environment | signing_environment)

    def start_prefect(self) -> None:
        database = f"prefect:{self.secrets['POSTGRES_PASSWORD']}@127.0.0.1:{self.ports['postgres']}/postgres"
        server_environment = {
            "PREFECT_SERVER_API_AUTH_STRING": self.secrets["PREFECT_API_AUTH_STRING"],
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"postgresql+asyncpg://{database}",
            "PREFECT_SERVER_UI_API_URL": "/api",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.state_directory / "ui"),
            "PREFECT_API_URL": self.client_environment["PREFECT_API_URL"],
        }
        self.start_process(
            "prefect", ["prefect", "server", "start", "--port", self.ports["prefect"]], server_environment
        )

    def start_all(self) -> None:
        if used_ports := [port for port in self.ports.values() if is_listening(port)]:
            sys.exit(f"Port {used_ports[0]} is in use. Pass --port-offset to move all the ports.")
        self.start_s3()
        self.start_postgres()
        self.start_prefect()
        self.wait_for_port("s3")
        self.wait_for_port("prefect")
        self.start_process("register", ["sh", INFRA_DIRECTORY / "register.sh"], self.client_environment)
        self.wait_for_exit("register")
        self.start_process(
            "browser", ["facetsum", "browse", "--browser-port", self.ports["browser"]], self.client_environment
        )
        for pool, limit in (("cpu", 2), ("gpu", 1)):
            worker = ["prefect", "worker", "start", "--pool", f"facetsum-{pool}", "--limit", limit]
            self.start_process(f"{pool}-worker", worker, self.client_environment)
        self.wait_for_port("browser")
        (client_file := self.state_directory / "client.env").touch(0o600)
        client_file.write_text("".join(f"export {name}={value}\n" for name, value in self.client_environment.items()))
        print(f"Prefect: {self.get_url('prefect')}\nArtifacts: {self.get_url('browser')}\nS3: {self.get_url('s3')}")
        print(f"The passwords are in {client_file}. Source it to use the stack from a shell. Ctrl-C stops.", flush=True)

    def _stop_process(self, name: str) -> None:
        """Each process is the leader of a process group, which contains the flow runs that it started."""
        if process := self.processes.pop(name, None):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGINT)
                process.wait(15)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--state", type=Path, default=INFRA_DIRECTORY / ".state", help="the database, the objects and the logs"
    )
    parser.add_argument("--port-offset", type=int, default=0, help="added to every port")
    arguments = parser.parse_args()
    install_programs()
    stop_signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for stop_signal in stop_signals:
        signal.signal(stop_signal, signal.default_int_handler)
    with Stack(arguments.state.resolve(), arguments.port_offset) as stack, suppress(KeyboardInterrupt):
        try:
            stack.start_all()
            while True:
                stack.check_processes()
                time.sleep(1)
        finally:
            for stop_signal in stop_signals:  # a second Ctrl-C would leave the rest running
                signal.signal(stop_signal, signal.SIG_IGN)


if __name__ == "__main__":
    main()
