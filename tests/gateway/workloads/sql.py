"""The reference SQLite server: a jobs table. The server gives no hints, so even its queries count as writes."""

import sqlite3
from contextlib import closing, contextmanager

from tests.gateway.workloads.running import MCP1_PROGRAMS, Workload, installed

JOBS = "CREATE TABLE jobs (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, tries INT DEFAULT 0 CHECK (tries < 5))"


@contextmanager
def workload(folder):
    def state():
        with closing(sqlite3.connect(folder / "jobs.db")) as database:
            return list(database.iterdump())

    yield Workload([installed(MCP1_PROGRAMS / "mcp-server-sqlite"), "--db-path", str(folder / "jobs.db")], work, state)


def work(call):
    def write(query):
        call("write_query", query=query)

    def read(query):
        call("read_query", query=query)

    call("list_tables")
    call("list_tables", random_string="x")
    read("SELECT * FROM jobs")
    for _ in range(2):
        call("create_table", query=JOBS)
    for name in ("'timed out'", "'timed out'", "NULL", "'connection reset'", "'500'", "'unclosed", '"a" "b"'):
        write(f"INSERT INTO jobs (name) VALUES ({name})")
    for _ in range(4):
        write("UPDATE jobs SET timeout = 30")
    read("SELECT timeout FROM jobs")
    for _ in range(2):
        write("ALTER TABLE jobs ADD COLUMN timeout INT")
    write("UPDATE jobs SET timeout = 30")
    for _ in range(7):
        write("UPDATE jobs SET tries = tries + 1 WHERE id = 1")
        read("SELECT tries FROM jobs WHERE id = 1")
    for _ in range(10):
        read("SELECT count(*) FROM jobs WHERE name = 'finished'")
    write("SELECT 1")
    read("DELETE FROM jobs")
    write("DELETE FROM jobs WHERE id = 2; DELETE FROM jobs WHERE id = 3")
    for _ in range(2):
        write("DELETE FROM jobs WHERE id = 2")
        write("INSERT INTO jobs (id, name) VALUES (2, 'again')")
    call("write_query", sql="DELETE FROM jobs")
    call("describe_table", table_name="job")
    call("describe_table", table_name="jobs")
    call("append_insight", insight="Most jobs timed out after a 504 Gateway Timeout")
