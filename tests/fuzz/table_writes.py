"""Every kind of write, for operations.py. Each runs a random statement, and then does the same to the model."""

import random
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

import pymysql

from fuzz.table_model import KEYS, Model, Partitioning, Table, partition_name
from harness.cluster import Cluster
from harness.stream_load import stream_load

BULK_ROWS, ROWS_MAX = 1500, 5000


@dataclass
class Client:
    """`history` has what has been done to the database, to show if a check fails."""

    cluster: Cluster
    database: str
    chance: random.Random
    history: list[str] = field(default_factory=list)
    connection: pymysql.Connection | None = None

    def connect(self) -> None:
        if self.connection and self.connection.open:
            self.connection.close()
        self.connection = self.cluster.connect(database=self.database, read_timeout=60)

    def query(self, statement: str) -> list[tuple]:
        with self.connection.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def execute(self, statement: str) -> None:
        self.history.append(statement)
        self.query(statement)

    def start(self, pool: Executor, statement: str) -> Future:
        """On a connection of its own."""
        self.history.append(f"{statement} -- alongside what follows")
        return pool.submit(self.cluster.sql, f"USE {self.database}", statement)

    def show(self, what: str) -> list[dict]:
        return self.cluster.sql(f"USE {self.database}", f"SHOW {what}", named=True)

    def load(self, table: Table, rows: list[tuple], **headers: str) -> None:
        self.history.append(f"-- Stream Load into {table.name} with {headers}: {rows}")
        body = "".join("\t".join(r"\N" if value is None else str(value) for value in row) + "\n" for row in rows)
        reply = stream_load(self.cluster, f"{self.database}.{table.name}", body, headers)
        if reply["Status"] != "Success":
            raise pymysql.OperationalError(0, reply["Message"])


Write = Callable[[Client, Table], None]


def insert(client: Client, table: Table) -> None:
    rows = table.random_rows(client.chance)
    client.execute(f"INSERT INTO {table.name} {table.values_clause(rows)}")
    table.write(rows)


def insert_many(client: Client, table: Table) -> None:
    if len(table.rows) > ROWS_MAX:
        return
    first, parts = client.chance.randrange(KEYS - BULK_ROWS), sorted(table.parts)
    client.execute(f"INSERT INTO {table.name} (k, part, v) SELECT number + {first}, "
                   f"elt(number % {len(parts)} + 1, {', '.join(map(str, parts))}), number * number % 997 "
                   f"FROM numbers('number' = '{BULK_ROWS}')")
    table.write({"k": n + first, "part": parts[n % len(parts)], "v": n * n % 997} for n in range(BULK_ROWS))


def insert_from_itself(client: Client, table: Table) -> None:
    limit = client.chance.randrange(100)
    client.execute(f"INSERT INTO {table.name} (k, part, v) SELECT k + 1, part, v FROM {table.name} WHERE k < {limit}")
    table.write([{"k": row["k"] + 1, "part": row["part"], "v": row["v"]}
                 for row in table.rows.values() if row["k"] < limit])


def insert_ignore(client: Client, table: Table) -> None:
    rows = table.random_rows(client.chance)
    client.execute(f"INSERT IGNORE INTO {table.name} {table.values_clause(rows)}")
    table.write([row for row in rows if not table.stored(row)])


def insert_or_add(client: Client, table: Table) -> None:
    rows = table.random_rows(client.chance)
    client.execute(f"INSERT INTO {table.name} {table.values_clause(rows)} ON DUPLICATE KEY UPDATE v = v + VALUES(v)")
    table.write([old | {"v": old["v"] + row["v"]} if (old := table.stored(row)) else row for row in rows])


def update(client: Client, table: Table) -> None:
    rest = client.chance.randrange(11)
    client.execute(f"UPDATE {table.name} SET v = v + 1 WHERE k % 11 = {rest}")
    table.update(lambda row: row | {"v": row["v"] + 1} if row["k"] % 11 == rest else row)


def update_partition_column(client: Client, table: Table) -> None:
    rest, part = client.chance.randrange(11), client.chance.choice(sorted(table.parts))
    client.execute(f"UPDATE {table.name} SET part = {part} WHERE k % 11 = {rest}")
    table.update(lambda row: row | {"part": part} if row["k"] % 11 == rest else row)


def delete(client: Client, table: Table) -> None:
    rest = client.chance.randrange(5)
    client.execute(f"DELETE FROM {table.name} WHERE v % 5 = {rest}")
    table.delete(lambda row: row["v"] % 5 == rest)


def delete_key(client: Client, table: Table) -> None:
    k = client.chance.randrange(20)
    client.execute(f"DELETE FROM {table.name} WHERE k = {k}")
    table.delete(lambda row: row["k"] == k)


def load(client: Client, table: Table) -> None:
    rows = table.random_rows(client.chance)
    client.load(table, [*map(table.values, rows)], columns=table.column_list())
    table.write(rows)


def load_some_columns(client: Client, table: Table) -> None:
    rows = [{name: row[name] for name in ("k", "part", "v")} for row in table.random_rows(client.chance)]
    client.load(table, [tuple(row.values()) for row in rows], columns=table.with_added_keys("k, part, v"),
                partial_columns="true")
    table.write([(table.stored(row) or {}) | row for row in rows])


def load_deletions(client: Client, table: Table) -> None:
    keys = {(row["k"], row["part"]) for row in table.random_rows(client.chance)}
    client.load(table, sorted(keys), columns=table.with_added_keys("k, part"), merge_type="DELETE")
    table.delete(lambda row: (row["k"], row["part"]) in keys)


def overwrite(client: Client, table: Table) -> None:
    whole = table.partitioning is Partitioning.NONE or not table.rows or client.chance.random() < 0.2
    parts = table.parts if whole else [client.chance.choice(table.filled_parts())]
    clause = "" if whole else f"PARTITION ({client.chance.choice(['*', partition_name(parts[0])])})"
    rows = table.random_rows(client.chance, parts)
    client.execute(f"INSERT OVERWRITE TABLE {table.name} {clause} {table.values_clause(rows)}")
    table.replace_parts(parts)
    table.write(rows)


IN_TRANSACTIONS: dict[Write, set[Model]] = {
    insert: {*Model},
    insert_many: {*Model},
    insert_from_itself: {*Model},
    insert_ignore: {Model.UNIQUE},
    insert_or_add: {Model.UNIQUE},
    update: {*Model} - {Model.AGGREGATE},
    update_partition_column: {Model.DUPLICATE},
    delete: {*Model},
    delete_key: {*Model},
}
WRITES = IN_TRANSACTIONS | {
    load: {*Model},
    load_some_columns: {Model.UNIQUE, Model.SEQUENCED},
    load_deletions: {Model.UNIQUE},
    overwrite: {*Model},
}


def write_somehow(client: Client, table: Table, writes: dict[Write, set[Model]]) -> None:
    client.chance.choice([write for write, models in writes.items() if table.model in models])(client, table)
