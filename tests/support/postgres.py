"""A throwaway PostgreSQL, and a pooler to put in front of it. Both listen on 127.0.0.1 alone.

`python -m tests.support.postgres VARIABLE COMMAND...` runs a command with a database's URL in that variable.
"""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PASSWORD = "pg-s3cret"


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda folder: float(folder.parent.name))
    return shutil.which(name, path=os.pathsep.join([*map(str, reversed(debian)), os.environ["PATH"], "/usr/sbin"]))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class _Server:
    """A process in a folder of its own. Neither program will run as root."""

    STOP = signal.SIGQUIT

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="callward-pg-"))
        self.port = free_port()
        self.process = None
        self._account = {"cwd": self.folder}
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
            self._account |= {"user": "nobody", "extra_groups": []}

    def url(self, database="postgres"):
        return f"postgresql://callward:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, sql, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True, prepare_threshold=None) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def stop(self):
        """Without a checkpoint, as in a crash."""
        if self.process:
            self.process.send_signal(self.STOP)
            self.process.wait()
            self.process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def _launch(self, *command):
        import psycopg

        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, **self._account)
        deadline = time.monotonic() + 90
        while True:
            try:
                return self.execute("SELECT 1")
            except psycopg.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}") from None
                time.sleep(0.05)


class Postgres(_Server):
    def __init__(self):
        super().__init__()
        self._names = itertools.count()
        (self.folder / "password").write_text(PASSWORD)
        options = ["--username=callward", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        command = [find_program("initdb"), "--no-sync", *options, "data"]
        subprocess.run(command, check=True, capture_output=True, **self._account)

    def start(self):
        self._launch(find_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "")

    def new_database(self, options=""):
        """Gives its URL."""
        name = f"journal_{next(self._names)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def new_schema(self):
        """Gives its URL. It is as empty as a new database, and far quicker to make."""
        name = f"journal_{next(self._names)}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"{self.url()}?options=-csearch_path%3D{name}"


class Pooler(_Server):
    """PgBouncer in transaction mode, which wipes each server connection after every transaction."""

    STOP = signal.SIGKILL  # it may not handle SIGQUIT, which a background job inherits as ignored

    def __init__(self, postgres):
        super().__init__()
        (self.folder / "users").write_text(f'"callward" "{PASSWORD}"\n')
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": "users",
            "pool_mode": "transaction",
            "default_pool_size": 3,
            "server_round_robin": 1,
            "server_reset_query_always": 1,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
        (self.folder / "pooler.ini").write_text("\n".join(lines + [f"{k} = {v}" for k, v in settings.items()]) + "\n")

    def start(self):
        self._launch(find_program("pgbouncer"), "pooler.ini")


if __name__ == "__main__":
    with Postgres() as server:
        sys.exit(subprocess.run(sys.argv[2:], env={**os.environ, sys.argv[1]: server.new_database()}).returncode)
