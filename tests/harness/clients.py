"""What tests do as clients: run statements, and expect refusals."""

import contextlib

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
