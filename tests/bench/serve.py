"""Races Bulkhead against its peers at serving: key lookups, small queries on many connections, and large results.

Run it after `make`, as:  tests/bench/run point   (or dashboards, stream, or frontends)

Servers and clients share the machine's cores. The engines take turns, and each figure is the median of the rounds.
Every server has its default settings, except that MySQL gets a buffer pool that holds its data.
"""

import argparse
import contextlib
import random
import re
import statistics
import string
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from engines import CONNECTIONS_MAX, Bulkhead, ClickHouse, DuckDB
from harness.cluster import Cluster
from harness.ensemble import Ensemble
from harness.mysql import MySQLServer, mysql_server
from harness.outage import kill_leader_under_load
from race import difference, load
from workloads import HERE, read_queries, weblog

Server = Cluster | MySQLServer


def medians(rounds: int, contenders: dict[str, Callable[[], float]]) -> dict[str, float]:
    """A first round warms them up."""
    measured = [{name: measure() for name, measure in contenders.items()} for _ in range(1 + rounds)][1:]
    return {name: statistics.median(one[name] for one in measured) for name in contenders}


def compare(title: str, rounds: int, contenders: dict[str, Callable[[], float]]) -> None:
    """Each contender measures a rate."""
    rates = medians(rounds, contenders)
    ours = rates.pop("bulkhead")
    peers = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
    print(f"{title}: bulkhead {ours:,.0f}, {peers}; {ours / max(rates.values()):.2f}x the fastest peer", flush=True)


def query(server: Server, *statements: str, database: str | None = "bench") -> list[tuple]:
    with server.connect(database=database) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall())


@contextlib.contextmanager
def bulkhead_and_mysql() -> Iterator[dict[str, Server]]:
    with Cluster(1) as cluster, mysql_server("--innodb-buffer-pool-size=2G", "--local-infile") as mysql:
        for server in (cluster, mysql):
            query(server, "CREATE DATABASE bench", database=None)
        yield {"bulkhead": cluster, "mysql": mysql}


def sysbench(server: Server, *arguments: object) -> str:
    login = ["--mysql-host=127.0.0.1", f"--mysql-port={server.port}", "--mysql-user=root",
             f"--mysql-password={server.password}", "--mysql-db=bench", "--mysql-ignore-errors="]
    return subprocess.run(["sysbench", *login, *map(str, arguments)], stdout=subprocess.PIPE, text=True,
                          check=True).stdout


def sysbench_rate(server: Server, connections: int, seconds: int, *arguments: object) -> float:
    report = sysbench(server, f"--threads={connections}", f"--time={seconds}", *arguments, "run")
    return float(re.search(r"queries: +\d+ +\(([\d.]+) per sec", report)[1])


def check_points(server: Server, rows: int) -> None:
    """sysbench ignores answers and its data is random, so a sample of lookups is checked against a scan."""
    expected = query(server, "SELECT id, c FROM sbtest1 WHERE id % 997 = 0")
    assert len(expected) == rows // 997
    with server.connect(database="bench") as connection, connection.cursor() as cursor:
        for key, text in expected:
            cursor.execute(f"SELECT c FROM sbtest1 WHERE id={key}")
            assert cursor.fetchall() == ((text,),), f"a wrong answer for id {key}"


def point_test(rows: int) -> list[str]:
    return ["oltp_point_select", f"--table-size={rows}", "--auto_inc=off", "--create_secondary=off"]


def point(options: argparse.Namespace) -> None:
    """sysbench oltp_point_select on 16 connections, prepared and as text."""
    test = point_test(options.rows)
    with bulkhead_and_mysql() as servers:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda server: sysbench(server, *test, "prepare"), servers.values()))
        for server in servers.values():
            check_points(server, options.rows)
        for title, mode in (("prepared", "auto"), ("text", "disable")):
            compare(f"{title} point selects a second", options.rounds,
                    {name: partial(sysbench_rate, server, 16, options.seconds, *test, f"--db-ps-mode={mode}")
                     for name, server in servers.items()})


def insert_micros(server: Cluster) -> float:
    """The median, of rows inserted one after another."""
    times = []
    with server.connect(database="bench") as connection:
        for number in range(100):
            start = time.perf_counter()
            connection.query(f"INSERT INTO events VALUES ({number})")
            times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def frontends(options: argparse.Namespace) -> None:
    """Point selects and an insert's latency on a lone frontend, and on three with three members of etcd; failover."""
    test = point_test(options.rows)
    with Cluster(1) as lone, Ensemble(members=3) as ensemble:
        for cluster in lone, ensemble:
            query(cluster, "CREATE DATABASE bench", "CREATE TABLE bench.events (n INT)", database=None)
            sysbench(cluster, *test, "prepare")
        servers = {"lone": lone, "leader": ensemble.leader().view(), "follower": ensemble.followers()[0].view()}
        for server in servers.values():
            check_points(server, options.rows)
        measures = {"point selects a second": lambda server: sysbench_rate(server, 16, options.seconds, *test),
                    "microseconds an insert": insert_micros}
        for title, measure in measures.items():
            found = medians(options.rounds, {name: partial(measure, server) for name, server in servers.items()})
            listed = ", ".join(f"{name} {value:,.0f} ({value / found['lone']:.2f}x)" for name, value in found.items())
            print(f"{title}: {listed}", flush=True)
        for number in range(options.rounds):
            outage = kill_leader_under_load(ensemble, f"bench.killed{number}")
            print(f"leader killed: writes resumed in {outage.seconds_without_writes:.1f} s;"
                  f" no read failed, and the slowest took {outage.slowest_read:.2f} s", flush=True)


def dashboard_queries(count: int) -> list[str]:
    """Any site is as likely as another, so most queries read a few hundred rows and some many thousands."""
    panels = [string.Template(query.sql) for query in read_queries(HERE / "dashboard_queries.sql").values()]
    draw = random.Random(1).randrange
    return [panels[number % len(panels)].substitute(site=draw(6500), first=f"2026-07-{draw(1, 16):02}",
                                                    last=f"2026-07-{draw(16, 32)}", slow=draw(2000))
            for number in range(count)]


def dashboards(options: argparse.Namespace) -> None:
    """Small aggregations on 64 connections. The peers are embedded, and so spared the network."""
    queries = dashboard_queries(20000)
    with tempfile.TemporaryDirectory() as folder, Cluster(1) as cluster:
        scratch = Path(folder)
        duckdb, clickhouse, bulkhead = DuckDB(scratch), ClickHouse(scratch), Bulkhead(cluster)
        with clickhouse.process:
            load([duckdb, clickhouse, bulkhead], weblog("weblog", options.rows / 1e6), scratch)
            for sql in queries[:200]:
                fault = difference(duckdb.query(sql), bulkhead.query(sql))
                assert not fault, f"{sql}: {fault}"
            (scratch / "queries").write_text("\n".join(queries))
            contenders = {peer.name: partial(peer.throughput, queries, CONNECTIONS_MAX, options.seconds)
                          for peer in (duckdb, clickhouse)}
            contenders["bulkhead"] = partial(sysbench_rate, cluster, CONNECTIONS_MAX, options.seconds,
                                             HERE / "replay.lua", f"--queries={scratch}/queries")
            compare("dashboard queries a second", options.rounds, contenders)


def drain(server: Server, sql: str) -> int:
    """Counts a result's bytes as they arrive. Any client that decoded them would be slower than both servers."""
    with server.connect(database="bench", ssl_disabled=True) as connection:
        wire, room = connection._sock, memoryview(bytearray(1 << 20))
        wire.sendall((len(sql) + 1).to_bytes(4, "little") + b"\3" + sql.encode())
        total, tail = 0, b""
        while total < 4096 or not re.fullmatch(rb"\x05\0\0.\xfe....", tail, re.DOTALL):  # the closing EOF packet
            size = wire.recv_into(room)
            assert size and (total or room[4] != 0xFF), f"the query failed: {bytes(room[:size])!r}"
            total, tail = total + size, (tail + room[max(size - 9, 0) : size])[-9:]
        return total


def stream(options: argparse.Namespace) -> None:
    """One result of ten million rows: a table of numbers, times and text, as many times over as that takes."""
    columns = "id BIGINT NOT NULL, customer INT, amount DECIMAL(12, 2), placed DATETIME, city VARCHAR(20)"
    draw, repeats = random.Random(1).randrange, max(10_000_000 // options.rows, 1)
    sql = " UNION ALL ".join(["SELECT * FROM sales"] * repeats)
    with bulkhead_and_mysql() as servers, tempfile.NamedTemporaryFile("w") as text:
        text.writelines(f"{key}\t{draw(10**6)}\t{draw(10**6) / 100}\t2026-07-{draw(1, 32)} 12:{draw(60)}:{key % 60}"
                        f"\tcity {draw(5000)}\n" for key in range(options.rows))
        text.flush()
        for server in servers.values():
            with server.connect(database="bench", local_infile=True) as connection, connection.cursor() as cursor:
                cursor.execute(f"CREATE TABLE sales ({columns}, PRIMARY KEY (id))")
                cursor.execute(f"LOAD DATA LOCAL INFILE '{text.name}' INTO TABLE sales")
        ours, theirs = (sorted(query(server, "SELECT * FROM sales WHERE id % 50 = 0")) for server in servers.values())
        assert ours == theirs, "the rows differ"
        sizes = []

        def rate(server: Server) -> float:
            start = time.perf_counter()
            sizes.append(drain(server, sql))
            return options.rows * repeats / (time.perf_counter() - start)

        compare("rows streamed a second", options.rounds, {name: partial(rate, one) for name, one in servers.items()})
        assert max(sizes) - min(sizes) < 1000, "the results differ by more than their column definitions could"


def main() -> None:
    races = {race.__name__: race for race in (point, dashboards, stream, frontends)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
                                     epilog="\n".join(f"{name}: {race.__doc__}" for name, race in races.items()))
    parser.add_argument("race", choices=races)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the table")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=1, help="of each engine's turn in a round")
    options = parser.parse_args()
    races[options.race](options)


if __name__ == "__main__":
    main()
