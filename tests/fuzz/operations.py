"""Runs seeded sequences of writes, alterations, moves, clones, restores and restarts on random tables, against a model.

Each operation has tests of its own; this looks for faults in their combinations. A round has a database to itself,
and ends by checking that the cluster falls idle, and that dropping everything leaves no file or object.

From tests/:  python3 -m fuzz.operations --seed 1 --rounds 20
"""

import argparse
import collections
import contextlib
import dataclasses
import itertools
import random
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pymysql

from fuzz.table_checks import check_falls_idle, check_nothing_is_left, check_table
from fuzz.table_model import PARTS, WIDENINGS, AddedColumn, Model, Partitioning, Table, partition_name
from fuzz.table_writes import IN_TRANSACTIONS, WRITES, Client, insert_many, write_somehow
from harness.cluster import Cluster, Node
from harness.object_store import directory_vault
from harness.shared_tables import clear_caches

TABLES_MIN, TABLES_MAX = 2, 5
TAGS = ["default", "default", "default", "other"]
VAULTS = ["near", "far"]
ALLOCATIONS = ["tag.location.default: 1", "tag.location.default: 2", "tag.location.other: 1",
               "tag.location.default: 2, tag.location.other: 1"]
CALM_SECONDS = 7  # a partition is tidied five seconds after its last write

# Not knowing where a table is kept, or what a transaction overlaps, it asks for things that the manual rules out.
REFUSALS = re.compile("Colocate tables must have same|Cannot change replication allocation of colocate table|"
                      "has changed since those rows left it|The key of table .* was altered during the load")


class Round:
    """Each operation takes a table of the model, and changes the model only once its statement has succeeded."""

    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster, self.chance, self.numbers = cluster, random.Random(seed), itertools.count()
        self.client = Client(cluster, f"d{seed}", self.chance)
        self.execute = self.client.execute
        self.tables: list[Table] = []
        self.binned: dict[str, Table] = {}
        self.backups: list[tuple[str, str, list[Table]]] = []
        self.retiring: str | None = None
        self.counts: collections.Counter[str] = collections.Counter()

    # ---- Random clauses ----

    def new_name(self, prefix: str) -> str:
        return f"{prefix}{next(self.numbers)}"

    def force(self) -> str:
        return self.chance.choice(["", "", "FORCE"])

    def allocation(self) -> str:
        return f"'replication_allocation' = '{self.chance.choice(ALLOCATIONS)}'"

    def place(self) -> str:
        vault = self.chance.choice(["", "", *VAULTS])
        return f"'storage_vault_name' = '{vault}'" + ("" if vault else f", {self.allocation()}")

    def buckets(self) -> str:
        return f"BUCKETS {self.chance.randint(1, 5)}"

    def distribution(self, table: Table) -> str:
        keyless = ["RANDOM", "RANDOM", "HASH (v)"] * (table.model is Model.DUPLICATE)
        return f"DISTRIBUTED BY {self.chance.choice(['HASH (k)', 'HASH (k)', 'HASH (k, part)', *keyless])}"

    def other_buckets(self, table: Table) -> str:
        [(_, definition)] = self.client.query(f"SHOW CREATE TABLE {table.name}")
        return re.search(r"DISTRIBUTED BY (RANDOM|HASH\(.*?\)) ", definition)[0] + self.buckets()

    def new_group(self) -> str:
        name = self.new_name("g")
        self.execute(f"CREATE TABLE GROUP {name} SHARDS {self.chance.randint(1, 5)} PROPERTIES ({self.place()})")
        return name

    def some_group(self) -> str:
        names = sorted(row["Name"] for row in self.client.show("TABLE GROUPS LIKE 'g%'"))
        return self.chance.choice(names) if names and self.chance.random() < 0.7 else self.new_group()

    # ---- Rows ----

    def write(self, table: Table) -> None:
        write_somehow(self.client, table, WRITES)

    def transact(self, table: Table) -> None:
        drafts = {each.name: each.copy() for each in (table, self.chance.choice(self.tables))}
        self.execute("BEGIN")
        try:
            for draft in self.chance.choices([*drafts.values()], k=3):
                write_somehow(self.client, draft, IN_TRANSACTIONS)
            check_table(self.client, drafts[table.name], drafts[table.name])
            if self.chance.random() < 0.7:
                self.execute("COMMIT")
                for each in self.tables:
                    each.replace_parts(PARTS, drafts.get(each.name, each))
        finally:
            self.execute("ROLLBACK")

    def transact_across(self, table: Table) -> None:
        """Another connection does something to the table between a write and its commit."""
        draft, writer = table.copy(), dataclasses.replace(self.client, connection=None)
        writer.connect()
        with writer.connection:
            writer.execute("BEGIN")
            write_somehow(writer, draft, IN_TRANSACTIONS)
            for operation in self.chance.choices(BESIDE_A_WRITE, k=2):
                operation(self, table)
            writer.execute("COMMIT")
        table.replace_parts(PARTS, draft)

    # ---- Tables ----

    def create(self, _: Table | None = None) -> None:
        model = self.chance.choice([Model.DUPLICATE, *Model])
        numbered = model is not Model.AGGREGATE and self.chance.random() < 0.3
        table = Table(self.new_name("t"), model, self.chance.choice([*Partitioning]), numbered)
        grouped = self.chance.random() < 0.3
        properties = f"'table_group' = '{self.some_group()}'" if grouped else self.place()
        properties += ", 'function_column.sequence_col' = 'v'" * (model is Model.SEQUENCED)
        buckets = "" if grouped else self.chance.choice(["", self.buckets(), self.buckets()])
        self.execute(f"{table.definition()} {self.distribution(table)} {buckets} PROPERTIES ({properties})")
        self.tables.append(table)
        insert_many(self.client, table)

    def clone(self, table: Table) -> None:
        twin = table.copy(self.new_name("t"))
        self.execute(f"CREATE TABLE {twin.name} CLONE {table.name}")
        self.tables.append(twin)

    def drop(self, table: Table) -> None:
        self.execute(f"DROP TABLE {table.name} {(force := self.force())}")
        self.tables.remove(table)
        if not force:
            self.binned[table.name] = table

    def truncate(self, table: Table) -> None:
        if not table.rows:
            return
        self.execute(f"TRUNCATE TABLE {table.name} {(force := self.force())}")
        if not force:
            self.binned[table.name] = table.copy()
        table.replace_parts(PARTS)
        table.binned.clear()

    def recover(self, _: Table) -> None:
        if self.binned:
            former = self.binned.pop(self.chance.choice(sorted(self.binned)))
            table = former.copy(self.new_name("t"))
            self.execute(f"RECOVER TABLE {former.name} AS {table.name}")
            self.tables.append(table)

    def drop_and_recover_database(self, _: Table) -> None:
        for verb in ("DROP DATABASE", "RECOVER DATABASE", "USE"):
            self.execute(f"{verb} {self.client.database}")

    def visit_another_database(self, table: Table) -> None:
        """It is replaced by a clone of itself, and so leaves its group."""
        away = f"{self.client.database}_away"
        self.execute(f"CREATE DATABASE {away}")
        self.execute(f"CREATE TABLE {away}.t CLONE {table.name}")
        self.execute(f"DROP TABLE {table.name} FORCE")
        self.execute(self.chance.choice([f"RENAME TABLE {away}.t TO {table.name}",
                                         f"CREATE TABLE {table.name} CLONE {away}.t"]))
        self.execute(f"DROP DATABASE {away} FORCE")
        table.binned.clear()

    def rename(self, table: Table) -> None:
        self.execute(f"ALTER TABLE {table.name} RENAME {(name := self.new_name('t'))}")
        table.name = name

    def swap(self, table: Table) -> None:
        other = self.chance.choice([each for each in self.tables if each is not table])
        self.execute(f"ALTER TABLE {table.name} REPLACE WITH TABLE {other.name}")
        table.name, other.name = other.name, table.name

    def back_up(self, _: Table) -> None:
        name, vault = self.new_name(f"{self.client.database}_"), self.chance.choice(VAULTS)
        self.execute(f"BACKUP SNAPSHOT {name} TO {vault}")
        self.backups.append((name, vault, [table.copy() for table in self.tables]))

    def restore(self, _: Table) -> None:
        if self.backups:
            name, vault, tables = self.chance.choice(self.backups)
            former = self.chance.choice(tables)
            table = former.copy(self.new_name("t"))
            properties = self.chance.choice(["", f"PROPERTIES ({self.place()})"])
            self.execute(f"RESTORE SNAPSHOT {name} FROM {vault} ON ({former.name} AS {table.name}) {properties}")
            self.tables.append(table)

    # ---- Columns ----

    def add_column(self, table: Table) -> None:
        number = self.chance.randrange(100)
        sql_type, default = self.chance.choice([("SMALLINT", number), ("VARCHAR(20)", str(number))])
        column = AddedColumn(self.new_name("c"), sql_type, default)
        self.execute(f"ALTER TABLE {table.name} ADD COLUMN {table.column_definition(column)}")
        table.added[column.name] = column

    def change_column(self, table: Table) -> None:
        if not table.added:
            return
        first, column = self.chance.choice([*table.added.items()])
        if self.chance.random() < 0.3:
            self.execute(f"ALTER TABLE {table.name} DROP COLUMN {column.name}")
            del table.added[first]
            return
        changed = dataclasses.replace(column, name=self.chance.choice([column.name, self.new_name("c")]),
                                      sql_type=WIDENINGS.get(column.sql_type, column.sql_type))
        self.execute(f"ALTER TABLE {table.name} CHANGE COLUMN {column.name} {table.column_definition(changed)}")
        table.added[first] = changed

    def widen_key(self, table: Table) -> None:
        self.execute(f"ALTER TABLE {table.name} MODIFY COLUMN {self.chance.choice(['k', 'part'])} BIGINT NOT NULL")

    def add_key(self, table: Table) -> None:
        name = self.new_name("c")
        self.execute(f"ALTER TABLE {table.name} ADD COLUMN {name} INT KEY DEFAULT '7' AFTER part")
        table.added_keys += (name,)

    # ---- Partitions ----

    def remove_partition(self, table: Table) -> None:
        if table.partitioning is Partitioning.NONE or not table.rows:
            return
        part, force = self.chance.choice(table.filled_parts()), self.force()
        if len(table.parts) > 1 and self.chance.random() < 0.7:
            self.execute(f"ALTER TABLE {table.name} DROP PARTITION {partition_name(part)} {force}")
            table.parts -= set() if table.partitioning is Partitioning.AUTO else {part}
        else:
            self.execute(f"TRUNCATE TABLE {table.name} PARTITION ({partition_name(part)}) {force}")
        if not force:
            table.binned[part] = table.copy()
        table.replace_parts([part])

    def add_partition(self, table: Table) -> None:
        for part in sorted({*PARTS} - table.parts)[:1]:
            own = self.chance.choice(["", f"({self.allocation()})", *[self.other_buckets(table)] * 2])
            self.execute(f"ALTER TABLE {table.name} ADD {table.partition_definition(part)} {own}")
            table.parts |= {part}

    def recover_partition(self, table: Table) -> None:
        for part in sorted(table.binned.keys() - table.filled_parts())[:1]:
            former = table.binned.pop(part)
            self.execute(f"RECOVER PARTITION {partition_name(part)} FROM {table.name}")
            table.parts |= {part}
            table.replace_parts([part], former)

    # ---- Where rows are kept ----

    def alter_while_writing(self, table: Table, clause: str) -> None:
        with ThreadPoolExecutor(1) as pool:
            altering = self.client.start(pool, f"ALTER TABLE {table.name} {clause}")
            for _ in range(self.chance.randrange(4)):
                self.write(table)
        altering.result()

    def reshard(self, table: Table) -> None:
        self.alter_while_writing(table, f"{self.distribution(table)} {self.buckets()}")

    def move(self, table: Table) -> None:
        self.alter_while_writing(table, f"SET ({self.place()})")

    def regroup(self, table: Table) -> None:
        group = self.some_group() if self.chance.random() < 0.5 else ""
        self.alter_while_writing(table, f"SET ('table_group' = '{group}')")

    def change_buckets_of_new_partitions(self, table: Table) -> None:
        if table.partitioning is not Partitioning.NONE:
            self.execute(f"ALTER TABLE {table.name} MODIFY DISTRIBUTION {self.other_buckets(table)}")

    def reallocate(self, table: Table) -> None:
        allocation = self.allocation()
        default = allocation.replace("replication", "default.replication")
        clauses = [f"SET ({allocation}, {default})"]
        if table.partitioning is not Partitioning.NONE:
            clauses += [f"SET ({default})", *(f"MODIFY PARTITION {partition_name(part)} SET ({allocation})"
                                              for part in table.filled_parts())]
        self.execute(f"ALTER TABLE {table.name} {self.chance.choice(clauses)}")

    def switch_merging(self, table: Table) -> None:
        disabled = self.chance.choice(["true", "false"])
        self.execute(f"ALTER TABLE {table.name} SET ('disable_auto_compaction' = '{disabled}')")

    # ---- The cluster ----

    def switch_decommission(self, _: Table | None = None) -> None:
        if self.retiring:
            self.execute(f"CANCEL DECOMMISSION BACKEND '{self.retiring}'")
            self.retiring = None
        else:
            address = self.chance.choice(self.cluster.backends[: TAGS.count("default")]).address
            self.execute(f"ALTER SYSTEM DECOMMISSION BACKEND '{address}'")
            self.retiring = address

    @contextlib.contextmanager
    def outage(self, node: Node) -> Iterator[None]:
        end = self.chance.choice([node.kill, node.kill, node.stop])
        self.client.history.append(f"-- {end.__name__} {node.folder.name}")
        end()
        yield
        self.cluster.check()
        self.client.history.append(f"-- start {node.folder.name}")
        node.start()
        self.cluster.wait_until_ready()
        self.client.connect()

    def go_on_without_a_backend(self, table: Table) -> None:
        """What lacks a replica may fail, but must then change nothing."""
        with self.outage(self.chance.choice(self.cluster.backends)):
            for operation in self.chance.choices([Round.write, Round.write, Round.clone, Round.reshard], k=3):
                with contextlib.suppress(pymysql.MySQLError):
                    operation(self, table)

    def interrupt(self, table: Table) -> None:
        """The rows are the same whether or not the statement takes effect."""
        clause = self.chance.choice([f"{self.distribution(table)} {self.buckets()}", f"SET ({self.place()})"])
        with ThreadPoolExecutor(1) as pool:
            self.client.start(pool, f"ALTER TABLE {table.name} {clause}")
            time.sleep(self.chance.random() * 0.03)
            with self.outage(self.chance.choice([*self.cluster.nodes(), self.cluster.frontend])):
                pass

    def pause(self, _: Table) -> None:
        """For merges, and for small files to reach the disk."""
        time.sleep(0.3)

    def forget_caches(self, _: Table) -> None:
        clear_caches(self.cluster)

    # ---- The round ----

    def step(self) -> None:
        table, before = self.chance.choice(self.tables), [*self.tables]
        [operation] = self.chance.choices([*OPERATIONS], OPERATIONS.values())
        if not TABLES_MIN <= len(self.tables) <= TABLES_MAX:
            operation = Round.create if len(self.tables) < TABLES_MIN else Round.drop
        try:
            operation(self, table)
            self.counts[operation.__name__] += 1
        except pymysql.MySQLError as error:
            if not REFUSALS.search(str(error)):
                raise
            self.client.history.append(f"-- {error}")
            self.counts["refused"] += 1
        for touched in self.tables:
            if touched is table or touched not in before:
                check_table(self.client, touched, self.chance.choice(self.tables))

    def run(self, steps: int, calm_seconds: float) -> None:
        self.cluster.sql(f"CREATE DATABASE {self.client.database}")
        self.client.connect()
        self.create()
        for _ in range(steps):
            self.step()
        check_falls_idle(self.client, calm_seconds)
        for table in self.tables:
            check_table(self.client, table, table)
        if self.retiring:
            self.switch_decommission()
        self.execute(f"DROP DATABASE {self.client.database} FORCE")
        for name, vault, _ in self.backups:
            self.execute(f"DROP SNAPSHOT {name} ON {vault}")
        check_nothing_is_left(self.cluster, VAULTS)
        self.client.connection.close()


OPERATIONS: dict[Callable[[Round, Table], None], int] = {
    Round.write: 16, Round.transact: 4, Round.transact_across: 5,
    Round.create: 2, Round.clone: 4, Round.drop: 1, Round.truncate: 1, Round.recover: 2, Round.rename: 1, Round.swap: 1,
    Round.drop_and_recover_database: 1, Round.visit_another_database: 1, Round.back_up: 1, Round.restore: 2,
    Round.add_column: 3, Round.change_column: 4, Round.widen_key: 1, Round.add_key: 1,
    Round.remove_partition: 4, Round.add_partition: 5, Round.recover_partition: 5,
    Round.reshard: 3, Round.move: 4, Round.regroup: 2, Round.change_buckets_of_new_partitions: 2, Round.reallocate: 3,
    Round.switch_merging: 1, Round.switch_decommission: 1, Round.forget_caches: 1, Round.pause: 1,
    Round.go_on_without_a_backend: 1, Round.interrupt: 1,
}
BESIDE_A_WRITE = [Round.clone, Round.rename, Round.swap, Round.back_up, Round.add_column, Round.change_column,
                  Round.widen_key, Round.add_key, Round.add_partition, Round.change_buckets_of_new_partitions,
                  Round.reallocate, Round.switch_decommission, Round.pause]


def run(seed: int, rounds: int, steps: int, calm_seconds: float = CALM_SECONDS) -> None:
    with Cluster(0, frontend_options=("--drop-backend-after-decommission=false",)) as cluster:
        for tag in TAGS:
            cluster.add_backend("--tag", tag, "--threads", 2)
        cluster.sql(*(directory_vault(vault, cluster.folder / vault) for vault in VAULTS))
        for number in range(seed, seed + rounds):
            this = Round(cluster, number)
            try:
                this.run(steps, calm_seconds)
            except Exception:
                print(f"seed {number} failed after:", *(line[:300] for line in this.client.history), sep="\n")
                raise
            print(f"seed {number}: " + ", ".join(f"{count} {name}" for name, count in sorted(this.counts.items())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1, help="of the first round; the others count up from it")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=300, help="in each round")
    run(**vars(parser.parse_args()))
