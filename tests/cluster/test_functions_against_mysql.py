"""Scalar functions give what a real MySQL server gives, on constants and on stored columns."""

import itertools
import math
import re
from decimal import Decimal

import pymysql
import pytest

from function_cases import CALLS, DIFFERENCES
from harness.cluster import TOOLS
from harness.mysql import mysql_server

pytestmark = pytest.mark.skipif(not (TOOLS / "mysql").exists(), reason="needs conda-forge's MySQL")

NUMBER = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?")
CLOCK = re.compile(r".*\d:\d\d:\d\d\.\d+")
CALLS_PER_QUERY = 200
AS_SENT = {"conv": {}, "use_unicode": False}


@pytest.fixture(scope="module")
def mysql():
    """It compares text bytewise, as Bulkhead does."""
    small = ["--innodb-buffer-pool-size=16M", "--innodb-redo-log-capacity=8M", "--performance-schema=OFF"]
    settings = "SET NAMES utf8mb4 COLLATE utf8mb4_0900_bin, time_zone = '+00:00'"
    with mysql_server(*small) as server, server.connect(**AS_SENT, init_command=settings) as connection:
        yield connection


@pytest.fixture
def bulkhead(cluster, database):
    with cluster.connect(database=database, **AS_SENT) as connection:
        yield connection


def rows_of(connection, sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return [[cell if cell is None else cell.decode(errors="replace") for cell in row] for row in cursor.fetchall()]


def answers(connection, expressions):
    """An error is an answer too."""
    try:
        return rows_of(connection, "SELECT " + ", ".join(expressions))[0]
    except pymysql.MySQLError as error:
        if error.args[0] >= 2000 and not connection.open:
            raise
        if len(expressions) == 1:
            return [f"error {error.args[0]}"]
        middle = len(expressions) // 2
        return answers(connection, expressions[:middle]) + answers(connection, expressions[middle:])


def agree(ours, theirs):
    """But for zeros that end a fraction, and the last digit of a double."""
    if ours == theirs or ours is None or theirs is None:
        return ours == theirs
    if NUMBER.fullmatch(ours) and NUMBER.fullmatch(theirs):
        inexact = "." in ours and len(ours) < 25
        return Decimal(ours) == Decimal(theirs) or (inexact and math.isclose(float(ours), float(theirs), rel_tol=1e-15))
    return len({text.rstrip("0").rstrip(".") if CLOCK.fullmatch(text) else text for text in (ours, theirs)}) == 1


def test_calls_on_constants(mysql, bulkhead):
    expressions = [case.template.format(*chosen) for case in CALLS for chosen in itertools.product(*case.arguments)]
    wrong = []
    for start in range(0, len(expressions), CALLS_PER_QUERY):
        part = expressions[start : start + CALLS_PER_QUERY]
        for expression, ours, theirs in zip(part, answers(bulkhead, part), answers(mysql, part), strict=True):
            if not agree(ours, theirs):
                wrong.append(f"{expression} = {ours!r}, not {theirs!r}")
    assert not wrong, f"{len(wrong)} of {len(expressions)} differ:\n" + "\n".join(wrong)


@pytest.mark.parametrize("cluster", [1], indirect=True)
def test_calls_on_columns(mysql, bulkhead):
    """Many rows at once, with NULLs among them and arguments that change from row to row."""
    table = "CREATE TABLE t (id INT, s VARCHAR(40), n INT, x DECIMAL(12, 3), r DOUBLE, d DATE, ts DATETIME(3))"
    rows_of(bulkhead, table)
    rows_of(bulkhead, """INSERT INTO t SELECT number,
        if(number % 11 = 0, NULL, concat(repeat('né ', number % 7), number % 500)),
        nullif(number % 19 - 9, 4), (number * 7919 % 200001 - 100000) / 1000, number / 7 - 300.01,
        if(number % 13 = 0, NULL, DATE '1965-01-01' + INTERVAL number * 5 DAY),
        TIMESTAMP '1960-01-01 00:00:00' + INTERVAL number * 499979123000 MICROSECOND FROM numbers("number" = "5000")""")
    rows_of(mysql, "CREATE DATABASE compared COLLATE utf8mb4_0900_bin")
    rows_of(mysql, "USE compared")
    rows_of(mysql, table)
    stored = rows_of(bulkhead, "SELECT * FROM t")
    values = (", ".join("NULL" if cell is None else f"'{cell}'" for cell in row) for row in stored)
    rows_of(mysql, "INSERT INTO t VALUES (" + "), (".join(values) + ")")

    expressions = ["char_length(s)", "left(s, 1)", "substring(id, 2, 2)", "round(x)", "quarter(ts)",
                   "substring(s, n, 3)", "upper(s)", "concat(s, '-', n)", "lpad(s, n * 3, 'ab')",
                   "replace(s, 'é', n)", "regexp_replace(s, '[0-4]+$', '')", "s REGEXP concat(abs(n), '$')",
                   "sha2(s, 256)", "round(x, 1)", "round(x, n)", "floor(x)", "abs(x)", "ceil(r)", "truncate(r, 1)",
                   "sqrt(r)", "greatest(n, x)", "year(d)",
                   "week(d, id % 8)", "day(ts)", "minute(ts)", "microsecond(ts)",
                   "d + INTERVAL n MONTH", "ts - INTERVAL n HOUR", "datediff(ts, d)", "timestampdiff(MONTH, d, ts)",
                   "date_format(ts, '%a %D %b %Y %r')", "unix_timestamp(ts)", "last_day(d)"]
    query = f"SELECT {', '.join(expressions)} FROM t ORDER BY id"
    for row, (ours, theirs) in enumerate(zip(rows_of(bulkhead, query), rows_of(mysql, query), strict=True)):
        for expression, our_cell, their_cell in zip(expressions, ours, theirs, strict=True):
            assert agree(our_cell, their_cell), f"{expression} in row {row}"


def test_deliberate_differences(mysql, bulkhead):
    for call, theirs, ours, reason in DIFFERENCES:
        assert (answers(mysql, [call]), answers(bulkhead, [call])) == ([theirs], [ours]), f"{call}: {reason}"
