"""Runs sqllogictest files (plain or .xz) against Bulkhead, taking the records that apply to MySQL.

From tests/:  python3 -m harness.slt [--backends N] FILE...      tests/README.md describes the format.
"""

import argparse
import hashlib
import lzma
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pymysql

from harness.cluster import Cluster


@dataclass
class Record:
    line: int
    header: list[str]
    sql: str
    expected: list[str]


def records(path: Path, engines: set[str]) -> Iterator[Record]:
    text = (lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()).decode()
    next_line = 1
    for block in text.replace("\r", "").split("\n\n"):
        first_line, next_line = next_line, next_line + block.count("\n") + 2
        lines = [line for line in block.split("\n") if line and not line.startswith("#")]
        applies = True
        while lines and lines[0].startswith(("skipif", "onlyif")):
            condition, engine = lines.pop(0).split()[:2]
            applies &= (engine in engines) == (condition == "onlyif")
        if not applies or not lines or lines[0].startswith(("hash-threshold", "halt")):
            continue
        if not lines[0].startswith(("statement", "query")):
            raise ValueError(f"{path.name}:{first_line}: not a record: {lines[0]}")
        end = lines.index("----") if "----" in lines else len(lines)
        yield Record(first_line, lines[0].split(), "\n".join(lines[1:end]), lines[end + 1 :])


def render(cell: str | bytes | None, kind: str) -> str:
    if cell is None:
        return "NULL"
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell
    if kind == "T":
        return text or "(empty)"
    return str(int(Decimal(text))) if kind == "I" else f"{float(text):.3f}"


def wrong_rows(record: Record, rows: tuple) -> str | None:
    kinds, order = record.header[1], record.header[2] if len(record.header) > 2 else "nosort"
    if rows and len(rows[0]) != len(kinds):
        return f"{len(rows[0])} columns, expected {len(kinds)}"
    table = [[render(cell, kind) for cell, kind in zip(row, kinds, strict=True)] for row in rows]
    if order == "rowsort":
        table.sort()
    values = [cell for row in table for cell in row]
    if order == "valuesort":
        values.sort()
    digest = hashlib.md5("".join(value + "\n" for value in values).encode()).hexdigest()
    lines = [" ".join(row) for row in table]
    if record.expected in (values, lines, [f"{len(values)} values hashing to {digest}"]):
        return None
    got, expected = (" | ".join(part)[:1500] for part in (lines, record.expected))
    return f"wrong answer\n  got:      {got}\n  expected: {expected}"


def wrong_error(record: Record, code: int, message: str) -> str | None:
    """`statement error [CODE] [words of the message]`"""
    words = record.header[2:]
    wanted_code = int(words.pop(0)) if words and words[0].isdigit() else code
    lost_connection = 2000 <= code < 3000 or code == 0
    if record.header[1] == "error" and code == wanted_code and " ".join(words) in message and not lost_connection:
        return None
    return f"error {code}: {message}"


def fault_of(cursor: pymysql.cursors.Cursor, record: Record) -> str | None:
    try:
        count = cursor.execute(record.sql)
    except pymysql.MySQLError as error:
        return wrong_error(record, *error.args)
    if record.header[1] == "error":
        return "no error"
    if record.header[1] == "count":
        return None if count == int(record.header[2]) else f"{count} rows affected"
    try:
        return wrong_rows(record, cursor.fetchall()) if record.header[0] == "query" else None
    except (ArithmeticError, ValueError):
        return "a column of type I or R is not a number"


def run_file(cluster: Cluster, path: Path) -> tuple[list[str], int]:
    """Runs the file as root in a fresh database, slt. Returns its faults and its number of records."""
    faults, total = [], 0
    with cluster.connect(conv={}, use_unicode=False) as connection, connection.cursor() as cursor:
        for statement in ("DROP DATABASE IF EXISTS slt FORCE", "CREATE DATABASE slt", "USE slt"):
            cursor.execute(statement)
        for record in records(path, {"mysql", "shared"} if cluster.default_store else {"mysql"}):
            total += 1
            if fault := fault_of(cursor, record):
                faults.append(f"{path.name}:{record.line}: {' '.join(record.sql.split())[:400]}\n  {fault}")
            if not connection.open:
                break
    return faults, total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--backends", type=int, default=1)
    parser.add_argument("--show", type=int, default=5, help="faults to print for each file")
    options = parser.parse_args()
    failed = total = 0
    with Cluster(options.backends) as cluster:
        for path in options.files:
            faults, count = run_file(cluster, path)
            print(*faults[: options.show], f"{path.name}: {count - len(faults)} of {count}", sep="\n", flush=True)
            failed, total = failed + len(faults), total + count
    print(f"{total - failed} passed, {failed} failed")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
