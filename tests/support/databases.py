"""Real databases for the state checks: SQLite, and a PostgreSQL that the tests start themselves."""

import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.servers import free_ports

PASSWORD = "p@ss/w0rd%x"


@contextmanager
def postgres_server():
    """Gives the port. Its user `tests` needs PASSWORD."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed")
    # PostgreSQL refuses to run as root, and nobody else may enter pytest's own folders.
    user = "nobody" if os.geteuid() == 0 else None
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        run(
            "initdb",
            "-U",
            "tests",
            "--pwfile=password",
            "--auth=md5",
            "--no-sync",
            "-E",
            "UTF8",
            "--locale=C",
        )
        options = f"-p {port} -h 127.0.0.1 -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "-o", options, "-l", "log", "start")
        try:
            yield port
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Sqlite:
    url, serial = "sqlite:///app.db", "INTEGER PRIMARY KEY AUTOINCREMENT"
    reset = "cp seed.db app.db"

    def run(self, script):
        with closing(sqlite3.connect("app.db")) as connection:
            connection.executescript(script)

    def rows(self, query):
        with closing(sqlite3.connect("app.db")) as connection:
            return connection.execute(query).fetchall()

    def seed(self, script):
        Path("app.db").unlink(missing_ok=True)
        self.run(script)
        shutil.copy("app.db", "seed.db")


class Postgres:
    serial = "SERIAL PRIMARY KEY"

    def __init__(self, port):
        self.url = f"postgresql://tests:${{PGPASSWORD}}@127.0.0.1:{port}/postgres"
        self._address = f"host=127.0.0.1 port={port} user=tests dbname=postgres"
        self.reset = f"psql -qX {shlex.quote(self._address)} -v ON_ERROR_STOP=1 -f seed.sql"

    def run(self, script):
        with self._connect() as connection:
            connection.execute(script)

    def rows(self, query):
        with self._connect() as connection:
            return connection.execute(query).fetchall()

    def seed(self, script):
        script = f"DROP SCHEMA IF EXISTS public, audit CASCADE; CREATE SCHEMA public; {script}"
        Path("seed.sql").write_text(script)
        self.run(script)

    def _connect(self):
        import psycopg

        return psycopg.connect(self._address)


def state_table(headers=None, **settings):
    def lines(table):
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items() if value is not None)

    return f"[state]\n{lines(settings)}[state.headers]\n{lines(headers or {})}"
