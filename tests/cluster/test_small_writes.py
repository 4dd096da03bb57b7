"""Small writes that share a load, the log that makes them durable, and the merges that follow them."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest
from pymysql.constants import FIELD_TYPE

from groups import add_group, create_table, fill, holds_exactly, revive, segment_files, work_counters
from harness.cluster import wait_for
from harness.stream_load import stream_load
from wire import Wire, counted

ALLOCATION = {"online": 2, "offline": 1}


@pytest.fixture
def groups(start_cluster):
    cluster = start_cluster(0)
    return cluster, add_group(cluster, "online", 2), add_group(cluster, "offline", 1)[0]


def commits(cluster, table):
    return max(int(row["Version"]) for row in cluster.sql(f"SHOW TABLETS FROM {table}", named=True))


def waiting(cluster):
    return [row for row in cluster.sql("SHOW PROCESSLIST", named=True) if (row["Info"] or "").startswith("INSERT")]


def together(cluster, statements, users=("root",)):
    """Sends them all before reading any answer. Each gives its count of rows, or its error."""
    def answer(connection):
        try:
            return connection._read_query_result()
        except pymysql.MySQLError as error:
            return str(error)

    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(cluster.connect(users[n % len(users)], ssl_disabled=True))
                       for n in range(len(statements))]
        with cluster.frontend.frozen():
            for connection, statement in zip(connections, statements, strict=True):
                connection._execute_command(pymysql.constants.COMMAND.COM_QUERY, statement)
        with ThreadPoolExecutor(len(connections)) as pool:
            return list(pool.map(answer, connections))


def test_inserts_share_commits_but_not_counts_or_columns(cluster, database):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k INT PRIMARY KEY, a INT DEFAULT -1, b STRING DEFAULT 'none')")
    counts = [1 + n % 3 for n in range(40)]
    statements = [f"INSERT INTO {table} (k, {'ab'[n % 2]}) VALUES " + ", ".join(f"({n}, {row})" for row in range(count))
                  for n, count in enumerate(counts)]
    assert together(cluster, statements) == counts
    assert cluster.sql(f"SELECT * FROM {table} ORDER BY k") == [
        (n, -1, str(count - 1)) if n % 2 else (n, count - 1, "none") for n, count in enumerate(counts)]
    assert commits(cluster, table) < 20


def test_a_bad_row_fails_only_its_own_insert(cluster, database):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k INT NOT NULL, v TINYINT, twice TINYINT AS (v * 2))")
    bad = {7: "100", 20: "'x'", 21: "101"}
    answers = together(cluster, [f"INSERT INTO {table} (k, v) VALUES ({n}, 1), ({n}, {bad.get(n, 2)})"
                                 for n in range(30)])
    assert {n for n, answer in enumerate(answers) if answer != 2} == set(bad)
    assert "twice" in answers[7] and "At row 2" in answers[20]
    assert cluster.sql(f"SELECT k, sum(twice) FROM {table} GROUP BY k ORDER BY k") == [
        (n, 6) for n in range(30) if n not in bad]


def test_files_that_share_a_load_are_read_as_if_alone(cluster, database, tmp_path):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k INT, v STRING)")
    odd = {3: ('3,"open\n', None), 4: ('4,close"\n', ['close"']), 9: ("9,a\nnine,b\n", None), 10: ("10,end", ["end"]),
           11: ('11,"two\nlines"\n', ["two\nlines"]), 12: ("\ufeff12,marked\r\n\r\n", ["marked"]), 13: ("", [])}
    files = {n: odd.get(n, (f"{n},a\n{n},b\n", ["a", "b"])) for n in range(30)}
    for n, (text, _) in files.items():
        (tmp_path / str(n)).write_bytes(text.encode())
    answers = together(cluster, [f"LOAD DATA LOCAL INFILE '{tmp_path}/{n}' INTO TABLE {table} FIELDS TERMINATED BY ','"
                                 for n in files])
    assert [None if isinstance(answer, str) else answer for answer in answers] == [
        values if values is None else len(values) for _, values in files.values()]
    assert "line 2" in answers[9]
    assert cluster.sql(f"SELECT * FROM {table} ORDER BY k, v") == [
        (n, value) for n, (_, values) in files.items() for value in values or []]


def test_killing_one_insert_spares_those_that_went_with_it(start_cluster):
    cluster = start_cluster(1)
    create_table(cluster, "t", {"default": 1})
    with ThreadPoolExecutor(1) as pool:
        with cluster.backends[0].frozen():
            answers = pool.submit(together, cluster, [f"INSERT INTO d.t VALUES ({k}, 0)" for k in range(12)])
            wait_for("the inserts", lambda: len(waiting(cluster)) == 12)
            time.sleep(0.15)  # until the first has stopped holding up the others
            victims = waiting(cluster)[4:6]
            cluster.sql(f"KILL QUERY {victims[0]['Id']}", f"KILL {victims[1]['Id']}")
        kept = [(k,) for k, answer in enumerate(answers.result()) if answer == 1]
    assert len(kept) == 10
    assert cluster.sql("SELECT k FROM d.t ORDER BY k") == kept


def test_acknowledged_inserts_outlive_their_backend(start_cluster):
    cluster = start_cluster(1)
    create_table(cluster, "t", {"default": 1})
    for first in (0, 30):
        cluster.sql("SET group_commit = async_mode", *(f"INSERT INTO d.t VALUES ({first + k}, 0)" for k in range(30)))
        cluster.backends[0].kill()
        revive(cluster)
        assert holds_exactly(cluster, "t", first + 30)


def test_groups_never_share_a_load(groups):
    cluster, online, offline = groups
    create_table(cluster, "t", ALLOCATION, disable_auto_compaction="true")
    statements = [f"INSERT INTO d.t VALUES ({k}, 0)" for k in range(60)]
    assert together(cluster, statements, ("online", "online", "offline")) == [1] * 60
    work = work_counters(cluster, [*online, offline])
    assert (sum(work[node]["RowsLoaded"] for node in online), work[offline]["RowsLoaded"]) == (40, 20)


@pytest.mark.local_only("it compares the replicas' files")
def test_another_group_only_receives_a_large_load(groups):
    cluster, online, offline = groups
    create_table(cluster, "t", ALLOCATION, buckets=1)
    cluster.sql("INSERT INTO d.t SELECT number, number * number % 1000003 * number FROM numbers('number' = '400000')",
                user="offline")
    wait_for("the copies", lambda: all(segment_files(node) for node in online))
    [name] = segment_files(offline)
    original = (offline.folder / "data" / name).read_bytes()
    assert len(original) > 1 << 20
    assert all((node.folder / "data" / name).read_bytes() == original for node in online)
    for work in work_counters(cluster, online).values():
        assert {counter: count for counter, count in work.items() if count} == {"FilesReceived": 1}


@pytest.mark.local_only("it counts each replica's files")
def test_merges_stay_with_the_group_that_wrote_even_after_a_restart(groups):
    cluster, online, offline = groups
    create_table(cluster, "t", ALLOCATION, buckets=1, disable_auto_compaction="true")
    create_table(cluster, "elsewhere", {"online": 2}, buckets=1)
    for first in range(0, 20_000, 1000):
        fill(cluster, "t", first, 1000, "offline")
        fill(cluster, "elsewhere", first, 1000, "offline")
    fill(cluster, "t", 20_000, 1, "online")
    assert work_counters(cluster, [offline])[offline]["RowsLoaded"] > 40_000
    assert len(cluster.sql("SHOW TABLETS FROM d.t WHERE VersionCount = 21")) == 3

    cluster.sql("ALTER TABLE d.t SET ('disable_auto_compaction' = 'false')")
    cluster.frontend.kill()
    revive(cluster)
    wait_for("settling", lambda: [len(segment_files(node)) for node in (*online, offline)] == [3, 3, 2], 30)
    work = work_counters(cluster, online)
    assert [sum(work[node][name] for node in online) for name in ("RowsLoaded", "RowsScanned")] == [1, 0]
    assert holds_exactly(cluster, "t", 20_001, "online") and holds_exactly(cluster, "elsewhere", 20_000, "online")


@pytest.mark.local_only("it counts the replicas' files")
def test_a_merge_of_a_random_table_leaves_other_tablets_alone(cluster, database):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k INT) DISTRIBUTED BY RANDOM BUCKETS 4 "
                "PROPERTIES ('disable_auto_compaction' = 'true')")

    def tablets(column):
        return [int(row[column]) for row in cluster.sql(f"SHOW TABLETS FROM {table}", named=True)]

    while max(tablets("VersionCount")) < 8:
        cluster.sql(f"INSERT INTO {table} SELECT number FROM numbers('number' = '4000')")
    rows = tablets("RowCount")
    cluster.sql(f"ALTER TABLE {table} SET ('disable_auto_compaction' = 'false')")
    wait_for("a merge", lambda: max(tablets("VersionCount")) < 8)
    assert tablets("RowCount") == rows


def test_stream_loads_that_share_a_commit_keep_their_own_labels_and_counts(cluster, database):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k INT, v INT)")

    def load(n):
        body = f"{n}\t1\n" * (n + 1) + ("bad\trow\n" if n == 5 else "")
        return stream_load(cluster, table, body.encode(), {"label": f"batch_{n}", "max_filter_ratio": "0.5"})

    with ThreadPoolExecutor(24) as pool:
        replies = list(pool.map(load, range(24)))
        assert {reply["Status"] for reply in pool.map(load, range(24))} == {"Label Already Exists"}
    assert [(reply["NumberLoadedRows"], reply["NumberFilteredRows"]) for reply in replies] == [
        (n + 1, int(n == 5)) for n in range(24)]
    assert len({reply["TxnId"] for reply in replies}) == 24
    assert cluster.sql(f"SELECT k, count(*) FROM {table} GROUP BY k ORDER BY k") == [(n, n + 1) for n in range(24)]


def test_a_locked_key_holds_up_only_its_own_insert(cluster, database):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k INT PRIMARY KEY, v INT)", f"INSERT INTO {table} VALUES (5, 0)")
    with ThreadPoolExecutor(1) as pool, cluster.connect(autocommit=False) as holder:
        holder.query(f"UPDATE {table} SET v = 1 WHERE k = 5")
        answers = pool.submit(together, cluster, [f"INSERT INTO {table} VALUES ({k}, 2)" for k in range(12)])
        wait_for("the others", lambda: cluster.sql(f"SELECT count(*) FROM {table} WHERE v = 2") == [(11,)])
        holder.commit()
        assert answers.result() == [1] * 12


def test_additions_to_one_key_share_commits_and_fail_alone(cluster, database):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k INT, v INT SUM)", f"INSERT INTO {table} VALUES (0, {2**31 - 1})")
    assert together(cluster, [f"INSERT INTO {table} VALUES (1, 1), (1, {n})" for n in range(40)]) == [2] * 40
    assert commits(cluster, table) < 20
    answers = together(cluster, [f"INSERT INTO {table} VALUES ({int(n != 7)}, 1)" for n in range(20)])
    assert [n for n, answer in enumerate(answers) if answer != 1] == [7]
    assert cluster.sql(f"SELECT * FROM {table} ORDER BY k") == [(0, 2**31 - 1), (1, 40 + sum(range(40)) + 19)]


def test_prepared_inserts_share_commits(cluster, database):
    table = f"{database}.t"
    cluster.sql(f"CREATE TABLE {table} (k INT, v STRING)")
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(cluster).login()) for _ in range(30)]
        statements = [wire.prepare(f"INSERT INTO {table} VALUES (?, ?)")[0] for wire in wires]
        with cluster.frontend.frozen():
            for n, wire in enumerate(wires):
                wire.send_execute(statements[n], *[(FIELD_TYPE.VAR_STRING, counted(b"%d" % n))] * 2)
        for wire in wires:
            wire.result()
    assert cluster.sql(f"SELECT * FROM {table} ORDER BY k") == [(n, str(n)) for n in range(30)]
    assert commits(cluster, table) < 15
