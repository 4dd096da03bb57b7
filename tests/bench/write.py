"""Measures writes: where their work lands, how small ones keep up, and what they leave behind for scans.

Run it after `make`, as:  tests/bench/run load-cost   (or batches, inserts, compaction or objects)

Servers and clients share the machine's cores, and every server has its default settings.
"""

import argparse
import base64
import contextlib
import random
import selectors
import socket
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness.cluster import Cluster, wait_for
from harness.mysql import mysql_server
from harness.object_store import FaultyProxy, ObjectStore
from harness.stream_load import stream_load
from serve import compare, query, sysbench, sysbench_rate
from workloads import HERE

COLUMNS = "id BIGINT NOT NULL, customer INT, amount DECIMAL(12, 2), placed DATETIME, city VARCHAR(20)"
SCANS = ("SELECT count(*), sum(amount), max(placed) FROM {}",
         "SELECT city, count(*), sum(amount) FROM {} GROUP BY city ORDER BY 3 DESC, 1 LIMIT 10",
         "SELECT count(*), sum(amount) FROM {} WHERE customer < 50000 AND placed >= '2026-07-10'")
Rows = list[tuple[int, int, str, str, str]]


def make_rows(first: int, count: int) -> Rows:
    draw = random.Random(first).getrandbits
    return [(key, draw(20), f"{draw(13)}.{key % 100:02}", f"2026-07-{draw(4) + 10} 12:{draw(5) + 10}:{key % 60:02}",
             f"city {draw(12)}") for key in range(first, first + count)]


def as_text(rows: Rows) -> bytes:
    return "".join(f"{key}\t{who}\t{amount}\t{when}\t{city}\n" for key, who, amount, when, city in rows).encode()


def as_insert(table: str, rows: Rows) -> str:
    values = ",".join(f"({key},{who},{amount},'{when}','{city}')" for key, who, amount, when, city in rows)
    return f"INSERT INTO {table} VALUES {values}"


def create(cluster: Cluster, table: str, key: str = "DUPLICATE", allocation: str = "tag.location.default:3") -> None:
    query(cluster, "CREATE DATABASE IF NOT EXISTS bench", "USE bench", f"DROP TABLE IF EXISTS {table} FORCE",
          f"CREATE TABLE {table} ({COLUMNS}) {key} KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 4 "
          f"PROPERTIES ('replication_allocation' = '{allocation}')", database=None)


def check_keys(cluster: Cluster, table: str, rows: int) -> None:
    found = query(cluster, f"SELECT count(*), sum(id) FROM {table}")
    assert found == [(rows, rows * (rows - 1) // 2)], f"{table} has {found}"


@contextlib.contextmanager
def text_file(rows: int) -> Iterator[str]:
    with tempfile.NamedTemporaryFile() as file:
        for first in range(0, rows, 100_000):
            file.write(as_text(make_rows(first, min(100_000, rows - first))))
        file.flush()
        yield file.name


def bulk_load(cluster: Cluster, table: str, path: str, user: str = "root") -> float:
    with cluster.connect(user, "bench", ssl_disabled=True) as connection, connection.cursor() as cursor:
        start = time.perf_counter()
        cursor.execute(f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE {table}")
        return time.perf_counter() - start


def converse(wires: list[socket.socket], requests: list[bytes], is_answered: Callable[[bytes], bool]) -> float:
    """Seconds to send them all, one at a time on each wire. A driver's threads would cost more than the server."""
    waiting, unsent = selectors.DefaultSelector(), iter(requests)
    start = time.perf_counter()
    for wire, request in zip(wires, unsent, strict=False):
        wire.sendall(request)
        waiting.register(wire, selectors.EVENT_READ, bytearray())
    while waiting.get_map():
        for (wire, _, _, reply), _ in waiting.select():
            arrived = wire.recv(65536)
            assert arrived, "the server closed a connection"
            reply += arrived
            if not is_answered(bytes(reply)):
                continue
            reply.clear()
            if request := next(unsent, None):
                wire.sendall(request)
            else:
                waiting.unregister(wire)
    return time.perf_counter() - start


def send_inserts(cluster: Cluster, writers: int, statements: list[str]) -> float:
    def is_answered(reply: bytes) -> bool:
        whole = len(reply) > 4 and len(reply) == 4 + int.from_bytes(reply[:3], "little")
        assert not whole or reply[4] == 0, reply
        return whole

    packets = [(len(sql) + 1).to_bytes(4, "little") + b"\3" + sql.encode() for sql in statements]
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(cluster.connect(database="bench", ssl_disabled=True))
                       for _ in range(writers)]
        return converse([connection._sock for connection in connections], packets, is_answered)


def send_stream_loads(cluster: Cluster, writers: int, table: str, bodies: list[bytes]) -> float:
    def is_answered(reply: bytes) -> bool:
        whole = reply.rstrip().endswith(b"}")
        assert not whole or b'"Success"' in reply, reply
        return whole

    login, run = base64.b64encode(f"root:{cluster.password}".encode()).decode(), time.monotonic_ns()
    requests = [f"PUT /api/bench/{table}/_stream_load HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Basic {login}\r\n"
                f"label: batch_{run}_{number}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
                for number, body in enumerate(bodies)]
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(socket.create_connection(("127.0.0.1", cluster.http_port)))
                 for _ in range(writers)]
        return converse(wires, requests, is_answered)


def load_cost(options: argparse.Namespace) -> None:
    """Each backend's CPU while an offline user loads 20 million rows into online:2, offline:1, and just after."""
    rows = int(20_000_000 * options.scale)
    with Cluster(0) as cluster, text_file(rows) as path:
        *online, offline = nodes = [cluster.add_backend("--tag", tag) for tag in ("online", "online", "offline")]
        cluster.sql(f"CREATE USER etl IDENTIFIED BY '{cluster.password}'", "GRANT ALL ON *.* TO etl",
                    "SET PROPERTY FOR 'etl' 'resource_tags.location' = 'offline'")
        for key, loads in (("DUPLICATE", 1), ("UNIQUE", 2)):
            create(cluster, "sales", key, "tag.location.online:2, tag.location.offline:1")
            before = {node: node.cpu_seconds() for node in nodes}
            for _ in range(loads):
                bulk_load(cluster, "sales", path, "etl")
            time.sleep(options.rest / 4)
            spent = {node: node.cpu_seconds() - before[node] for node in nodes}
            check_keys(cluster, "sales", rows)
            shares = " and ".join(f"{spent[node] / spent[offline]:.1%}" for node in online)
            print(f"{key} KEY, loaded {loads} times: offline {spent[offline]:.2f} s of CPU, online {shares} of that")


def batches(options: argparse.Namespace) -> None:
    """500 writers of 10,000 batches of 500 rows, against one load of the same rows. Three replicas."""
    parts = [make_rows(number * 500, 500) for number in range(int(10_000 * options.scale))]
    rows, bodies = len(parts) * 500, [as_text(part) for part in parts]
    statements = [as_insert("sales", part) for part in parts]
    with Cluster(3) as cluster, tempfile.NamedTemporaryFile() as file:
        file.writelines(bodies)
        file.flush()
        ways = {"one LOAD DATA": partial(bulk_load, cluster, "sales", file.name),
                "INSERT": partial(send_inserts, cluster, 500, statements),
                "Stream Load": partial(send_stream_loads, cluster, 500, "sales", bodies)}

        def rate(write: Callable[[], float]) -> float:
            create(cluster, "sales")
            seconds = write()
            check_keys(cluster, "sales", rows)
            return rows / seconds

        measured = [{name: rate(write) for name, write in ways.items()} for _ in range(options.rounds)]
        rates = {name: statistics.median(one[name] for one in measured) for name in ways}
        for name, own in rates.items():
            print(f"{name}: {own:,.0f} rows a second, {own / rates['one LOAD DATA']:.2f}x the bulk rate")


def inserts(options: argparse.Namespace) -> None:
    """One-row INSERTs on 64 connections, to one replica. MySQL syncs its redo log, and keeps no binary log."""
    with Cluster(1) as cluster, mysql_server("--innodb-flush-method=O_DIRECT") as mysql, \
            tempfile.NamedTemporaryFile("w") as file:
        servers = {"bulkhead": cluster, "mysql": mysql}
        file.write("\n".join(as_insert("sales", [row]) for row in make_rows(0, 20_000)))
        file.flush()
        keyed = ["oltp_insert", "--table-size=1000", "--create_secondary=off"]
        for server in servers.values():
            query(server, "CREATE DATABASE bench", "USE bench", f"CREATE TABLE sales ({COLUMNS})", database=None)
            sysbench(server, *keyed, "prepare")
        for title, test in (("with no key", [HERE / "replay.lua", f"--queries={file.name}"]),
                            ("of sysbench oltp_insert", keyed)):
            compare(f"inserts a second, {title}", options.rounds,
                    {name: partial(sysbench_rate, server, 64, options.seconds, *test)
                     for name, server in servers.items()})


def compare_scans(cluster: Cluster, title: str, key: str, rest: float) -> None:
    time.sleep(rest)
    stored = sum(node.disk_bytes() for node in cluster.backends)
    create(cluster, "fresh", key)
    query(cluster, "INSERT INTO fresh SELECT * FROM sales")
    wait_for("empty logs", lambda: not any(any(Path(node.folder, "log").iterdir()) for node in cluster.backends))
    fresh = sum(node.disk_bytes() for node in cluster.backends) - stored
    with cluster.connect(database="bench") as connection, connection.cursor() as cursor:
        def scan(sql: str) -> tuple[float, tuple]:
            start = time.perf_counter()
            cursor.execute(sql)
            return time.perf_counter() - start, cursor.fetchall()

        ratios = []
        for sql in SCANS:
            pairs = [(scan(sql.format("sales")), scan(sql.format("fresh"))) for _ in range(61)]
            assert all(used[1] == new[1] for used, new in pairs), f"the copies differ in {sql}"
            ratios.append(statistics.median(used[0] / new[0] for used, new in pairs))
    print(f"{title}: scans take {', '.join(f'{ratio:.2f}x' for ratio in ratios)} the time on a fresh copy,"
          f" and the files {stored / fresh:.2f}x the space", flush=True)


def compaction(options: argparse.Namespace) -> None:
    """Scans a minute after 100,000 loads of 50 rows, and after updating a tenth of a table. Three replicas."""
    loads = int(100_000 * options.scale)
    with Cluster(3) as cluster:
        create(cluster, "sales")
        send_inserts(cluster, 8, [as_insert("sales", make_rows(number * 50, 50)) for number in range(loads)])
        check_keys(cluster, "sales", loads * 50)
        compare_scans(cluster, f"after {loads:,} small loads", "DUPLICATE", options.rest)
    with Cluster(3) as cluster, text_file(loads * 50) as path:
        create(cluster, "sales", "UNIQUE")
        bulk_load(cluster, "sales", path)
        query(cluster, "UPDATE sales SET amount = amount + 1 WHERE id % 10 = 3")
        compare_scans(cluster, "after updating a tenth", "UNIQUE", options.rest)


def send_from_threads(cluster: Cluster, writers: int, parts: list[Rows], over_http: bool) -> float:
    """As an application would, so that the client is the slow part."""
    def write(first: int) -> None:
        with cluster.connect(database="bench", ssl_disabled=True) as connection:
            for part in parts[first::writers]:
                if over_http:
                    assert stream_load(cluster, "bench.sales", as_text(part))["Status"] == "Success"
                else:
                    connection.cursor().executemany("INSERT INTO sales VALUES (%s, %s, %s, %s, %s)", part)

    start = time.perf_counter()
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(write, range(writers)))
    return time.perf_counter() - start


def objects(options: argparse.Namespace) -> None:
    """Every PUT, of merges too, for 10,000 loads of 500 rows from 500 writers to a shared table. Three backends."""
    parts = [make_rows(number * 500, 500) for number in range(int(10_000 * options.scale))]
    with ObjectStore() as store, FaultyProxy(store) as proxy, Cluster(3) as cluster:
        cluster.sql(store.create_vault("v", store.new_root(), proxy.port), "SET v AS DEFAULT STORAGE VAULT",
                    "CREATE DATABASE bench")
        ways = {"INSERT": lambda: send_inserts(cluster, 500, [as_insert("sales", part) for part in parts]),
                "Stream Load": lambda: send_stream_loads(cluster, 500, "sales", [as_text(part) for part in parts]),
                "INSERT, from threads": partial(send_from_threads, cluster, 500, parts, over_http=False),
                "Stream Load, from threads": partial(send_from_threads, cluster, 500, parts, over_http=True)}
        for key in ("DUPLICATE", "UNIQUE"):
            for name, write in ways.items():
                query(cluster, "DROP TABLE IF EXISTS sales FORCE", f"CREATE TABLE sales ({COLUMNS}) {key} KEY(id)")
                before, seconds = proxy.requests["PUT"], write()
                time.sleep(options.rest / 4)
                check_keys(cluster, "sales", len(parts) * 500)
                print(f"{key} KEY, {name}: {proxy.requests['PUT'] - before} objects in {seconds:.1f} s", flush=True)
        seconds = send_inserts(cluster, 1, [as_insert("sales", part) for part in parts[:200]])
        print(f"A lone writer: {seconds / len(parts[:200]) * 1000:.1f} ms for each load")


def main() -> None:
    trials = {trial.__name__.replace("_", "-"): trial for trial in (load_cost, batches, inserts, compaction, objects)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
                                     epilog="\n".join(f"{name}: {trial.__doc__}" for name, trial in trials.items()))
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--scale", type=float, default=1, help="of the rows or loads")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of each engine's turn in a round")
    parser.add_argument("--rest", type=float, default=60, help="seconds that merges are given")
    options = parser.parse_args()
    trials[options.trial](options)


if __name__ == "__main__":
    main()
