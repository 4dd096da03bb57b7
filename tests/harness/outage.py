"""What clients of the followers see when the leading frontend is killed."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pymysql
from pymysql.cursors import Cursor

from harness.cluster import wait_for
from harness.ensemble import Ensemble, Frontend
from harness.threads import alongside


class Outage(NamedTuple):
    commits: int
    seconds_without_writes: float
    slowest_read: float


@contextlib.contextmanager
def repeating(frontends: list[Frontend], step: Callable[[Cursor], None]) -> Iterator[None]:
    """Calls `step` with a cursor on each, over and over. Its failure is raised on leaving."""
    stop = threading.Event()

    def repeat(frontend: Frontend) -> None:
        with frontend.connect() as connection:
            while not stop.wait(0.01):
                step(connection.cursor())

    with alongside(stop, [partial(repeat, frontend) for frontend in frontends]):
        yield


def kill_leader_under_load(cluster: Ensemble, table: str) -> Outage:
    """Makes the table, and restarts the leader afterwards. Raises if a read fails or is stale."""
    leader, followers = cluster.leader(), cluster.followers()
    leader.sql(f"CREATE TABLE {table} (k INT)")
    commits: list[tuple[float, float]] = []
    reads: list[float] = []

    def write(cursor: Cursor) -> None:
        sent = time.monotonic()
        with contextlib.suppress(pymysql.MySQLError):
            cursor.execute(f"INSERT INTO {table} VALUES (1)")
            commits.append((sent, time.monotonic()))

    def read(cursor: Cursor) -> None:
        acknowledged, sent = len(commits), time.monotonic()
        cursor.execute(f"SELECT COUNT(*) FROM {table}")
        reads.append(time.monotonic() - sent)
        assert cursor.fetchone()[0] >= acknowledged

    with repeating(followers, read), repeating(followers, write):
        wait_for("commits", lambda: len(commits) > 20)
        struck = time.monotonic()
        leader.kill()
        dead = time.monotonic()
        wait_for("commits", lambda: sum(sent > dead for sent, _ in commits) > 10)
    leader.start()
    cluster.wait_until_ready()
    return Outage(len(commits), min(done for sent, done in commits if sent > dead) - struck, max(reads))
