"""UNIQUE KEY tables under concurrent writers, merges and failures."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pymysql
import pytest

from groups import add_group, revive, segment_files, work_counters
from harness.cluster import wait_for
from harness.threads import alongside

TAGS = ("a", "b", "c")


def create(cluster, tags, buckets, key="BIGINT"):
    allocation = ",".join(f"tag.location.{tag}:1" for tag in tags)
    cluster.sql("CREATE DATABASE d",
                f"CREATE TABLE d.t (k {key}, v BIGINT) UNIQUE KEY(k) DISTRIBUTED BY HASH(k) BUCKETS {buckets} "
                f"PROPERTIES ('replication_allocation' = '{allocation}')")


def upsert(cluster, count, value, user, key="number"):
    cluster.sql(f"INSERT INTO d.t SELECT {key}, {value} FROM numbers('number' = '{count}')", user=user)


def totals(cluster, user):
    [row] = cluster.sql("SELECT count(*), count(DISTINCT k), sum(v) FROM d.t", user=user)
    return tuple(map(int, row))


@pytest.fixture
def groups(start_cluster):
    cluster = start_cluster(0)
    return cluster, {tag: add_group(cluster, tag, 1)[0] for tag in TAGS}


class Model:
    """Each statement writes its own number. It takes effect once, at a moment between its start and its answer;
    one that fails may have taken effect, or yet do so."""

    def __init__(self):
        self.lock = threading.Lock()
        self.statements = []

    def run(self, keys, send):
        statement = {"keys": keys, "began": time.monotonic(), "ended": float("inf")}
        with self.lock:
            number = len(self.statements)
            self.statements.append(statement)
        send(number)
        statement["ended"] = time.monotonic()

    def check(self, rows, read_began):
        found = dict(rows)
        assert len(found) == len(rows), "a key is there twice"
        statements, visible, newer = list(self.statements), set(found.values()), set()
        for number, statement in enumerate(statements):
            if number not in visible and statement["ended"] > read_began:
                continue
            for key in statement["keys"]:
                assert key in found, f"statement {number} lost key {key}"
                assert statements[found[key]]["ended"] >= statement["began"], f"key {key} went back in time"
                newer.add((found[key], number))
        assert not [(a, b) for a, b in newer if a != b and (b, a) in newer], "two statements are interleaved"


@pytest.mark.parametrize(("seed", "key_type", "spell"), [(1, "BIGINT", int), (2, "VARCHAR(40)", "key-{:030}".format)])
def test_concurrent_upserts_survive_merges_and_kills(groups, seed, key_type, spell):
    cluster, _ = groups
    create(cluster, TAGS, 2, key_type)
    model, stop = Model(), threading.Event()

    def write(random_, user):
        size = random_.choice((1, 1, 1, 5, 50, 3000))
        keys = {spell(key) for key in random_.sample(range(random_.choice((size + 3, 12000))), size)}
        model.run(keys, lambda number: cluster.sql(
            "INSERT INTO d.t VALUES " + ",".join(f"({key!r},{number})" for key in sorted(keys)), user=user))

    def read(_, user):
        began = time.monotonic()
        rows = cluster.sql("SELECT k, v FROM d.t", user=user)
        model.check(rows, began)
        return sorted(rows)

    def repeat(action, number):
        random_ = random.Random(seed * 100 + number)
        while not stop.is_set():
            try:
                action(random_, random_.choice(TAGS))
            except pymysql.MySQLError as error:
                assert "came first" not in str(error)
                time.sleep(0.02)

    def progress():
        goal = sum(statement["ended"] < float("inf") for statement in model.statements) + 25
        wait_for("writes", lambda: sum(statement["ended"] < float("inf") for statement in model.statements) >= goal)

    everything = {spell(key) for key in range(12000)}
    model.run(everything, lambda number: cluster.sql(
        "INSERT INTO d.t VALUES " + ",".join(f"({key!r},{number})" for key in everything)))
    with alongside(stop, [partial(repeat, action, number) for number, action in enumerate([write] * 5 + [read])]):
        for node in random.Random(seed).sample(cluster.nodes(), 4):
            progress()
            node.kill()
            revive(cluster)
        progress()
        wait_for("more than 125 commits, though writers share some", lambda: max(
            int(row["Version"]) for row in cluster.sql("SHOW TABLETS FROM d.t", named=True)) > 125)

    assert read(None, "a") == read(None, "b") == read(None, "c")


def test_writers_to_one_key_all_succeed_and_leave_few_files(groups):
    cluster, nodes = groups
    create(cluster, TAGS, 1)
    upsert(cluster, 10000, 0, "a")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: upsert(cluster, 2, 1, TAGS[n % 3], f"number * {n + 1}"), range(60)))
    assert [totals(cluster, tag) for tag in TAGS] == [(10000, 10000, 61)] * 3

    upsert(cluster, 5000, 2, "b")
    wait_for("a merge that drops the deleted rows", lambda: all(len(segment_files(n)) == 1 for n in nodes.values()))
    assert totals(cluster, "c") == (10000, 10000, 10000)
    cluster.sql("DROP TABLE d.t FORCE")
    wait_for("the files to go", lambda: not any(map(segment_files, nodes.values())))


def test_a_loader_needs_no_replica_and_fetches_nothing_for_fresh_keys(groups):
    cluster, nodes = groups
    create(cluster, "ab", 3)
    upsert(cluster, 9000, 1, "a")
    upsert(cluster, 1000, 1, "c", "number + 9000")
    assert work_counters(cluster, [nodes["c"]])[nodes["c"]]["FilesReceived"] == 0
    upsert(cluster, 1000, 2, "c", "number * 10")
    assert totals(cluster, "a") == totals(cluster, "b") == (10000, 10000, 11000)


@pytest.mark.local_only("it moves and damages replicas")
def test_delete_vectors_follow_a_replica_that_lags_moves_or_is_damaged(groups):
    cluster, nodes = groups
    create(cluster, "ab", 1)
    cluster.sql("ALTER TABLE d.t SET ('min_load_replica_num' = '1')")
    upsert(cluster, 10000, 0, "a")
    nodes["b"].kill()
    upsert(cluster, 100, 1, "a")
    revive(cluster)
    cluster.sql("ALTER TABLE d.t SET ('replication_allocation' = 'tag.location.b:1,tag.location.c:1')")
    wait_for("the move", lambda: not segment_files(nodes["a"]) and len(segment_files(nodes["c"])) == 3)

    nodes["c"].kill()
    (nodes["c"].folder / "data" / max(segment_files(nodes["c"]))).write_bytes(b"no delete vector")
    revive(cluster)
    upsert(cluster, 200, 2, "c")
    assert totals(cluster, "b") == totals(cluster, "c") == (10000, 10000, 400)


@pytest.mark.local_only("it times a freeze by the copies that replicas get")
def test_a_stalled_write_is_overtaken_and_still_wins(groups):
    """Its backend is frozen just as its segment has been copied, which is when it takes its turn."""
    cluster, nodes = groups
    create(cluster, TAGS, 1)
    upsert(cluster, 3_000_000, 0, "a")
    before = segment_files(nodes["a"])
    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(upsert, cluster, 500_000, 1, "a", "number * 6")
        while not slow.done() and not all(segment_files(nodes[tag]) - before for tag in "bc"):
            time.sleep(0.001)
        time.sleep(0.005)
        with nodes["a"].frozen():
            meanwhile = pool.submit(totals, cluster, "b")  # to wait for it here could get the backend declared lost
            upsert(cluster, 5, 1000, "b", "number + 1")
        slow.result()
        assert meanwhile.result()[:2] == (3_000_000, 3_000_000)
    assert [totals(cluster, tag) for tag in TAGS] == [(3_000_000, 3_000_000, 505_000)] * 3


def test_the_later_line_of_a_file_wins(start_cluster, tmp_path):
    """Memory is short, so a shard gets several files, and keys repeat both within and between them."""
    cluster = start_cluster(1, "--threads", 4)
    random_ = random.Random(5)
    keys = [random_.randrange(150_000) for _ in range(600_000)]
    (tmp_path / "rows").write_text("".join(f"{key}\t{line}\t{line:040}\n" for line, key in enumerate(keys)))
    cluster.sql("CREATE DATABASE d",
                "CREATE TABLE d.t (k INT PRIMARY KEY, v INT, s TEXT) DISTRIBUTED BY HASH(k) BUCKETS 2",
                "SET exec_mem_limit = 40000000", f"LOAD DATA LOCAL INFILE '{tmp_path}/rows' INTO TABLE d.t")
    [node] = cluster.backends
    assert work_counters(cluster, [node])[node]["RowsLoaded"] > len(set(keys))
    assert sorted(cluster.sql("SELECT k, v FROM d.t")) == sorted({key: line for line, key in enumerate(keys)}.items())
