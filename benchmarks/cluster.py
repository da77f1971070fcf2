"""A throwaway PostgreSQL server on loopback, for the soak run and the tests."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

PASSWORD = "pw-of-the-throwaway-cluster"


def binaries() -> Path | None:
    """The folder of `initdb` and `pg_ctl`. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


class Cluster:
    def __init__(self, *, fsync: bool = False) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="schemaplanner-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        self._numbers = count()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={fsync} -c shared_buffers=16MB"

    def __enter__(self) -> Cluster:
        (self.folder / "password").write_text(PASSWORD)
        if self._user:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, self._user)
        self._run("initdb", "-N", "-U", "team", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale")
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def running(self) -> bool:
        return (self.folder / "data" / "postmaster.pid").exists()

    def start(self) -> None:
        if not self.running:
            self._run("pg_ctl", "start", "-w", "-l", "log", "-o", self._options)

    def stop(self) -> None:
        """As in a crash: without a checkpoint or a farewell."""
        if self.running:
            self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def url(self, schema: str = "public") -> str:
        return f"postgresql://team:{PASSWORD}@127.0.0.1:{self.port}/postgres?options=-csearch_path%3D{schema}"

    def fresh_url(self) -> str:
        """An empty schema of its own."""
        import psycopg

        schema = f"catalog_{next(self._numbers)}"
        with psycopg.connect(self.url()) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return self.url(schema)

    def _run(self, program: str, *arguments: str) -> None:
        command = [binaries() / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
