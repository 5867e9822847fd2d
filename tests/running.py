"""Real pricerung processes on loopback, for tests and benchmarks."""

import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import sqlalchemy as sa

COMMAND = Path(sys.executable).with_name("pricerung")


def eventually(check, seconds=120):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.05)
    return result


@contextmanager
def scratch_database(folder, postgres=None):
    """The URL of an empty database: on the PostgreSQL server given, or else a SQLite file."""
    if not postgres:
        yield f"sqlite:///{folder}/pricerung.db"
        return
    server = sa.make_url(postgres).set(drivername="postgresql+psycopg")
    admin = sa.create_engine(server, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    name = f"pricerung_test_{secrets.token_hex(4)}"
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield server.set(database=name).render_as_string(hide_password=False)
    finally:
        with admin.connect() as connection:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


class Process:
    """`pricerung ARGUMENTS` with its own settings, and its output in a file."""

    def __init__(self, folder, arguments, settings):
        self.arguments = list(arguments)
        self.log = Path(folder) / f"{arguments[0]}-{secrets.token_hex(3)}.log"
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("PRICERUNG_")}
        self.env |= {f"PRICERUNG_{name.upper()}": str(value) for name, value in settings.items()}

    def launch(self):
        with self.log.open("w") as log:
            command = [COMMAND, *self.arguments]
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        return self

    def logged(self, pattern):
        def found():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return eventually(found, 240)

    def start(self):
        self.launch().logged("worker started")
        return self

    def command(self, *arguments):
        """Run another pricerung command with the same settings."""
        command = [COMMAND, *arguments]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.stop()


class Service(Process):
    def __init__(self, folder, arguments, settings):
        super().__init__(folder, ["serve", "--port", "0", *arguments], settings)

    def start(self):
        self.url, port = self.launch().logged(r"pricerung is at (http://[\d.]+:(\d+))").groups()
        self.arguments[2] = port  # A restart comes back at the same address.
        self.client = httpx.Client(base_url=self.url, timeout=300, trust_env=False)
        self.client.get("/readyz").raise_for_status()
        return self


def running_service(folder, *, demo=False, worker=True, **settings):
    """A context manager. Keywords are settings: `api_key=` sets PRICERUNG_API_KEY."""
    arguments = ["--demo"] * demo + ["--no-worker"] * (not worker)
    return Service(
        folder, arguments, {"database_url": f"sqlite:///{folder}/pricerung.db"} | settings
    )


def running_worker(folder, **settings):
    return Process(folder, ["worker"], settings)
