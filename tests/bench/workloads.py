"""The data sets and their queries. Data is generated once and kept under BENCH_HOME."""

import json
import os
import random
import re
import string
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("BENCH_HOME", Path.home() / ".cache/bulkhead-bench"))
TPCH_GROUPS = {"lineitem": "by_order", "orders": "by_order", "part": "by_part", "partsupp": "by_part"}


@dataclass
class Table:
    """Every engine stores a table sorted by its first `key_width` columns."""

    parquet: Path
    key_width: int = 1
    hash_column: str | None = None
    group: str | None = None

    def __post_init__(self) -> None:
        self.name = self.parquet.stem
        self.columns = [row[:2] for row in duckdb.sql(f"DESCRIBE FROM '{self.parquet}'").fetchall()]
        self.key = ", ".join(name for name, _ in self.columns[: self.key_width])
        self.hash_column = self.hash_column or self.columns[0][0]
        has_null = duckdb.sql(f"SELECT bool_or(COLUMNS(*) IS NULL) FROM '{self.parquet}'").fetchone()
        self.nullable = {name for (name, _), null in zip(self.columns, has_null, strict=True) if null}


@dataclass
class Query:
    sql: str
    spellings: dict[str, str] = field(default_factory=dict)  # for the peers that need their own

    def spelt_for(self, engine: str) -> str:
        return self.spellings.get(engine, self.sql)


@dataclass
class Workload:
    name: str
    tables: list[Table]
    queries: dict[str, Query]


def read_queries(path: Path, **parameters: str) -> dict[str, Query]:
    """One a line. Below it, each `-- PEER: OURS => THEIRS` replaces some of its text for that peer."""
    queries: list[Query] = []
    for line in string.Template(path.read_text()).safe_substitute(parameters).splitlines():
        if spelling := re.fullmatch(r" +-- (\w+): (.+) => (.+)", line):
            peer, ours, theirs = spelling.groups()
            if ours not in queries[-1].spelt_for(peer):
                raise ValueError(f"{path.name}: query {len(queries)} has no {ours!r} to replace for {peer}")
            queries[-1].spellings[peer] = queries[-1].spelt_for(peer).replace(ours, theirs)
        elif line and not line.startswith("--"):
            queries.append(Query(line))
    return {f"q{number}": query for number, query in enumerate(queries, 1)}


def folder_for(name: str, scale: float) -> Path:
    folder = HOME / "data" / f"{name}_{scale:g}".replace(".", "_")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def tpc(name: str, scale: float) -> Workload:
    folder = folder_for(name, scale)
    if not (folder / "queries.json").exists():
        subprocess.run([HOME / "tpc/bin/python", HERE / "tpc_export.py", name, f"{scale:g}", folder], check=True)
    groups = TPCH_GROUPS if name == "tpch" else {}
    tables = [Table(path, group=groups.get(path.stem)) for path in sorted(folder.glob("*.parquet"))]
    queries = json.loads((folder / "queries.json").read_text())
    return Workload(folder.name, tables, {name: Query(sql) for name, sql in queries.items()})


def synthetic(name: str, scale: float, layouts: dict[str, dict[str, Any]], **parameters: str) -> Workload:
    """Runs NAME_data.sql. `scale` counts millions of rows, and `layouts` has each table's arguments for Table."""
    folder = folder_for(name, scale)
    files = {table: folder / f"{table}.parquet" for table in layouts}
    if not all(file.exists() for file in files.values()):
        db = duckdb.connect()
        db.execute((HERE / "macros.sql").read_text())
        db.execute((HERE / f"{name}_data.sql").read_text().replace("$rows", str(int(scale * 1e6))))
        for table, file in files.items():
            db.execute(f"COPY {table} TO '{folder}/partial' (FORMAT parquet, COMPRESSION zstd)")
            (folder / "partial").rename(file)
    tables = [Table(files[table], **layout) for table, layout in layouts.items()]
    return Workload(folder.name, tables, read_queries(HERE / f"{name}_queries.sql", **parameters))


def weblog(name: str, scale: float) -> Workload:
    return synthetic(name, scale, {"views": {"key_width": 4, "hash_column": "user_id"}})


def rides(name: str, scale: float) -> Workload:
    return synthetic(name, scale, {table: {} for table in ("zones", "riders", "cars", "trips", "reviews")})


def claims(name: str, scale: float) -> Workload:
    chance = random.Random(1)
    numbers = (str(chance.randrange(2_000_000)) for _ in range(3000))
    codes = (f"'{chance.choice(string.ascii_uppercase)}{chance.randrange(990) / 10:04.1f}'" for _ in range(800))
    return synthetic(name, scale, {table: {} for table in ("providers", "members", "claims")},
                     numbers=", ".join(numbers), codes=", ".join(codes))


WORKLOADS = {"tpch": tpc, "tpcds": tpc, "weblog": weblog, "rides": rides, "claims": claims}
