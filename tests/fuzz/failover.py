"""Kills, freezes and partitions three frontends and three members of etcd, alone and several at once.

Meanwhile clients of every frontend write and read, and history.py then judges what they saw. After each round of
faults, writes must resume through every frontend with no help.

From tests/:  python3 -m fuzz.failover --faults 200
"""

import argparse
import collections
import contextlib
import hashlib
import http.client
import itertools
import random
import re
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import pymysql

from fuzz.history import History, Outcome, Read, Write
from harness.cluster import Node, wait_for
from harness.ensemble import Ensemble, Frontend
from harness.stream_load import Call, load_path

CLIENTS_PER_FRONTEND, PAUSE_SECONDS, PATIENCE_SECONDS = 2, 0.08, 3
LOAD_ATTEMPTS, WINDOW = 4, 100
FAULT_SECONDS = [0.2, 0.8, 1.6, 2.6, 4.2]  # round the ends of a read lease, a leader's trust, and its lease in etcd
SCHEMA = [
    "CREATE DATABASE d",
    "CREATE DATABASE made",
    "CREATE TABLE d.events (id BIGINT, part INT) DUPLICATE KEY(id) DISTRIBUTED BY HASH(part) BUCKETS 2",
    "CREATE TABLE d.registers (client INT, id BIGINT) UNIQUE KEY(client) DISTRIBUTED BY HASH(client) BUCKETS 1",
    "CREATE TABLE d.counter (k INT, n BIGINT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS 1",
    "CREATE TABLE d.counts (n BIGINT)",
    "INSERT INTO d.counter VALUES (0, 0)",
]
IN_DOUBT = {1180, *range(2000, 3000)}  # the server says so, or the connection is lost
# No disk or etcd, stopping, no backend, no peer, a lock, a deadlock, no leader, a lost transaction.
REFUSALS = {1030, 1053, 1105, 1158, 1205, 1213, 1290, 1317}


class Recorder:
    """The history so far. Any thread."""

    def __init__(self) -> None:
        self.history, self.lock = History(), threading.Lock()
        self.counts: collections.Counter[str] = collections.Counter()
        self.errors: collections.Counter[str] = collections.Counter()

    def begin(self, target: str) -> Write:
        with self.lock:
            write = Write(len(self.history.writes), target, time.monotonic())
            self.history.writes[write.id] = write
        return write

    def note_error(self, message: str) -> None:
        self.errors[re.sub(r"\d{4,}", "N", message)[:150]] += 1


class Client:
    """Has one connection to each frontend, and writes through its own."""

    def __init__(self, cluster: Ensemble, recorder: Recorder, home: Frontend, number: int, seed: int) -> None:
        self.cluster, self.recorder, self.home, self.number = cluster, recorder, home, number
        self.chance = random.Random(f"{seed} {number}")
        self.connections: dict[Frontend, pymysql.Connection] = {}
        self.acknowledged_at = 0.0  # when the last acknowledged write was sent

    def connect(self, frontend: Frontend) -> pymysql.Connection:
        if frontend not in self.connections:
            self.connections[frontend] = frontend.connect(read_timeout=PATIENCE_SECONDS)
        return self.connections[frontend]

    def close(self) -> None:
        while self.connections:
            self.connections.popitem()[1]._force_close()

    def query(self, frontend: Frontend, statement: str) -> pymysql.cursors.Cursor:
        try:
            cursor = self.connect(frontend).cursor()
            cursor.execute(statement)
        except pymysql.MySQLError as error:
            assert error.args[0] in IN_DOUBT | REFUSALS, f"{statement} at {frontend.folder.name}: {error}"
            self.recorder.note_error(f"{error.args[0]:,} {error.args[1]}")
            if frontend in self.connections and not self.connections[frontend].open:
                del self.connections[frontend]
            raise
        return cursor

    # Writes

    def commit(self, write: Write, *statements: str) -> None:
        """Only the last statement can commit."""
        write.outcome = Outcome.FAILED
        try:
            self.connect(self.home)
            for statement in statements[:-1]:
                self.query(self.home, statement)
            write.outcome = Outcome.UNKNOWN
            cursor = self.query(self.home, statements[-1])
        except pymysql.MySQLError as error:
            write.outcome = write.outcome if error.args[0] in IN_DOUBT else Outcome.FAILED
            if len(statements) > 1 and self.home in self.connections:
                with contextlib.suppress(pymysql.MySQLError):
                    self.query(self.home, "ROLLBACK")
            return
        write.outcome = Outcome.COMMITTED
        if len(statements) == 1 and (found := re.search(rb"'txnId':'(\d+)'", cursor._result.message or b"")):
            write.load = int(found[1])

    def insert(self) -> Write:
        write = self.recorder.begin("events")
        self.commit(write, f"INSERT INTO d.events VALUES ({write.id}, 0), ({write.id}, 1)")
        return write

    def upsert(self) -> Write:
        write = self.recorder.begin(str(self.number))
        self.commit(write, f"INSERT INTO d.registers VALUES ({self.number}, {write.id})")
        return write

    def transact(self) -> Write:
        write = self.recorder.begin("events")
        self.commit(write, "BEGIN", f"INSERT INTO d.events VALUES ({write.id}, 0)",
                    "UPDATE d.counter SET n = n + 1 WHERE k = 0", "INSERT INTO d.counts SELECT n FROM d.counter",
                    f"INSERT INTO d.events VALUES ({write.id}, 1)", "COMMIT")
        return write

    def create_table(self) -> Write:
        write = self.recorder.begin("tables")
        self.commit(write, f"CREATE TABLE made.t{write.id:09} (k INT)")
        return write

    def send_load(self, write: Write, frontend: Frontend) -> Outcome:
        body = f"{write.id}\t0\n{write.id}\t1\n".encode()
        try:
            call = Call(frontend.view(), load_path("d.events"), len(body), {"label": f"load{write.id}"})
        except OSError:
            return Outcome.FAILED
        try:
            call.socket.settimeout(PATIENCE_SECONDS)
            reply = call.send(body).reply()
        except (OSError, http.client.HTTPException):
            return Outcome.UNKNOWN
        if reply["Status"] == "Success":
            write.load = reply["TxnId"]
        if reply["Status"] == "Success" or reply.get("ExistingJobStatus") == "FINISHED":
            return Outcome.COMMITTED
        self.recorder.note_error(f"load: {reply['Message']}")
        return Outcome.UNKNOWN if re.search("outcome.* is unknown", reply["Message"]) else Outcome.FAILED

    def load(self) -> Write:
        """Sent again under its label, through any frontend, as a careful client would."""
        write, outcomes = self.recorder.begin("events"), set()
        for frontend in [self.home, *self.chance.choices(self.cluster.frontends, k=LOAD_ATTEMPTS - 1)]:
            outcomes.add(self.send_load(write, frontend))
            if Outcome.COMMITTED in outcomes:
                break
        write.outcome = next(best for best in (Outcome.COMMITTED, Outcome.UNKNOWN, Outcome.FAILED) if best in outcomes)
        return write

    def write(self, kind: Callable[["Client"], Write]) -> Write:
        write = kind(self)
        write.completed = time.monotonic()
        self.recorder.counts[f"writes {write.outcome.value}"] += 1
        if write.outcome is Outcome.COMMITTED:
            self.acknowledged_at = write.invoked
        return write

    # Reads

    def look(self, frontend: Frontend, target: str, ids: range) -> dict[int, int]:
        if target == "tables":
            digits = f"{ids.start:09}"[: -len(str(len(ids) - 1))]
            return {int(name[1:]): 1 for [name] in self.query(frontend, f"SHOW TABLES FROM made LIKE 't{digits}%'")}
        table, rows = ("events", f"id >= {ids.start}") if target == "events" else ("registers", f"client = {target}")
        return dict(self.query(frontend, f"SELECT id, COUNT(*) FROM d.{table} WHERE {rows} GROUP BY id"))

    def read(self, frontend: Frontend, target: str, near: int) -> None:
        start = near // WINDOW * WINDOW
        ids = range(start, start + WINDOW) if target == "tables" else range(max(start - WINDOW, 0), 10**9)
        with contextlib.suppress(pymysql.MySQLError):
            self.connect(frontend)
            invoked = time.monotonic()
            seen = self.look(frontend, target, ids)
            self.recorder.history.reads.append(Read(target, ids, invoked, time.monotonic(), seen, frontend.folder.name))
            self.recorder.counts["reads"] += 1

    def read_latest(self) -> None:
        self.read(self.home, "events", len(self.recorder.history.writes))

    def run(self, stop: threading.Event) -> None:
        """Each write is looked for at once, at any frontend that can answer."""
        with contextlib.closing(self):
            while not stop.wait(PAUSE_SECONDS):
                write = self.write(self.chance.choices(list(WRITES), list(WRITES.values()))[0])
                frontend = self.chance.choice(self.cluster.frontends)
                if frontend.is_running():
                    self.read(frontend, write.target, write.id)

    def watch(self, stop: threading.Event) -> None:
        """Unlike a writer, it is not held up while its frontend has no leader."""
        with contextlib.closing(self):
            while not stop.wait(PAUSE_SECONDS):
                self.read_latest()


WRITES = {Client.insert: 6, Client.upsert: 5, Client.transact: 3, Client.load: 5, Client.create_table: 1}


class Nemesis:
    """Each fault is a context, which undoes it on the way out."""

    def __init__(self, cluster: Ensemble, recorder: Recorder, seed: int) -> None:
        self.cluster, self.recorder, self.chance = cluster, recorder, random.Random(seed)

    @contextlib.contextmanager
    def kill(self, node: Node) -> Iterator[None]:
        node.kill()
        yield
        node.start()

    @contextlib.contextmanager
    def stop(self, node: Node) -> Iterator[None]:
        node.stop()
        self.cluster.check()
        yield
        node.start()

    def freeze(self, node: Node) -> contextlib.AbstractContextManager:
        return node.frozen()

    @contextlib.contextmanager
    def freeze_and_ambush(self, node: Frontend) -> Iterator[None]:
        """It wakes to a read and a write, before it can have heard what it missed."""
        reader, writer = (Client(self.cluster, self.recorder, node, -1, 0) for _ in range(2))
        with contextlib.closing(reader), contextlib.closing(writer), ThreadPoolExecutor(2) as pool:
            with contextlib.suppress(pymysql.MySQLError):
                reader.connect(node), writer.connect(node)
            with node.frozen():
                yield
                waiting = [pool.submit(reader.read_latest), pool.submit(writer.write, Client.insert)]
                time.sleep(0.03)
            for future in waiting:
                future.result()

    def partition_frontend(self, node: Frontend) -> contextlib.AbstractContextManager:
        etcd, colleagues = self.chance.choice([(True, True), (True, True), (True, False), (False, True)])
        return self.cluster.cut_off(node, etcd=etcd, colleagues=colleagues, backends=self.chance.random() < 0.2)

    def partition_member(self, node: Node) -> contextlib.AbstractContextManager:
        return self.cluster.etcd.cut_off(node)

    def choose_victims(self, count: int) -> list[Node]:
        """Leaders most often."""
        cluster = self.cluster
        nodes = [*cluster.frontends, *cluster.etcd.members, *[cluster.leader()] * 3, cluster.etcd.leader()]
        return list(dict.fromkeys(self.chance.sample(nodes, len(nodes))))[:count]

    def strike(self, count: int) -> None:
        with contextlib.ExitStack() as faults:
            for node in self.choose_victims(count):
                is_frontend = isinstance(node, Frontend)
                fault = self.chance.choice(FRONTEND_FAULTS if is_frontend else MEMBER_FAULTS)
                self.recorder.counts[f"{fault.__name__.split('_')[0]} {'frontend' if is_frontend else 'member'}"] += 1
                with (self.cluster.folder / "faults.log").open("a") as log:
                    print(time.strftime("%X", time.gmtime()), time.monotonic(), fault.__name__, node.folder.name,
                          file=log)
                faults.enter_context(fault(self, node))
                time.sleep(self.chance.choice(FAULT_SECONDS) / count**0.5)


FRONTEND_FAULTS = [*[Nemesis.kill, Nemesis.freeze_and_ambush, Nemesis.partition_frontend] * 3, Nemesis.stop]
MEMBER_FAULTS = [Nemesis.kill, Nemesis.freeze, Nemesis.partition_member]


class Battleground(Ensemble):
    """Its log is short, so that a frontend that has been away often needs a copy of the catalog."""

    def __init__(self, keep: Path | None) -> None:
        super().__init__(2, members=3, partitionable=True, frontend_options=("--etcd-log-versions", 20))
        self.keep = keep

    def __exit__(self, *details: object) -> None:
        for log in self.folder.glob("*.log") if self.keep else []:
            shutil.copy(log, self.keep)
        super().__exit__(*details)


def await_writes(cluster: Ensemble, writers: list[Client], running: list[Future]) -> None:
    healed = time.monotonic()

    def have_resumed() -> bool:
        for future in running:
            if future.done():
                future.result()
        for node in cluster.nodes():
            assert node.process.poll() is None, f"{node.folder.name} has exited:\n{node.log()[-3000:]}"
        return {writer.home for writer in writers if writer.acknowledged_at > healed} == set(cluster.frontends)

    wait_for("write through every frontend", have_resumed, seconds=30)


def read_catalog(frontend: Frontend) -> tuple[int, dict[str, str], list[int]]:
    """Its version, a digest of each of its tables, and the first load id of each term."""
    with contextlib.closing(sqlite3.connect(f"file:{frontend.folder}/catalog.db?mode=ro", uri=True)) as catalog:
        catalog.execute("BEGIN")
        tables = catalog.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        contents = {table: repr(catalog.execute(f"SELECT * FROM {table}").fetchall()) for [table] in tables}
        digests = {table: hashlib.sha256(rows.encode()).hexdigest()[:8] for table, rows in contents.items()}
        terms = sorted(int.from_bytes(key[:8]) for [key] in catalog.execute("SELECT key FROM load_spans"))
        return catalog.execute("SELECT version FROM counters").fetchone()[0], digests, terms


def conclude(cluster: Ensemble, recorder: Recorder, registers: int) -> None:
    history, catalogs = recorder.history, {}

    def are_level() -> bool:
        catalogs.update((frontend.folder.name, read_catalog(frontend)) for frontend in cluster.frontends)
        return len({version for version, _, _ in catalogs.values()}) == 1

    wait_for("one version in all catalogs", are_level)
    history.catalogs = {name: digests for name, (_, digests, _) in catalogs.items()}
    history.terms = catalogs["fe0"][2]
    history.counts = [count for [count] in cluster.sql("SELECT n FROM d.counts")]
    everything = range(10**9)
    with contextlib.closing(Client(cluster, recorder, cluster.frontend, -1, 0)) as client:
        for frontend, target in itertools.product(cluster.frontends, ["events", "tables", *map(str, range(registers))]):
            invoked, seen = time.monotonic(), client.look(frontend, target, everything)
            history.reads.append(Read(target, everything, invoked, time.monotonic(), seen, frontend.folder.name))
            if not target.isdigit():
                history.final[target] = seen


def record(seed: int, faults: int, keep: Path | None = None) -> Recorder:
    stop, recorder = threading.Event(), Recorder()
    with Battleground(keep) as cluster, ThreadPoolExecutor(16) as pool:
        cluster.sql(*SCHEMA)
        writers = [Client(cluster, recorder, home, number, seed)
                   for number, home in enumerate(cluster.frontends * CLIENTS_PER_FRONTEND)]
        running = [pool.submit(writer.run, stop) for writer in writers]
        running += [pool.submit(Client(cluster, recorder, home, -1, seed).watch, stop) for home in cluster.frontends]
        nemesis = Nemesis(cluster, recorder, seed)
        try:
            await_writes(cluster, writers, running)
            while faults > 0:
                count = min(nemesis.chance.choice([1, 1, 2, 2, 3]), faults)
                nemesis.strike(count)
                faults -= count
                await_writes(cluster, writers, running)
        finally:
            stop.set()
        for future in running:
            future.result()
        cluster.wait_until_ready()
        conclude(cluster, recorder, len(writers))
        recorder.counts["copies of the catalog"] = sum(node.log().count("took a copy") for node in cluster.frontends)
    recorder.counts["terms"] = len(recorder.history.terms)
    return recorder


def run(seed: int, faults: int, keep: Path | None = None, *, errors: bool = False) -> History:
    recorder = record(seed, faults, keep)
    for message, count in recorder.errors.most_common() if errors else []:
        print(f"{count:6}  {message}")
    print(f"seed {seed}: " + ", ".join(f"{name}: {count}" for name, count in sorted(recorder.counts.items())))
    violations = recorder.history.violations()
    assert not violations, f"{len(violations)} violations:\n" + "\n".join(violations[:20])
    return recorder.history


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=30)
    parser.add_argument("--keep", type=Path, help="a folder to copy the logs to")
    parser.add_argument("--errors", action="store_true", help="list the errors that clients were given")
    run(**vars(parser.parse_args()))
