"""A read through any frontend sees what was acknowledged through any other, or fails."""

import itertools
import re
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from groups import revive
from harness.clients import ask, refused
from harness.cluster import wait_for
from harness.ensemble import Ensemble
from harness.stream_load import Call

DOUBT = "cannot be sure that its catalog is current"
LOOKUP = "SELECT v FROM d.t WHERE k = 1"
NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def running():
    with Ensemble(partitionable=True) as cluster:
        cluster.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT, v INT) UNIQUE KEY (k)",
                    "INSERT INTO d.t VALUES (1, 0)")
        yield cluster


@pytest.fixture
def cluster(running):
    for frontend in running.frontends:
        await_lease(frontend, held=True)
    yield running
    revive(running)
    running.check()


def get(frontend, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{frontend.http_port}{path}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def metric(frontend, name):
    return int(re.search(rf"^bulkhead_{name} (\d+)$", get(frontend, "/metrics")[1], re.MULTILINE)[1])


def await_lease(frontend, held):
    wait_for("a lease" if held else "the end of a lease", lambda: metric(frontend, "read_lease") == held)


def write(frontend):
    value = next(NUMBERS)
    frontend.sql(f"INSERT INTO d.t VALUES (1, {value})")
    return value


def check_every_way_in(cluster, writer, reader):
    name = f"n{next(NUMBERS)}"
    with reader.connect() as connection:
        for _ in range(5):
            value = write(writer)
            assert ask(connection, LOOKUP) == ask(connection, LOOKUP) == [(value,)]
        writer.sql(f"CREATE DATABASE {name}")
        connection.select_db(name)
    writer.sql(f"CREATE USER {name} IDENTIFIED BY '{cluster.password}'", f"GRANT SELECT ON d.* TO {name}")
    with reader.connect(name, "d") as connection:
        assert ask(connection, LOOKUP) == [(value,)]
        writer.sql(f"REVOKE SELECT ON d.* FROM {name}")
        with refused("denied"):
            ask(connection, LOOKUP)
    writer.sql(f"DROP USER {name}")
    body = f'{{"user": "{name}", "password": "{cluster.password}"}}'.encode()
    call = Call(reader.view(), "/console/login", len(body), {"Content-Type": "application/json"}, method="POST")
    call.send(body).text()
    assert call.response.status == 401


def test_each_frontend_sees_what_another_has_acknowledged(cluster):
    for writer, reader in itertools.permutations(cluster.frontends, 2):
        check_every_way_in(cluster, writer, reader)


def test_a_follower_that_cannot_reach_the_leader_asks_etcd(cluster):
    follower = cluster.followers()[0]
    with cluster.cut_off(follower, etcd=False):
        await_lease(follower, held=False)
        before = metric(follower, "unleased_reads_total")
        check_every_way_in(cluster, cluster.leader(), follower)
        assert metric(follower, "unleased_reads_total") >= before + 15
        compressed = follower.view().cli("mariadb", "--compress", "-N", script="use d\nSELECT count(*) FROM t")
        assert compressed.stdout == "1\n"


def test_a_follower_that_thaws_does_not_answer_from_what_it_had(cluster):
    leader, follower = cluster.leader(), cluster.followers()[0]
    with follower.connect() as connection:
        ask(connection, LOOKUP)
        with follower.frozen():
            value = [write(leader) for _ in range(20)][-1]
            connection._execute_command(pymysql.constants.COMMAND.COM_QUERY, LOOKUP)
        connection._read_query_result()
        assert connection._result.rows == ((value,),)


def test_no_read_fails_or_goes_back_when_the_leader_dies(cluster):
    leader, followers, done = cluster.leader(), cluster.followers(), threading.Event()
    acknowledged = write(leader)

    def read(frontend):
        with frontend.connect() as connection:
            while not done.wait(0.005):
                least = acknowledged
                assert ask(connection, LOOKUP)[0][0] >= least

    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(read, frontend) for frontend in followers]
        try:
            leader.kill()
            successor = cluster.leader()
            for _ in range(10):
                acknowledged = write(successor)
        finally:
            done.set()
    assert [reader.exception() for reader in readers] == [None, None]


def test_reads_outlive_etcd_while_every_frontend_answers(cluster):
    value = write(cluster.leader())
    with cluster.etcd.members[0].frozen():
        for frontend in cluster.frontends:
            await_lease(frontend, held=False)
        for frontend in cluster.frontends:
            assert frontend.sql(LOOKUP) == [(value,)]
            assert get(frontend, "/ready")[0] == 200


def test_asking_the_others_does_not_do_once_a_stranger_has_joined(start_ensemble):
    cluster = start_ensemble(0, frontends=2, partitionable=True)
    [follower] = cluster.followers()
    await_lease(follower, held=True)
    with cluster.cut_off(follower, colleagues=False):
        await_lease(follower, held=False)
        cluster.add_frontend()
        with refused("just joined or been dropped"):
            follower.sql("SHOW DATABASES")


def test_a_frontend_in_doubt_shows_nothing_stored_but_can_be_looked_at(cluster):
    leader, follower = cluster.leader(), cluster.followers()[0]
    for user in "stays", "leaves":
        leader.sql(f"CREATE USER {user} IDENTIFIED BY '{cluster.password}'", f"GRANT SELECT ON d.* TO {user}")
    with cluster.cut_off(follower):
        leader.sql("SET PASSWORD FOR leaves = PASSWORD('another')")
        value = write(leader)
        stays, leaves, root = (follower.connect(user) for user in ("stays", "leaves", "root"))
        for statement in (LOOKUP, "SELECT (SELECT max(v) /*! FROM d.t */)", "SHOW DATABASES", "SHOW PROCESSLIST",
                          "INSERT INTO d.t VALUES (2, 2)", "SET GLOBAL query_timeout = 5", "USE d"):
            with refused(DOUBT):
                ask(root, statement)
        with refused(DOUBT):
            leaves.select_db("d")
        assert ask(leaves, "SET @a = 1") == [] and ask(leaves, "SELECT @a FROM DUAL") == [(1,)]
        assert [row[11] for row in ask(root, "SHOW FRONTENDS")].count("true") == 1
        assert (get(follower, "/health")[0], get(follower, "/ready")[0]) == (200, 503)
        assert DOUBT in Call(follower.view(), "/api/d/t/_stream_load", 4).send(b"3\t3\n").reply()["Message"]
    await_lease(follower, held=True)
    assert ask(stays, LOOKUP) == [(value,)]
    with pytest.raises(pymysql.OperationalError, match="Lost connection"):
        ask(leaves, LOOKUP)


def listed(frontend):
    return {int(row["QueryPort"]): row for row in frontend.sql("SHOW FRONTENDS", named=True)}


def test_every_frontend_lists_them_all(cluster):
    leader = cluster.leader()
    write(leader)
    for asked in cluster.frontends:
        wait_for("all of them", lambda asked=asked: metric(asked, "frontends_up") == 3)
        found = listed(asked)
        for frontend in cluster.frontends:
            row = found[frontend.port]
            assert (row["Role"], row["Alive"], row["ErrMsg"], row["ReservedFor"]) == ("FOLLOWER", "true", "", "")
            assert row["IsMaster"] == str(frontend is leader).lower() and int(row["ReplayedJournalId"]) > 0
            assert row["CurrentConnected"] == ("Yes" if frontend is asked else "No")
        assert asked.sql("SELECT QueryPort FROM frontends() WHERE IsMaster = 'true'") == [(str(leader.port),)]
        assert len(asked.sql("SHOW PROC '/frontends'")) == 3 and metric(asked, "leader") == (asked is leader)


def test_a_newcomer_copies_a_large_catalog_from_whoever_can_give_it_and_is_dropped(cluster):
    leader, (one, other) = cluster.leader(), cluster.followers()
    text = "x" * 900_000
    leader.sql(*(f"CREATE VIEW d.v{i} AS SELECT length('{text}') + {i} AS n" for i in range(4)))
    for follower in one, other:
        (follower.folder / "copy-0.partial").mkdir()  # where it would write its copy
    newcomer = cluster.add_frontend("--reserved-for", "default")
    assert newcomer.sql("SELECT n FROM d.v3") == [(len(text) + 3,)]
    assert "sending a copy" in leader.log() and not list(leader.folder.glob("*.partial"))
    wait_for("its row", lambda: listed(one)[newcomer.port]["Alive"] == "true")
    assert listed(one)[newcomer.port]["ReservedFor"] == "default"

    address = f"'127.0.0.1:{newcomer.rpc_port}'"
    one.sql(f"ALTER SYSTEM ADD FOLLOWER {address}", f"CREATE USER plain IDENTIFIED BY '{cluster.password}'")
    with refused("still running"):
        one.sql(f"ALTER SYSTEM DROP FOLLOWER {address}")
    newcomer.stop()
    cluster.check()
    cluster.frontends.remove(newcomer)
    row = listed(one)[newcomer.port]
    assert row["Alive"] == "false" and "does not answer" in row["ErrMsg"]
    with refused("denied"):
        one.sql(f"ALTER SYSTEM DROP FOLLOWER {address}", user="plain")
    wait_for("its removal", lambda: one.sql(f"ALTER SYSTEM DROP OBSERVER {address}") == [])
    wait_for("a shorter roster", lambda: newcomer.port not in listed(one) | listed(leader))
    with refused("frontend does not exist"):
        one.sql(f"ALTER SYSTEM DROP FOLLOWER {address}")
