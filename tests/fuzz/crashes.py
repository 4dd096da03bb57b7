"""Runs seeded transactions, upserts and deletes from several connections while daemons crash and lose power.

Each writer has a model of its own rows, which every resource group must show. All of them also move amounts between
shared accounts and record each move, so a lost update or a partial commit makes the two tables disagree.

From tests/:  python3 -m fuzz.crashes --kills 1000 [--shared]
"""

import argparse
import collections
import contextlib
import copy
import http.client
import random
import subprocess
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import pymysql

from harness.cluster import Node, wait_for
from harness.faulty_disk import FaultyCluster, Step
from harness.object_store import ObjectStore
from harness.shared_tables import has_only_used_objects, shared_by_default, stored_objects
from harness.stream_load import Call, stream_load

GROUPS = {"online": 2, "offline": 1}
ALLOCATION = ", ".join(f"tag.location.{group}: {size}" for group, size in GROUPS.items())
WRITERS, ACCOUNTS, KEYS = 4, 6, 40
TABLES = {
    "accounts": "(account INT, balance BIGINT) UNIQUE KEY(account) DISTRIBUTED BY HASH(account) BUCKETS 2",
    "moves": "(writer INT, account INT, amount BIGINT) DUPLICATE KEY(writer) DISTRIBUTED BY HASH(account) BUCKETS 2",
    "items": "(k INT, writer INT, v BIGINT) UNIQUE KEY(k, writer) DISTRIBUTED BY HASH(k) BUCKETS 2",
    "sums": "(k INT, writer INT, v BIGINT SUM) AGGREGATE KEY(k, writer) DISTRIBUTED BY HASH(k) BUCKETS 2",
    "notes": "(k INT, writer INT, v BIGINT) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 2",
}
KEYED = ["items", "sums"]
UNBALANCED = """SELECT account, SUM(amount) FROM (SELECT account, amount FROM moves UNION ALL
                SELECT account, -balance FROM accounts) t GROUP BY account HAVING SUM(amount) <> 0"""
STATE_QUERIES = ["SHOW FULL PROCESSLIST", "SHOW TRANSACTION FROM d WHERE STATUS = 'PREPARE'",
                 "SHOW TRANSACTION FROM d WHERE STATUS = 'PRECOMMITTED'"]
CLIENT_ERRORS, CONNECTION_LOST = range(2000, 3000), 2013
# A deadlock; and a backend that is away, or too few of them.
EXPECTED_ERRORS = {1213, 1105}


@dataclass
class Model:
    """One writer's rows. Each method changes them, and gives the statements that do the same."""

    writer: int
    items: dict[int, int] = field(default_factory=dict)
    notes: list[tuple[int, int]] = field(default_factory=list)
    sums: collections.Counter[int] = field(default_factory=collections.Counter)
    moves: int = 0

    def rows(self) -> list[tuple]:
        return sorted([("items", *row) for row in self.items.items()] + [("notes", *row) for row in self.notes] +
                      [("sums", *row) for row in self.sums.items()] + [("moves", 0, self.moves)])

    def query(self) -> str:
        own = f"WHERE writer = {self.writer}"
        return (f"SELECT 'items', k, v FROM items {own} UNION ALL SELECT 'notes', k, v FROM notes {own} "
                f"UNION ALL SELECT 'sums', k, v FROM sums {own} "
                f"UNION ALL SELECT 'moves', 0, COUNT(*) FROM moves {own} ORDER BY 1, 2, 3")

    def new_rows(self, chance: random.Random) -> tuple[list[tuple[int, int]], str]:
        rows = [(chance.randrange(KEYS), chance.randrange(10**9)) for _ in range(chance.randint(1, 6))]
        return rows, ", ".join(f"({k}, {self.writer}, {v})" for k, v in rows)

    def _some_keys(self, chance: random.Random) -> tuple[range, str]:
        first = chance.randrange(KEYS)
        keys = range(first, first + chance.choice([1, 4, 12]))
        return keys, f"WHERE writer = {self.writer} AND k BETWEEN {first} AND {keys[-1]}"

    def take(self, table: str, rows: list[tuple[int, int]]) -> None:
        for k, v in rows:
            if table == "sums":
                self.sums[k] += v
            else:
                self.items[k] = v

    def upsert(self, chance: random.Random) -> list[str]:
        table, (rows, values) = chance.choice(KEYED), self.new_rows(chance)
        self.take(table, rows)
        return [f"INSERT INTO {table} VALUES {values}"]

    def append(self, chance: random.Random) -> list[str]:
        rows, values = self.new_rows(chance)
        self.notes += rows
        return [f"INSERT INTO notes VALUES {values}"]

    def update_items(self, chance: random.Random) -> list[str]:
        keys, where = self._some_keys(chance)
        self.items = {k: v + (k in keys) for k, v in self.items.items()}
        return [f"UPDATE items SET v = v + 1 {where}"]

    def update_notes(self, chance: random.Random) -> list[str]:
        keys, where = self._some_keys(chance)
        self.notes = [(k, v + (k in keys)) for k, v in self.notes]
        return [f"UPDATE notes SET v = v + 1 {where}"]

    def delete_items(self, chance: random.Random) -> list[str]:
        keys, where = self._some_keys(chance)
        self.items = {k: v for k, v in self.items.items() if k not in keys}
        return [f"DELETE FROM items {where}"]

    def delete_notes(self, chance: random.Random) -> list[str]:
        keys, where = self._some_keys(chance)
        self.notes = [(k, v) for k, v in self.notes if k not in keys]
        return [f"DELETE FROM notes {where}"]

    def move(self, chance: random.Random) -> list[str]:
        account, amount = chance.randrange(ACCOUNTS), chance.randint(-1000, 1000)
        self.moves += 1
        return [f"UPDATE accounts SET balance = balance + {amount} WHERE account = {account}",
                f"INSERT INTO moves VALUES ({self.writer}, {account}, {amount})"]


SINGLE_STATEMENTS = [*[Model.upsert] * 4, Model.append, Model.update_items, Model.update_notes,
                     Model.delete_items, Model.delete_notes]
ALL_CHANGES = [*SINGLE_STATEMENTS, *[Model.move] * 4]


def describe_state(cluster: FaultyCluster) -> str:
    lines = []
    try:
        with cluster.connect(read_timeout=5) as connection, connection.cursor() as cursor:
            for query in STATE_QUERIES:
                cursor.execute(query)
                lines += [f"-- {query}", *map(str, cursor.fetchall())]
    except pymysql.MySQLError as error:
        lines.append(f"-- the frontend does not answer: {error}")
    for node in cluster.nodes():
        lines += [f"-- {node.folder.name}'s log", *node.log().splitlines()[-10:]]
    return "\n".join(lines)


class Writer:
    def __init__(self, cluster: FaultyCluster, number: int, seed: int) -> None:
        self.cluster, self.chance = cluster, random.Random(f"{seed} {number}")
        self.model = Model(number)
        self.in_doubt: Model | None = None  # what a commit that got no answer may have made of it
        self.connections: dict[str, pymysql.Connection] = {}
        self.counts: collections.Counter[str] = collections.Counter()
        self.last_statement, self.sent_at = "", 0.0

    def sql(self, group: str, statement: str) -> list[tuple]:
        self.last_statement, self.sent_at = statement, time.monotonic()
        if group not in self.connections:
            self.connections[group] = self.cluster.connect(group, "d", read_timeout=30)
        with self.connections[group].cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def disconnect(self) -> None:
        while self.connections:
            with contextlib.suppress(pymysql.MySQLError):
                self.connections.popitem()[1].close()

    def check(self, group: str, model: Model) -> None:
        rows = self.sql(group, model.query())
        assert rows == model.rows(), (f"{group} shows writer {model.writer} {set(rows) - set(model.rows())} "
                                      f"and lacks {set(model.rows()) - set(rows)}")
        assert not (unbalanced := self.sql(group, UNBALANCED)), f"{group} shows accounts that are off by {unbalanced}"

    def check_committed(self, group: str) -> None:
        if self.in_doubt and self.sql(group, self.model.query()) == self.in_doubt.rows():
            self.model = self.in_doubt
        self.in_doubt = None
        self.check(group, self.model)

    def commit(self, group: str, statement: str, changed: Model) -> None:
        try:
            self.sql(group, statement)
        except pymysql.MySQLError as error:
            if error.args[0] == CONNECTION_LOST:
                self.in_doubt = changed
                self.counts["in doubt"] += 1
            raise
        self.model = changed
        self.counts["committed"] += 1

    def transact(self, group: str) -> None:
        changed = copy.deepcopy(self.model)
        self.sql(group, "BEGIN")
        saved = None
        for change in self.chance.choices(ALL_CHANGES, k=self.chance.choices([1, 2, 4, 40], [10, 20, 10, 1])[0]):
            for statement in change(changed, self.chance):
                self.sql(group, statement)
            if self.chance.random() < 0.1:
                self.check(group, changed)
            if self.chance.random() < 0.05:
                self.sql(group, "ROLLBACK TO s" if saved else "SAVEPOINT s")
                changed, saved = (saved, None) if saved else (changed, copy.deepcopy(changed))
        if self.chance.random() < 0.15:
            self.sql(group, "ROLLBACK")
        else:
            self.commit(group, "COMMIT", changed)

    def conclude(self, group: str, label: str, operation: str, repeated: tuple[str, ...]) -> bool:
        """`repeated` has the refusals which say that there is nothing left to do."""
        with contextlib.suppress(OSError, http.client.HTTPException):
            headers = {"label": label, "txn_operation": operation}
            reply = Call(self.cluster, "/api/d/_stream_load_2pc", 0, headers, user=group).reply()
            assert operation == "abort" or "not found" not in reply["msg"], reply
            return reply["status"] == "Success" or any(words in reply["msg"] for words in repeated)
        return False

    def load_in_two_phases(self, group: str) -> None:
        table, (rows, _) = self.chance.choice(KEYED), self.model.new_rows(self.chance)
        body = "".join(f"{k}\t{self.model.writer}\t{v}\n" for k, v in rows)
        label, prepared = f"load_{self.chance.getrandbits(64)}", False
        with contextlib.suppress(OSError, http.client.HTTPException):
            headers = {"label": label, "two_phase_commit": "true"}
            prepared = stream_load(self.cluster, f"d.{table}", body, headers, user=group)["Status"] == "Success"
        if prepared and self.chance.random() < 0.8:
            wait_for("a commit", lambda: self.conclude(group, label, "commit", ("already visible",)), seconds=60)
            self.model.take(table, rows)
            self.counts["committed in two phases"] += 1
        else:
            wait_for("an abort", lambda: self.conclude(group, label, "abort", ("aborted", "not found")), seconds=60)

    def act(self) -> None:
        group, choice = self.chance.choice(list(GROUPS)), self.chance.random()
        if self.in_doubt or choice < 0.2:
            self.check_committed(group)
        elif choice < 0.3:
            self.load_in_two_phases(group)
        elif choice < 0.65:
            self.transact(group)
        else:
            changed = copy.deepcopy(self.model)
            [statement] = self.chance.choice(SINGLE_STATEMENTS)(changed, self.chance)
            self.commit(group, statement, changed)

    def describe_failure(self, error: pymysql.MySQLError) -> str:
        """A wait well past the read timeout means that the test itself was paused."""
        return (f"writer {self.model.writer} got {error} after {time.monotonic() - self.sent_at:.1f} s from: "
                f"{self.last_statement}\n{describe_state(self.cluster)}")

    def run(self, stop: threading.Event, pause: float = 0) -> None:
        while not stop.wait(pause):
            try:
                self.act()
            except pymysql.MySQLError as error:
                if "timed out" in str(error) or error.args[0] not in {*EXPECTED_ERRORS, *CLIENT_ERRORS}:
                    raise AssertionError(self.describe_failure(error)) from error
                self.counts[f"error {error.args[0]}"] += 1
                self.disconnect()
                time.sleep(0.02)
        self.disconnect()


def set_up(cluster: FaultyCluster) -> None:
    for group, size in GROUPS.items():
        for _ in range(size):
            cluster.add_backend("--tag", group, "--threads", 2)
        cluster.sql(f"CREATE USER {group} IDENTIFIED BY '{cluster.password}'",
                    f"SET PROPERTY FOR '{group}' 'resource_tags.location' = '{group}'")
    cluster.sql("CREATE DATABASE d", *(f"GRANT SELECT_PRIV, LOAD_PRIV ON d.* TO {group}" for group in GROUPS),
                *(f"CREATE TABLE d.{name} {definition} PROPERTIES ('replication_allocation' = '{ALLOCATION}')"
                  for name, definition in TABLES.items()),
                "INSERT INTO d.accounts VALUES " + ", ".join(f"({account}, 0)" for account in range(ACCOUNTS)))


def crash_at_a_step(cluster: FaultyCluster, node: Node, chance: random.Random) -> bool:
    """False if the daemon took too few such steps in time, and lives."""
    steps = chance.choices([Step.WRITE | Step.SYNC, Step.SYNC, Step.RENAME | Step.UNLINK], [5, 4, 1])[0]
    cluster.disk(node).crash_after(chance.randint(1, 40 if Step.WRITE in steps else 6), steps)
    with contextlib.suppress(subprocess.TimeoutExpired):
        node.process.wait(0.5 if Step.SYNC in steps else 2)
    cluster.disk(node).crash_after(0, steps)
    return node.process.poll() is not None


def kill_some(cluster: FaultyCluster, chance: random.Random, counts: collections.Counter[str]) -> None:
    first = chance.choice([*cluster.nodes(), cluster.frontend])
    counts["at a step"] += chance.random() < 0.8 and crash_at_a_step(cluster, first, chance)
    victims = cluster.nodes() if chance.random() < 0.2 else [first]
    for node in victims:
        node.process.kill()
    loses_power = chance.random() < 0.6
    counts["power cuts"] += loses_power
    for node in victims:
        node.process.wait()
        if loses_power:
            cluster.disk(node).cut_power(chance)
    cluster.check()
    for node in victims:
        node.start()


def await_commits(writers: list[Writer], running: list[Future], more: int) -> None:
    def commits() -> int:
        for future in filter(Future.done, running):
            future.result()
        return sum(writer.counts["committed"] for writer in writers)

    goal = commits() + more
    wait_for("commits", lambda: commits() >= goal, seconds=60)


def check_writers(writers: list[Writer]) -> collections.Counter[str]:
    """Once they have stopped. Gives their counts."""
    for writer in writers:
        for group in GROUPS:
            writer.check_committed(group)
        writer.disconnect()
    return sum((writer.counts for writer in writers), collections.Counter())


def has_only_committed_files(cluster: FaultyCluster) -> bool:
    """Every backend has a replica of every tablet, or else of none."""
    stored = sum(len(list((node.folder / "data").iterdir())) for node in cluster.backends)
    if cluster.default_store:
        return stored == 0 and has_only_used_objects(cluster, cluster.default_store, cluster.folder.name)
    tablets = [row for table in TABLES for row in cluster.sql(f"SHOW TABLETS FROM d.{table}", named=True)]
    return stored == sum(int(row["VersionCount"]) for row in tablets)


def check_no_reference_is_left(cluster: FaultyCluster) -> None:
    cluster.sql("DROP DATABASE d FORCE")
    wait_for("empty bucket", lambda: not stored_objects(cluster.default_store, cluster.folder.name))


def run(seed: int, kills: int) -> None:
    chance, counts, stop = random.Random(seed), collections.Counter(), threading.Event()
    with FaultyCluster(0) as cluster, ThreadPoolExecutor(WRITERS) as pool:
        set_up(cluster)
        writers = [Writer(cluster, number, seed) for number in range(WRITERS)]
        running = [pool.submit(writer.run, stop) for writer in writers]
        try:
            for _ in range(kills):
                await_commits(writers, running, chance.randint(1, 10))
                kill_some(cluster, chance, counts)
                cluster.wait_until_ready()
        finally:
            stop.set()
        for future in running:
            future.result()
        counts += check_writers(writers)
        assert "has no record of" not in cluster.frontend.log(), "a crash left files that will never be deleted"
        wait_for("end to the files that crashes left", lambda: has_only_committed_files(cluster), seconds=90)
        if cluster.default_store:
            check_no_reference_is_left(cluster)
    print(f"seed {seed}, {kills} kills: " + ", ".join(f"{count} {name}" for name, count in sorted(counts.items())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--shared", action="store_true", help="keep the tables in a SeaweedFS")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        if options.shared:
            stack.enter_context(shared_by_default(stack.enter_context(ObjectStore())))
        run(options.seed, options.kills)
