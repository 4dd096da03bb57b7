"""Seeded tables for the random queries: every type, NULLs, extremes, skew, and shapes that reach each encoding."""

import datetime
import random
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

WORDS = ["", "a", "A", "ab", "abc", "b", "naïve", "日本語", "twelve bytes", "thirteen byte", "x_y", "100%",
         "a rather long string with a shared prefix", "a rather long string with another ending"]
EXTREMES = [-(2**63), -(2**63) + 1, -(2**31) - 1, -1, 0, 1, 2**31, 2**53 + 1, 2**63 - 2, 2**63 - 1]
FIRST_DAY = datetime.date(2023, 12, 20)
FIRST_MOMENT = datetime.datetime(2023, 12, 20)
MOMENT_STEP = datetime.timedelta(hours=3, milliseconds=250)


@dataclass(frozen=True)
class Column:
    """`kind` says what a query may do with it; `wide` integers are compared but never computed with."""

    name: str
    kind: str
    sql_type: str
    make: Callable[[random.Random, int, int], object]
    nullable: bool = True


def skewed(rng: random.Random, limit: int) -> int:
    return int(limit * rng.random() ** 4)


COLUMNS = [
    Column("id", "int", "INT", lambda rng, row, rows: row, nullable=False),
    Column("run", "int", "INT", lambda rng, row, rows: row // 7, nullable=False),
    Column("few", "int", "TINYINT", lambda rng, row, rows: rng.randint(-2, 4)),
    Column("skew", "int", "INT", lambda rng, row, rows: skewed(rng, rows + 5)),
    Column("same", "int", "SMALLINT", lambda rng, row, rows: 3),
    Column("sparse", "wide", "BIGINT", lambda rng, row, rows: rng.randrange(rows + 9) * 1_000_000_007),
    Column("edge", "wide", "BIGINT", lambda rng, row, rows: rng.choice(EXTREMES)),
    Column("huge", "wide", "LARGEINT", lambda rng, row, rows: rng.choice(EXTREMES) * rng.choice([1, 1, 2**60])),
    Column("price", "decimal", "DECIMAL(9,2)", lambda rng, row, rows: Decimal(rng.randint(-400, 900) * 25) / 100),
    Column("rate", "decimal", "DECIMAL(20,4)", lambda rng, row, rows: Decimal(rng.randint(-9, 30) * 2500) / 10000),
    Column("ratio", "real", "DOUBLE", lambda rng, row, rows: rng.randint(-40, 200) / 8),
    Column("word", "text", "VARCHAR(60)", lambda rng, row, rows: rng.choice(WORDS)),
    Column("note", "text", "STRING", lambda rng, row, rows: f"{rng.choice(WORDS)}/{rng.randrange(4 * rows)}"),
    Column("flag", "truth", "BOOLEAN", lambda rng, row, rows: rng.randint(0, 1)),
    Column("light", "real", "FLOAT", lambda rng, row, rows: rng.randint(-8, 80) / 8),
    Column("code", "text", "CHAR(3)", lambda rng, row, rows: rng.choice(WORDS[:6])),
    Column("moment", "moment", "DATETIME(3)", lambda rng, row, rows: FIRST_MOMENT + skewed(rng, 3000) * MOMENT_STEP),
    Column("day", "date", "DATE", lambda rng, row, rows: FIRST_DAY + datetime.timedelta(skewed(rng, 500))),
]


@dataclass(frozen=True)
class Table:
    name: str
    rows: int
    layout: str
    loads: int = 1
    null_share: float = 0.15


TABLES = [
    Table("nothing", 0, "DISTRIBUTED BY HASH(id) BUCKETS 2"),
    Table("single", 1, "DISTRIBUTED BY HASH(id) BUCKETS 1"),
    Table("holes", 9, "DISTRIBUTED BY HASH(few) BUCKETS 3", null_share=0.7),
    Table("whole", 14, "DISTRIBUTED BY RANDOM BUCKETS 3", null_share=0),
    Table("small", 25, "DISTRIBUTED BY HASH(word) BUCKETS 5", loads=3),
    Table("medium", 300, 'DISTRIBUTED BY HASH(id) BUCKETS 4 PROPERTIES ("colocate_with" = "g")', loads=2),
    Table("large", 20_000, 'DISTRIBUTED BY HASH(id) BUCKETS 4 PROPERTIES ("colocate_with" = "g")', loads=2),
    Table("larger", 45_000, "DISTRIBUTED BY HASH(run, few) BUCKETS 3", null_share=0.02),
]


def make_rows(table: Table, seed: int) -> list[list[object]]:
    rng = random.Random(f"{seed} {table.name}")
    return [[None if column.nullable and rng.random() < table.null_share else column.make(rng, row, table.rows)
             for column in COLUMNS] for row in range(table.rows)]
