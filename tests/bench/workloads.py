"""The data sets and their queries. Data is generated once and kept under BENCH_HOME."""

import json
import os
import subprocess
from dataclasses import dataclass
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
class Workload:
    name: str
    tables: list[Table]
    queries: dict[str, str]


def read_queries(path: Path) -> dict[str, str]:
    lines = [line for line in path.read_text().splitlines() if line and not line.startswith("--")]
    return {f"q{number}": sql for number, sql in enumerate(lines, 1)}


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
    return Workload(folder.name, tables, json.loads((folder / "queries.json").read_text()))


def synthetic(name: str, scale: float, layouts: dict[str, dict[str, Any]]) -> Workload:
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
    return Workload(folder.name, tables, read_queries(HERE / f"{name}_queries.sql"))


def weblog(name: str, scale: float) -> Workload:
    return synthetic(name, scale, {"views": {"key_width": 4, "hash_column": "user_id"}})


def rides(name: str, scale: float) -> Workload:
    return synthetic(name, scale, {table: {} for table in ("zones", "riders", "cars", "trips", "reviews")})


WORKLOADS = {"tpch": tpc, "tpcds": tpc, "weblog": weblog, "rides": rides}
