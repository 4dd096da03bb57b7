"""Measures what one group's work does to the latency of another's, and how exactly workload groups share the CPU.

Run it after `make`, as:  tests/bench/run isolation [--chart docs/isolation.svg]

docs/isolation.md gives the method.
"""

import argparse
import contextlib
import gc
import itertools
import os
import random
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import duckdb
import MySQLdb

from engines import Bulkhead
from harness.cluster import CLIENT_PATH, Cluster, die_with_parent, wait_for
from harness.shares import saturate
from isolation_chart import Bar, draw
from serve import dashboard_queries
from workloads import Table, Workload, weblog

ONLINE_CORE, OFFLINE_CORE = sorted(os.sched_getaffinity(0))[:2]
FLOOD_CONNECTIONS = 8
MEAN_PAUSE_S = 0.0005

# While it is entered, the neighbours are at work. What it gives says whether they have more to do.
Disturbance = contextlib.AbstractContextManager[Callable[[], bool]]


@contextlib.contextmanager
def pinned(*cores: int) -> Iterator[None]:
    """Processes that are started meanwhile stay there."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def as_text(table: Table, first_site: int) -> Path:
    text = table.parquet.with_name(f"sites_from_{first_site}.tsv")
    if not text.exists():
        draft = text.with_suffix(".partial")
        duckdb.sql(f"COPY (SELECT * REPLACE (site_id + {first_site} AS site_id) FROM '{table.parquet}') "
                   f"TO '{draft}' (DELIM '\t', QUOTE '', NULLSTR '\\N', HEADER false)")
        draft.rename(text)
    return text


class Dashboard:
    """The online user: one connection, which pauses at random between queries and checks every answer."""

    def __init__(self, cluster: Cluster) -> None:
        self.connection = MySQLdb.connect(host="127.0.0.1", port=cluster.port, user="online", database="bench",
                                          password=cluster.password, charset="utf8mb4", autocommit=True, conv={})
        self.answers = {sql: self.ask(sql) for sql in dashboard_queries(800)}

    def ask(self, sql: str) -> tuple:
        self.connection.query(sql)
        return self.connection.store_result().fetch_row(0)

    def measure(self, seconds: float, goes_on: Callable[[], bool] = bool) -> list[float]:
        """Each query's milliseconds."""
        latencies, pauses, end = [], random.Random(1), time.perf_counter() + seconds
        for sql, expected in itertools.cycle(self.answers.items()):
            time.sleep(pauses.uniform(0, 2 * MEAN_PAUSE_S))
            start = time.perf_counter()
            answer = self.ask(sql)
            latencies.append((time.perf_counter() - start) * 1000)
            assert answer == expected, f"a wrong answer to {sql}"
            if start > end and not goes_on():
                break
        return latencies


class Neighbours:
    """The offline user. Its clients are `mysql` processes on offline's core, which mostly wait."""

    def __init__(self, cluster: Cluster, workload: Workload) -> None:
        self.cluster, self.queries = cluster, [query.sql for query in workload.queries.values()]
        self.other_sites = as_text(workload.tables[0], first_site=10_000)

    @contextlib.contextmanager
    def client(self, statements: list[str]) -> Iterator[subprocess.Popen]:
        command = [shutil.which("mysql", path=CLIENT_PATH), "--no-defaults", "--host=127.0.0.1", "--user=offline",
                   f"--port={self.cluster.port}", "--local-infile", "--default-character-set=utf8mb4", "bench"]
        with tempfile.TemporaryFile("w") as script:
            script.writelines(f"{statement};\n" for statement in statements)
            script.seek(0)
            process = subprocess.Popen(command, env={"MYSQL_PWD": self.cluster.password}, stdin=script,
                                       stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=die_with_parent)
        os.sched_setaffinity(process.pid, [OFFLINE_CORE])
        with process:
            try:
                yield process
            finally:
                process.kill()

    def running(self) -> int:
        return sum(row["User"] == "offline" and row["Command"] == "Query"
                   for row in self.cluster.sql("SHOW PROCESSLIST", named=True))

    @contextlib.contextmanager
    def flooding(self, group: str = "normal") -> Iterator[list[subprocess.Popen]]:
        with contextlib.ExitStack() as stack:
            orders = [random.sample(self.queries, len(self.queries)) for _ in range(FLOOD_CONNECTIONS)]
            clients = [stack.enter_context(self.client([f"SET workload_group = {group}", *order * 100]))
                       for order in orders]
            wait_for("flood", lambda: self.running() == FLOOD_CONNECTIONS)
            yield clients
        wait_for("end of the flood", lambda: self.running() == 0)

    @contextlib.contextmanager
    def flood(self, group: str = "normal") -> Iterator[Callable[[], bool]]:
        with self.flooding(group) as clients:
            yield bool
            for client in clients:
                assert client.poll() is None, f"the flood stopped: {client.stderr.read()}"

    @contextlib.contextmanager
    def freeze(self) -> Iterator[Callable[[], bool]]:
        with self.flooding(), self.cluster.backends[-1].frozen():
            yield bool
        self.cluster.wait_until_ready()

    @contextlib.contextmanager
    def kill(self) -> Iterator[Callable[[], bool]]:
        backend = self.cluster.backends[-1]
        with self.flooding():
            backend.process.kill()
            yield bool
        backend.process.wait()
        with pinned(OFFLINE_CORE):
            backend.start()
        self.cluster.wait_until_ready()

    @contextlib.contextmanager
    def load(self) -> Iterator[Callable[[], bool]]:
        with self.client([f"LOAD DATA LOCAL INFILE '{self.other_sites}' INTO TABLE views"]) as client:
            yield lambda: client.poll() is None
            assert client.wait() == 0, f"the load failed: {client.stderr.read()}"


@contextlib.contextmanager
def cluster_of(workload: Workload, backends: dict[str, list[int]], tags: dict[str, str]) -> Iterator[Cluster]:
    """`backends` has each one's tag and cores, and `tags` each user's tag."""
    with pinned(ONLINE_CORE), Cluster(0) as cluster:
        for tag, cores in backends.items():
            with pinned(*cores):
                cluster.add_backend("--tag", tag, "--threads", len(cores))
        for user, tag in tags.items():
            cluster.sql(f"CREATE USER {user} IDENTIFIED BY '{cluster.password}'", f"GRANT ALL ON *.* TO {user}",
                        f"SET PROPERTY FOR '{user}' 'resource_tags.location' = '{tag}'")
        [table] = workload.tables
        allocation = ", ".join(f"tag.location.{tag}: 1" for tag in backends)
        Bulkhead(cluster, allocation=allocation).load(table, as_text(table, first_site=0))
        yield cluster


def is_idle(cluster: Cluster) -> bool:
    """Or the merges and copies that follow a load would count against the next spell."""
    before = [node.cpu_seconds() for node in cluster.backends]
    time.sleep(0.1)
    return before == [node.cpu_seconds() for node in cluster.backends]


def percentile(latencies: list[float], percent: float) -> float:
    return statistics.quantiles(latencies, n=1000, method="inclusive")[round(percent * 10) - 1]


def summarise(title: str, spells: list[list[float]]) -> Bar:
    everything = list(itertools.chain(*spells))
    p99s = [percentile(spell, 99) for spell in spells]
    return Bar(title, len(everything), percentile(everything, 50), statistics.median(p99s), min(p99s), max(p99s),
               percentile(everything, 99.9))


def run_trials(cluster: Cluster, trials: dict[str, Callable[[], Disturbance]],
               options: argparse.Namespace) -> list[Bar]:
    """Each round has a quiet spell and one of each trial, so that the machine's drift falls on them all."""
    dashboard = Dashboard(cluster)
    chosen = {title: disturb for title, disturb in trials.items() if re.search(options.only, title)}
    trials = {"quiet": partial(contextlib.nullcontext, bool), **chosen}
    spells: dict[str, list[list[float]]] = {title: [] for title in trials}
    for _ in range(options.rounds):
        for title, disturb in trials.items():
            wait_for("idle backends", partial(is_idle, cluster))
            with disturb() as goes_on:
                spells[title].append(dashboard.measure(options.seconds, goes_on))
    return [summarise(title, spells[title]) for title in trials]


def resource_groups(workload: Workload, options: argparse.Namespace) -> list[Bar]:
    backends = {"online": [ONLINE_CORE], "offline": [OFFLINE_CORE]}
    with cluster_of(workload, backends, {"online": "online", "offline": "offline"}) as cluster:
        offline = Neighbours(cluster, workload)
        return run_trials(cluster, {"offline is flooded": offline.flood, "offline is frozen": offline.freeze,
                                    "offline is killed": offline.kill,
                                    "offline loads the same table": offline.load}, options)


def shared_backend(workload: Workload, options: argparse.Namespace) -> list[Bar]:
    backends = {"shared": [ONLINE_CORE, OFFLINE_CORE]}
    with cluster_of(workload, backends, {"online": "shared", "offline": "shared"}) as cluster:
        cluster.sql("CREATE WORKLOAD GROUP reports PROPERTIES ('cpu_share' = '256')",
                    "GRANT USAGE_PRIV ON WORKLOAD GROUP 'reports' TO offline")
        offline = Neighbours(cluster, workload)
        cluster.sql("USE bench", *offline.queries)  # the first use of a dictionary decodes it
        return run_trials(cluster, {"flooded, no workload groups": offline.flood,
                                    "flooded from a lighter group": partial(offline.flood, "reports")}, options)


def report(heading: str, bars: list[Bar]) -> None:
    print(f"\n{heading}\n{'ms':30} queries    p50    p99  (least   most)  p99.9  p99 over quiet")
    for bar in bars:
        print(f"{bar.title:30} {bar.queries:7} {bar.p50:6.2f} {bar.p99:6.2f}  ({bar.least:5.2f} {bar.most:6.2f})"
              f" {bar.p999:6.2f}  {bar.p99 / bars[0].p99:.2f}x", flush=True)


def cpu_shares(seconds: float) -> None:
    with Cluster(1, "--threads", 2) as cluster:
        heavy, light = saturate(cluster, seconds, "'cpu_share' = '3072'", "'cpu_share' = '1024'").groups
        print(f"\nWeighted 3:1, two groups had CPU time of {heavy / light:.2f}:1")
        limited = saturate(cluster, seconds, "'cpu_hard_limit' = '30%'")
        print(f"With a hard limit of 30%, the backend's process used {limited.process / 2:.1%} of its two cores")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="millions of rows in the table, and in each load")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="of each spell; a load's lasts until it commits")
    parser.add_argument("--only", default="", help="runs the trials whose titles match this")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    workload, panels = weblog("weblog", options.scale), {}
    gc.disable()  # its pauses would count as the server's
    for heading, measure in (("Resource groups: a backend and a core each", resource_groups),
                             ("One backend on both cores", shared_backend)):
        panels[heading] = measure(workload, options)
        report(heading, panels[heading])
    if options.chart:
        options.chart.write_text(draw(panels))
    cpu_shares(2 * options.seconds)


if __name__ == "__main__":
    main()
