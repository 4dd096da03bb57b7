"""A change of leader: its duties, the backends' fence, and the files that other frontends read."""

import collections
import contextlib
import itertools
import threading
import time
from functools import partial

import pymysql
import pytest

from groups import create_table, fill, fill_with_noise, holds_exactly, load_in_progress, segment_files, statuses
from harness.cluster import Node, free_port, wait_for
from harness.ensemble import Ensemble
from harness.stream_load import Call, stream_load
from harness.threads import alongside

pytestmark = pytest.mark.local_only("it counts the files of replicas")

OUTCOME_UNKNOWN, NOT_LEADER, ROLLED_BACK = 1180, 1290, 1317
PROMOTED = "taken up the leader's duties"
ONE = {"default": 1}


@pytest.fixture(scope="module")
def running():
    with Ensemble(1) as cluster:
        yield cluster


@pytest.fixture
def ensemble(running):
    """Three frontends, and one backend without files."""
    yield running
    running.check()
    for node in running.nodes():
        if node.process.poll() is not None:
            node.start()
    running.wait_until_ready()
    running.sql("DROP DATABASE IF EXISTS d FORCE")
    wait_for("every file to go", lambda: not segment_files(running.backends[0]))
    assert not notices(running)


def notices(cluster):
    return [row for row in cluster.sql("SHOW FRONTENDS", named=True) if "RESTORED" in (row["ErrMsg"] or "")]


def depose(cluster):
    """As if the leader's lease had run out. Returns once there is a new term."""
    def terms():
        return sum(frontend.log().count(PROMOTED) for frontend in cluster.frontends)

    before = terms()
    cluster.etcd.delete("/bulkhead/state/leader")
    wait_for("a new term", lambda: terms() > before)


@contextlib.contextmanager
def stalled_scan(frontend, table):
    """Gives a function that reads the rest, and counts all the rows."""
    with frontend.connect() as connection, connection.cursor(pymysql.cursors.SSCursor) as cursor:
        cursor.execute(f"SELECT k, repeat('x', 4000) FROM d.{table}")
        cursor.fetchone()
        yield lambda: 1 + sum(1 for _ in cursor)


def test_one_frontend_leads_term_after_term_while_it_is_written_to():
    acknowledged, doubtful, errors = set(), set(), collections.Counter()
    numbers, done = itertools.count(), threading.Event()

    def write(cluster, statements):
        with cluster.connect(database="d") as connection, connection.cursor() as cursor:
            while not done.is_set():
                number = next(numbers)
                try:
                    for statement in statements:
                        cursor.execute(statement.format(number))
                    acknowledged.add(number)
                except pymysql.MySQLError as error:
                    errors[error.args[0]] += 1
                    doubtful.update([number] if error.args[0] == OUTCOME_UNKNOWN else [])
                    connection.rollback()
                time.sleep(0.005)

    at_once = ["INSERT INTO t (k) VALUES ({0}), ({0})"]
    in_halves = ["BEGIN", "INSERT INTO t (k) VALUES ({0})", "INSERT INTO t (k) VALUES ({0})", "COMMIT"]
    with Ensemble(1, frontends=1) as cluster:
        cluster.sql("CREATE DATABASE d", "CREATE TABLE d.t (k BIGINT, id BIGINT NOT NULL AUTO_INCREMENT)",
                    "CREATE TABLE d.late (k BIGINT)")
        prepared = stream_load(cluster, "d.late", "1\n2\n", {"two_phase_commit": "true"})["TxnId"]
        writers = [partial(write, cluster, statements) for statements in [at_once] * 3 + [in_halves] * 2]
        with alongside(done, writers):
            for _ in range(4):
                depose(cluster)
                least = len(acknowledged) + 10
                wait_for("writes to resume", lambda least=least: len(acknowledged) > least)

        stored = dict(cluster.sql("SELECT k, count(*) FROM d.t GROUP BY k"))
        assert set(stored.values()) == {2} and acknowledged <= set(stored) <= acknowledged | doubtful
        assert cluster.sql("SELECT count(DISTINCT id) FROM d.t") == [(2 * len(stored),)]
        assert set(errors) <= {OUTCOME_UNKNOWN, NOT_LEADER, ROLLED_BACK}, errors
        verdict = {"txn_id": prepared, "txn_operation": "commit"}
        assert Call(cluster, "/api/d/_stream_load_2pc", 0, verdict).reply()["status"] == "Success"
        assert cluster.sql("SELECT sum(k) FROM d.late") == [(3,)]
        assert not notices(cluster)


def test_a_demotion_rolls_back_transactions_and_leaves_reads_alone(ensemble):
    create_table(ensemble, "t", ONE)
    fill(ensemble, "t", 0, 10_000)
    leader = ensemble.leader()
    with leader.connect() as connection, connection.cursor() as cursor, stalled_scan(leader, "t") as count:
        cursor.execute("BEGIN")
        cursor.execute("INSERT INTO d.t VALUES (-1, 0)")
        depose(ensemble)
        for statement in ["INSERT INTO d.t VALUES (-2, 0)", "INSERT INTO d.t VALUES (-3, 0)", "COMMIT"]:
            with pytest.raises(pymysql.MySQLError, match="rolled back"):
                cursor.execute(statement)
        cursor.execute("INSERT INTO d.t VALUES (10000, 0)")
        assert count() == 10_000
    for frontend in ensemble.frontends:
        assert holds_exactly(frontend, "t", 10_001)
        assert frontend.sql("EXPLAIN INSERT INTO d.t SELECT * FROM d.t")


def test_backends_stop_a_frozen_leaders_load_and_it_deletes_nothing_when_it_thaws(ensemble, tmp_path):
    [backend], old = ensemble.backends, ensemble.leader()
    create_table(ensemble, "t", ONE, buckets=1)
    with load_in_progress(old, tmp_path) as load, old.frozen():
        logged = len(backend.log())
        depose(ensemble)
        new = ensemble.leader(besides=old)
        wait_for("the load to stop", lambda: statuses(new)[backend.port]["RunningQueries"] == 0)
        assert f":{old.rpc_port} no longer leads" in backend.log()[logged:]
        fill(new, "t", 0, 100)
    with pytest.raises(pymysql.MySQLError):
        load.result()
    assert holds_exactly(old, "t", 100)
    fill(old, "t", 100, 100)
    assert all(holds_exactly(frontend, "t", 200) for frontend in ensemble.frontends)


def test_the_next_leader_deletes_what_a_dead_one_had_not_committed(ensemble):
    [backend], old = ensemble.backends, ensemble.leader()
    create_table(ensemble, "t", ONE, buckets=1)
    fill(ensemble, "t", 0, 100)
    files = segment_files(backend)
    survivor = ensemble.followers()[0]
    with old.connect() as connection, stalled_scan(survivor, "t, numbers(100)") as count:
        connection.begin()
        connection.query("INSERT INTO d.t VALUES (-1, 0)")
        assert segment_files(backend) > files
        old.kill()
        wait_for("its file to go", lambda: segment_files(backend) == files)
        assert count() == 10_000
    assert holds_exactly(survivor, "t", 100)


def test_files_outlive_a_query_on_a_follower_and_a_change_of_leader(ensemble):
    [backend], follower = ensemble.backends, ensemble.followers()[0]
    changes = {"dropped": "DROP TABLE d.dropped FORCE", "truncated": "TRUNCATE TABLE d.truncated FORCE",
               "merged": "ALTER TABLE d.merged SET ('disable_auto_compaction' = 'false')"}
    for table in changes:
        create_table(ensemble, table, ONE, buckets=1, disable_auto_compaction="true")
        for part in range(10):
            fill(ensemble, table, part * 1000, 1000)
    read = segment_files(backend)
    create_table(ensemble, "unread", ONE, buckets=1)
    fill_with_noise(ensemble, "unread", 1)
    unread = segment_files(backend) - read

    with contextlib.ExitStack() as stack:
        counts = [stack.enter_context(stalled_scan(follower, table)) for table in changes]
        ensemble.sql(*changes.values(), "INSERT INTO d.merged VALUES (-1, 0)")
        wait_for("a merge", lambda: int(ensemble.sql("SHOW TABLETS FROM d.merged", named=True)[0]["VersionCount"]) < 10)
        depose(ensemble)
        ensemble.sql("DROP TABLE d.unread FORCE")
        wait_for("the unread file to go", lambda: not segment_files(backend) & unread)
        assert segment_files(backend) >= read
        assert [count() for count in counts] == [10_000] * 3
    wait_for("the others to go", lambda: len(segment_files(backend) & read) < 10)


def test_a_backend_finds_every_frontend_once_and_needs_no_leader_to_return():
    with Ensemble(0, frontends=2) as cluster:
        [follower], leader = cluster.followers(), cluster.leader()
        wait_for("root.cnf", (follower.folder / "root.cnf").exists)
        assert f"port={follower.port}" in (follower.folder / "root.cnf").read_text()
        port, names = free_port(), f"localhost:{follower.rpc_port},127.0.0.1:{follower.rpc_port}"
        port_options = ["--port", port, "--http-port", http_port := free_port()]
        arguments = ["be", *port_options, "--fe", names, "--token-file", cluster.token_file]
        backend = Node(cluster.folder / "be", port, arguments, cluster.env)
        cluster.backends.append(backend)
        cluster.wait_until_ready()
        create_table(follower, "t", ONE)
        assert stream_load(cluster, "d.t", "0\t0\n1\t0\n", port=http_port)["Status"] == "Success"
        assert backend.log().count("registered with") == 2 and "connected again" not in follower.log()

        cluster.etcd.members[0].kill()
        wait_for("the lead to lapse", lambda: not leader.leads())
        backend.kill()
        backend.start()
        cluster.wait_until_ready()
        assert holds_exactly(follower, "t", 2) and holds_exactly(leader, "t", 2)


def test_a_frontend_that_goes_on_alone_is_not_fenced_and_keeps_older_files():
    with Ensemble(1, frontends=1) as cluster:
        [backend], frontend = cluster.backends, cluster.leader()
        create_table(cluster, "t", ONE, buckets=1)
        fill(cluster, "t", 0, 10)
        files = segment_files(backend)
        frontend.kill()
        at = frontend.command.index("--etcd")
        frontend.command[at : at + 2] = ["--forget-etcd"]
        frontend.start()
        cluster.wait_until_ready()
        cluster.sql("TRUNCATE TABLE d.t FORCE")
        wait_for("a write", lambda: not fill(cluster, "t", 0, 5))
        assert notices(cluster) and segment_files(backend) > files
        cluster.sql("ADMIN CONFIRM RESTORED CATALOG")
        wait_for("the old file to go", lambda: not segment_files(backend) & files)
        assert holds_exactly(cluster, "t", 5)
