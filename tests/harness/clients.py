"""What tests do as clients: run statements, expect refusals, and keep working while something else happens."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness.cluster import Cluster


def ask(connection: pymysql.Connection, *statements: str) -> list:
    """Returns the last one's rows."""
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall())


def refused(words: str) -> contextlib.AbstractContextManager:
    return pytest.raises(pymysql.MySQLError, match=words)


def refusal(cluster: Cluster, *statements: str, user: str = "root") -> str:
    """The message of the error that the statements meet."""
    with pytest.raises(pymysql.MySQLError) as caught:
        cluster.sql(*statements, user=user)
    return caught.value.args[1]


@contextlib.contextmanager
def alongside(stop: threading.Event, works: Sequence[Callable[[], object]]) -> Iterator[None]:
    """Runs each on a thread, sets `stop` when the block ends, and raises what any of them has raised."""
    with ThreadPoolExecutor(len(works)) as pool:
        futures = [pool.submit(work) for work in works]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()
