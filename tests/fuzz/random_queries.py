"""Checks seeded random queries against DuckDB, on one backend and on three.

From tests/, with the benchmark's Python:  python -m fuzz.random_queries --count 1000
"""

import argparse
import contextlib
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import duckdb
import pymysql

from fuzz.generator import Generator
from fuzz.tables import COLUMNS, TABLES, make_rows
from harness.cluster import Cluster

ORACLE_TYPES = {"int": "BIGINT", "wide": "HUGEINT", "real": "DOUBLE", "text": "VARCHAR", "date": "DATE",
                "moment": "TIMESTAMP"}
ORACLE_SPELLINGS = {" <=> ": " IS NOT DISTINCT FROM ", " DIV ": " // ", "char_length(": "length(",
                    " LEFT SEMI ": " SEMI ", " LEFT ANTI ": " ANTI "}


def load(oracle: duckdb.DuckDBPyConnection, cursors: list[pymysql.cursors.Cursor], seed: int, path: Path) -> None:
    oracle_columns = ", ".join(f"{c.name} {ORACLE_TYPES.get(c.kind, c.sql_type)}" for c in COLUMNS)
    columns = ", ".join(f"{c.name} {c.sql_type}{'' if c.nullable else ' NOT NULL'}" for c in COLUMNS)
    for table in TABLES:
        oracle.execute(f"CREATE TABLE {table.name} ({oracle_columns})")
        for cursor in cursors:
            cursor.execute(f"CREATE TABLE {table.name} ({columns}) DUPLICATE KEY(id) {table.layout}")
        rows = make_rows(table, seed)
        for part in range(table.loads if rows else 0):
            path.write_text("".join("\t".join("\\N" if cell is None else str(cell) for cell in row) + "\n"
                                    for row in rows[part :: table.loads]))
            oracle.execute(f"COPY {table.name} FROM '{path}' (DELIM '\t', QUOTE '', NULLSTR '\\N', AUTO_DETECT false)")
            for cursor in cursors:
                cursor.execute(f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE {table.name}")


def comparable(rows: list[tuple], ordered: bool) -> list[tuple]:
    """Numbers are equal by exact value, whatever their type."""
    plain = [tuple(Decimal(cell) if isinstance(cell, int | float) else cell for cell in row) for row in rows]
    return plain if ordered else sorted(plain, key=lambda row: [(cell is not None, cell) for cell in row])


def ask_oracle(oracle: duckdb.DuckDBPyConnection, sql: str, ordered: bool) -> list[tuple] | None:
    for ours, theirs in ORACLE_SPELLINGS.items():
        sql = sql.replace(ours, theirs)
    try:
        return comparable(oracle.execute(sql).fetchall(), ordered)
    except duckdb.Error:
        return None


def ask_oracle_plainly(oracle: duckdb.DuckDBPyConnection, sql: str, ordered: bool) -> list[tuple] | None:
    """Too slow for every query, but the oracle's optimiser has bugs too: it can filter below a LIMIT."""
    oracle.execute("PRAGMA disable_optimizer")
    try:
        return ask_oracle(oracle, sql, ordered)
    finally:
        oracle.execute("PRAGMA enable_optimizer")


def find_fault(cursor: pymysql.cursors.Cursor, sql: str, ordered: bool, expected: list[tuple]) -> str | None:
    try:
        cursor.execute(sql)
    except pymysql.MySQLError as error:
        return f"{error}"
    actual = comparable(list(cursor.fetchall()), ordered)
    if actual == expected:
        return None
    first = next((pair for pair in zip(actual, expected, strict=False) if pair[0] != pair[1]), None)
    return f"{len(actual)} rows for {len(expected)}" + (f"; got {first[0]}, expected {first[1]}" if first else "")


def find_faults(cursors: dict[int, pymysql.cursors.Cursor], sql: str, ordered: bool,
                expected: list[tuple]) -> list[str]:
    return [f"{backends} backends: {fault}" for backends, cursor in cursors.items()
            if (fault := find_fault(cursor, sql, ordered, expected))]


def connect(cluster: Cluster) -> pymysql.cursors.Cursor:
    cluster.sql("CREATE DATABASE fuzz PROPERTIES ('replication_num' = '1')")
    cursor = cluster.connect(database="fuzz").cursor()
    cursor.execute("SET sql_mode = 'PIPES_AS_CONCAT'")
    return cursor


def run(options: argparse.Namespace, clusters: list[Cluster], scratch: Path) -> int:
    oracle = duckdb.connect()
    oracle.execute("SET default_null_order = 'nulls_first_on_asc_last_on_desc'; SET threads = 1")
    cursors = {cluster.size: connect(cluster) for cluster in clusters}
    load(oracle, list(cursors.values()), options.seed, scratch / "rows.tsv")
    passed = failed = refused = 0
    number = options.first
    while passed + failed < options.count and failed < options.stop_after:
        sql, ordered = Generator(f"{options.seed} {number}").statement()
        expected = ask_oracle(oracle, sql, ordered)
        refused += expected is None
        if expected is not None:
            faults = find_faults(cursors, sql, ordered, expected)
            if faults and (plain := ask_oracle_plainly(oracle, sql, ordered)) not in (None, expected):
                print(f"query {number}: DuckDB disagrees with itself, so its unoptimised answer counts")
                faults = find_faults(cursors, sql, ordered, plain)
            failed, passed = failed + bool(faults), passed + (not faults)
            if faults:
                print(f"query {number}: {sql}", *faults, sep="\n    ", flush=True)
                for cluster in clusters:
                    cluster.check()
        number += 1
    print(f"random queries: {passed} passed, {failed} failed ({refused} more that DuckDB refused)")
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, default=0, help="the number of the first query")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--stop-after", type=int, default=20, help="failures")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sys.exit(run(options, [stack.enter_context(Cluster(size)) for size in (1, 3)], scratch) > 0)


if __name__ == "__main__":
    main()
