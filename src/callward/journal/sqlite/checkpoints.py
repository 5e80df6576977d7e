"""
Checkpoints, which copy SQLite's write-ahead log into the database.

Before SQLite 3.51.3, one that races another connection's commit can take new commits for copied ones, and lose them.
For that, the log must be rewound while the checkpoint runs, and the checkpoint must then go on to copy. So automatic
checkpoints are off, and ours run while a second connection, the sentry, holds a lock that rules out one or the other.
"""

import sqlite3


def copy_log(connection: sqlite3.Connection, sentry: sqlite3.Connection) -> bool:
    """Only a writer rewinds the log, so the sentry keeps writers out. False if another connection was in the way."""
    return _checkpoint(connection, "PASSIVE", sentry, "BEGIN IMMEDIATE")


def empty_log(connection: sqlite3.Connection, sentry: sqlite3.Connection) -> bool:
    """
    This mode needs the write lock for itself, and goes on without it if it must. So the sentry reads instead: either
    from the log, which then cannot be rewound, or from the database alone, which then cannot be copied into.
    """
    copy_log(connection, sentry)
    return _checkpoint(connection, "TRUNCATE", sentry, "BEGIN; PRAGMA schema_version")


def is_busy(error: sqlite3.OperationalError) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


def _checkpoint(connection: sqlite3.Connection, mode: str, sentry: sqlite3.Connection, lock: str) -> bool:
    try:
        sentry.executescript(lock)
        ((busy, _, _),) = connection.execute(f"PRAGMA wal_checkpoint({mode})")
    except sqlite3.OperationalError as error:
        if not is_busy(error):
            raise
        return False
    finally:
        sentry.rollback()
    return not busy
