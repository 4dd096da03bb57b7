"""The engines under comparison. Each loads the same delimited text and answers the same SQL."""

import json
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import MySQLdb

from harness.cluster import Cluster
from workloads import HERE, HOME, Table

QUERY_LIMIT_S = 60
CONNECTIONS_MAX = 64


class DuckDB:
    name = "duckdb"

    def __init__(self, scratch: Path) -> None:
        self.file = scratch / "peer.duckdb"
        self.db = duckdb.connect(self.file)
        self.db.execute("SET default_null_order = 'nulls_first_on_asc_last_on_desc'; SET enable_progress_bar = false")

    def load(self, table: Table, text: Path) -> None:
        self.db.execute(f"""
            CREATE TABLE {table.name} AS
            FROM read_csv('{text}', delim='\t', quote='', nullstr='\\N', auto_detect=false,
                          columns={dict(table.columns)})
            ORDER BY {table.key};
            CHECKPOINT""")

    def query(self, sql: str) -> list[tuple]:
        timer = threading.Timer(QUERY_LIMIT_S, self.db.interrupt)
        timer.start()
        try:
            return self.db.execute(sql).fetchall()
        finally:
            timer.cancel()

    def throughput(self, queries: list[str], connections: int, seconds: float) -> float:
        """Queries a second, with each connection going round the list from a place of its own."""
        def serve(number: int) -> int:
            done, first = 0, number * len(queries) // connections
            with self.db.cursor() as cursor:
                while time.perf_counter() < start + seconds:
                    cursor.execute(queries[(first + done) % len(queries)]).fetchall()
                    done += 1
            return done

        start = time.perf_counter()
        with ThreadPoolExecutor(connections) as pool:
            return sum(pool.map(serve, range(connections))) / (time.perf_counter() - start)

    def disk_bytes(self) -> int:
        return self.file.stat().st_size


class ClickHouse:
    name = "clickhouse"

    def __init__(self, scratch: Path) -> None:
        self.process = subprocess.Popen(["node", HERE / "clickhouse.js", scratch / "clickhouse"], text=True,
                                        env={**os.environ, "NODE_PATH": str(HOME / "node/node_modules"),
                                             "UV_THREADPOOL_SIZE": str(CONNECTIONS_MAX)},
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.query("SET join_use_nulls = 1, group_by_use_nulls = 1, aggregate_functions_null_for_empty = 1,"
                   " union_default_mode = 'DISTINCT', intersect_default_mode = 'DISTINCT',"
                   " except_default_mode = 'DISTINCT', use_query_condition_cache = 0,"
                   f" max_execution_time = {QUERY_LIMIT_S}, max_memory_usage = 8e9")

    def load(self, table: Table, text: Path) -> None:
        columns = ", ".join(f"{name} {kind}{' NULL' if name in table.nullable else ''}" for name, kind in table.columns)
        self.query(f"CREATE TABLE {table.name} ({columns}) ENGINE = MergeTree ORDER BY ({table.key})"
                   " SETTINGS allow_nullable_key = 1")
        self.query(f"INSERT INTO {table.name} FROM INFILE '{text}' SETTINGS max_execution_time = 0 FORMAT TSV")

    def settle(self, table: Table) -> None:
        self.query(f"OPTIMIZE TABLE {table.name} FINAL")

    def ask(self, request: object) -> dict:
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise RuntimeError(answer["error"])
        return answer

    def throughput(self, queries: list[str], connections: int, seconds: float) -> float:
        return self.ask({"queries": queries, "connections": connections, "seconds": seconds})["rate"]

    def query(self, sql: str) -> list[tuple]:
        return [tuple(None if cell == "ᴺᵁᴸᴸ" else cell for cell in json.loads(line))
                for line in self.ask(sql)["text"].splitlines()]

    def disk_bytes(self) -> int:
        return int(self.query("SELECT sum(bytes_on_disk) FROM system.parts WHERE active")[0][0])


class Bulkhead:
    def __init__(self, cluster: Cluster, name: str = "bulkhead", allocation: str = "tag.location.default: 1",
                 vault: str = "") -> None:
        self.cluster, self.name, self.allocation = cluster, name, allocation
        self.connection = MySQLdb.connect(host="127.0.0.1", port=cluster.port, user="root", password=cluster.password,
                                          charset="utf8mb4", local_infile=True, autocommit=True, conv={})
        database = f"bench_in_{vault}" if vault else "bench"
        properties = f'PROPERTIES ("storage_vault_name" = "{vault}")' if vault else ""
        for statement in (f"CREATE DATABASE {database} {properties}", f"USE {database}"):
            self.query(statement)

    def layout(self, table: Table) -> str:
        group = f', "colocate_with" = "{table.group}"' if table.group else ""
        return (f"DUPLICATE KEY({table.key}) DISTRIBUTED BY HASH({table.hash_column}) BUCKETS 4"
                f' PROPERTIES ("replication_allocation" = "{self.allocation}"{group})')

    def load(self, table: Table, text: Path) -> None:
        types = {"VARCHAR": "VARCHAR(500)", "TIMESTAMP": "DATETIME"}
        columns = ", ".join(f"`{name}` {types.get(kind, kind)}{'' if name in table.nullable else ' NOT NULL'}"
                            for name, kind in table.columns)
        self.query(f"CREATE TABLE {table.name} ({columns}) {self.layout(table)}")
        self.query(f"LOAD DATA LOCAL INFILE '{text}' INTO TABLE {table.name}")

    def query(self, sql: str) -> list[tuple]:
        self.connection.query(sql)
        result = self.connection.store_result()
        return list(result.fetch_row(0)) if result else []

    def disk_bytes(self) -> int:
        return sum(node.disk_bytes() for node in self.cluster.backends)


Engine = DuckDB | ClickHouse | Bulkhead
