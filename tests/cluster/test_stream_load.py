"""Stream Load as a protocol: who may load, by which door, what the reply says, and what a failure leaves."""

import base64
import contextlib
import http.client
import json
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from groups import add_group, create_table, segment_files, work_counters
from harness.cluster import wait_for
from harness.faulty_disk import FaultyCluster
from harness.stream_load import Call, load_path, stream_load

COUNTS = ["NumberTotalRows", "NumberLoadedRows", "NumberFilteredRows", "NumberUnselectedRows"]
TIMES = ["LoadTimeMs", "BeginTxnTimeMs", "StreamLoadPutTimeMs", "ReadDataTimeMs", "WriteDataTimeMs",
         "CommitAndPublishTimeMs"]
BIG_ROWS = 100_000
BIG = b"".join(b"%d\t%s\n" % (n, b"x" * 100) for n in range(BIG_ROWS))  # more than any window on its way


@pytest.fixture
def table(cluster, database):
    cluster.sql(f"CREATE TABLE {database}.t (k INT NOT NULL, v STRING)")
    return f"{database}.t"


def backend_ports(cluster):
    return [int(node.command[node.command.index("--http-port") + 1]) for node in cluster.backends]


@pytest.fixture(params=["frontend", "backend"])
def port(request, cluster):
    return cluster.http_port if request.param == "frontend" else backend_ports(cluster)[0]


def count(cluster, table):
    return cluster.sql(f"SELECT count(*) FROM {table}")[0][0]


def running_loads(cluster):
    return [row for row in cluster.sql("SHOW PROCESSLIST", named=True) if "STREAM LOAD" in (row["Info"] or "")]


@pytest.mark.also_through_follower
def test_the_reply_has_every_field(cluster, table, port):
    body = "1\ta\n2\tb\nx\tc\n4\td\n"
    reply = stream_load(cluster, table, body, {"label": "first", "comment": 'a "note"', "where": "k > 1",
                                               "max_filter_ratio": 0.5}, port=port)
    assert list(reply) == ["TxnId", "Label", "Comment", "TwoPhaseCommit", "Status", "Message", *COUNTS, "LoadBytes",
                           *TIMES, "ErrorURL"]
    assert list(reply.values())[1:11] == ["first", 'a "note"', "false", "Success", "OK", 4, 2, 1, 1, len(body)]
    assert reply["TxnId"] > 0
    assert cluster.sql(f"SELECT * FROM {table} ORDER BY k") == [(2, "b"), (4, "d")]
    grouped = stream_load(cluster, table, "", {"group_commit": "async_mode"}, port=port)
    assert grouped["Status"] == "Success" and grouped["GroupCommit"] is True
    assert grouped["Label"].startswith("group_commit_")
    [listed] = cluster.sql(f"SHOW LOAD FROM {table.split('.')[0]} WHERE Label = '{grouped['Label']}'", named=True)
    assert (listed["JobId"], listed["State"]) == (grouped["TxnId"], "FINISHED")


@pytest.mark.parametrize("options", [[], ["-H", "Expect:"], ["-H", "Transfer-Encoding: chunked"]])
def test_curl(cluster, table, port, options, tmp_path):
    (tmp_path / "rows").write_bytes(BIG)
    run = subprocess.run(["curl", "-sS", "--noproxy", "*", "-u", f"root:{cluster.password}", "-T", tmp_path / "rows",
                          *options, f"http://127.0.0.1:{port}{load_path(table)}"], capture_output=True, check=True)
    assert b'"Status": "Success"' in run.stdout and json.loads(run.stdout)["LoadBytes"] == len(BIG)
    assert cluster.sql(f"SELECT count(DISTINCT k), sum(length(v)) FROM {table}") == [(BIG_ROWS, 100 * BIG_ROWS)]


def test_one_connection_carries_many_loads(cluster, table, port):
    login = {"Authorization": "Basic " + base64.b64encode(f"root:{cluster.password}".encode()).decode()}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        for body, rows in [(b"1\ta\n", 1), (b"", 0), (iter([b"2\t", b"b\n3\tc"]), 2)]:
            connection.request("PUT", load_path(table), body, login)
            response = connection.getresponse()
            assert json.load(response)["NumberLoadedRows"] == rows and not response.will_close


def test_tls_and_the_redirect(cluster, table):
    trust = ssl.create_default_context(cafile=cluster.frontend.folder / "server-cert.pem")
    assert stream_load(cluster, table, "1\ta\n", tls=trust)["Status"] == "Success"
    call = Call(cluster, load_path(table), 4, {"redirect": "true", "Expect": "100-continue"}, tls=trust)
    call.text()
    target = urlsplit(call.response.headers["Location"])
    assert (call.response.status, target.scheme, target.username, target.path) == (307, "https", None, load_path(table))
    backend = cluster.backends[backend_ports(cluster).index(target.port)]
    trust = ssl.create_default_context(cafile=backend.folder / "server-cert.pem")
    reply = stream_load(cluster, table, "2\tb\n", {"redirect": "true"}, port=target.port, tls=trust)
    assert reply["Status"] == "Success" and count(cluster, table) == 2


def test_a_password_off_loopback_needs_tls(cluster, table, port, outer_address):
    node = cluster.frontend if port == cluster.http_port else cluster.backends[0]
    trust = ssl.create_default_context(cafile=node.folder / "server-cert.pem")
    assert "needs https" in stream_load(cluster, table, "1\ta\n", port=port, source=outer_address)["Message"]
    assert stream_load(cluster, table, "2\tb\n", port=port, source=outer_address, tls=trust)["Message"] == "OK"
    assert cluster.sql(f"SELECT k FROM {table}") == [(2,)]


@pytest.mark.also_through_follower
def test_a_refusal_reaches_a_client_that_sends_first(cluster, table, port):
    for path, password, status, words in [(load_path(table), "wrong", 401, "Access denied"),
                                          (load_path(table + "x"), None, 200, "doesn't exist"),
                                          ("/api/nowhere", None, 404, "nothing")]:
        call = Call(cluster, path, len(BIG), password=password, port=port).send(BIG)
        assert words in call.text() and call.response.status == status
    waiting = Call(cluster, load_path(table), len(BIG), {"Expect": "100-continue", "format": "orc"}, port=port)
    assert waiting.socket.recv(12) == b"HTTP/1.1 200"
    waiting.socket.close()
    assert count(cluster, table) == 0


@pytest.mark.also_through_follower
def test_rights_and_error_reports(cluster, database, table, port):
    for user in ("loader", "reader"):
        cluster.sql(f"CREATE USER {user}{database} IDENTIFIED BY '{cluster.password}'")
    cluster.sql(f"GRANT LOAD_PRIV ON {table} TO loader{database}", f"GRANT SELECT_PRIV ON {table} TO reader{database}")
    assert "denied" in stream_load(cluster, table, "1\ta\n", user=f"reader{database}", port=port)["Message"]
    reply = stream_load(cluster, table, "1\ta\nx\t<b>\n3\n4\td\n", user=f"loader{database}", port=port)
    assert (reply["Status"], *(reply[key] for key in COUNTS)) == ("Fail", 4, 0, 2, 0)
    assert "too many filtered rows" in reply["Message"] and "'x' for int column 'k' at line 2" in reply["Message"]
    assert count(cluster, table) == 0

    def report(**who):
        url = urlsplit(reply["ErrorURL"])
        call = Call(cluster, f"{url.path}?{url.query}", 0, method="GET", port=url.port, **who)
        return call.text().splitlines(), call.response.status

    (first, second), _ = report(user=f"loader{database}")
    assert "line 2" in first and "src line [x\\t<b>]" in first and "Too few fields at line 3" in second
    assert [report(**who)[1] for who in ({}, {"user": f"reader{database}"}, {"password": ""})] == [200, 404, 401]


def test_unselected_rows_do_not_dilute_the_ratio(cluster, table):
    body = "x\ta\n" + "".join(f"{n}\ta\n" for n in range(99))
    assert "(1 of 2" in stream_load(cluster, table, body, {"max_filter_ratio": 0.1, "where": "k = 5"})["Message"]
    assert count(cluster, table) == 0


def test_a_label_loads_once(cluster, table):
    assert stream_load(cluster, table, "x\ta\n", {"label": "once"})["Status"] == "Fail"
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: stream_load(cluster, table, "1\ta\n", {"label": "once"}), range(8)))
    assert sorted(reply["Status"] for reply in replies) == ["Label Already Exists"] * 7 + ["Success"]
    [won] = [reply["TxnId"] for reply in replies if reply["Status"] == "Success"]
    again = stream_load(cluster, table, BIG, {"label": "once"})
    assert again["ExistingJobStatus"] == "FINISHED"
    assert f"Label [once] has already been used, relate to txn [{won}]" in again["Message"]
    assert count(cluster, table) == 1


@pytest.mark.also_through_follower
def test_two_phases(cluster, database, table, port):
    def conclude(operation, path=f"/api/{database}/_stream_load_2pc", **name):
        return Call(cluster, path, 0, {"txn_operation": operation, **name}, port=port).reply()

    def state(label):
        return Call(cluster, f"/api/{database}/get_load_state?label={label}", 0, method="GET").reply()["data"]

    kept, dropped = (stream_load(cluster, table, f"{n}\ta\n", {"two_phase_commit": "true"}, port=port) for n in (1, 2))
    assert (kept["Status"], kept["TwoPhaseCommit"], kept["NumberLoadedRows"]) == ("Success", "true", 1)
    assert count(cluster, table) == 0 and state(kept["Label"]) == "PRECOMMITTED"
    assert stream_load(cluster, table, "3\ta\n", {"label": kept["Label"]})["ExistingJobStatus"] == "PRECOMMITTED"
    assert conclude("commit", txn_id=kept["TxnId"]) == {
        "status": "Success", "msg": f"transaction [{kept['TxnId']}] commit successfully."}
    assert conclude("abort", load_path(table) + "_2pc", label=dropped["Label"]) == {
        "status": "Success", "msg": f"label [{dropped['Label']}] abort successfully."}
    for refused in (conclude("commit", txn_id=dropped["TxnId"]), conclude("abort", txn_id=kept["TxnId"]),
                    conclude("commit"), conclude("undo", txn_id=1)):
        assert refused["status"] == "Fail"
    assert [state(label) for label in (kept["Label"], dropped["Label"], "other")] == ["VISIBLE", "ABORTED", "UNKNOWN"]
    assert cluster.sql(f"SELECT k FROM {table}") == [(1,)]


def test_rows_of_other_partitions_are_filtered(cluster, database):
    table = f"{database}.p"
    cluster.sql(f"CREATE TABLE {table} (k INT) PARTITION BY RANGE (k) "
                "(PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN (20))")
    assert stream_load(cluster, table, "1\n11\n", {"partitions": "low"})["Status"] == "Fail"
    headers = {"partitions": "low", "max_filter_ratio": 1, "where": "k > 1"}
    reply = stream_load(cluster, table, "1\n2\n11\n21\n", headers)
    assert [reply[key] for key in COUNTS] == [4, 1, 2, 1] and "ErrorURL" in reply
    assert cluster.sql(f"SELECT k FROM {table}") == [(2,)]


def test_merging_into_a_unique_table(cluster, database):
    table = f"{database}.u"
    cluster.sql(f"CREATE TABLE {table} (k INT, a INT, b INT) UNIQUE KEY (k)")
    for body, headers in [("1\t0\t0\n2\t0\t0\n3\t0\t0\n1\t1\t1\n", {}),
                          ("2\t0\t0\tgone\n4\t4\t4\tnew\n",
                           {"columns": "k, a, b, op", "merge_type": "MERGE", "delete": "op = 'gone'"}),
                          ('{"b": 3, "k": 3}', {"format": "json", "columns": "k, b", "partial_columns": "true"})]:
        reply = stream_load(cluster, table, body, headers)
        assert reply["Message"] == "OK" and reply["NumberLoadedRows"] == reply["NumberTotalRows"]
    assert cluster.sql(f"SELECT * FROM {table} ORDER BY k") == [(1, 1, 1), (3, 0, 3), (4, 4, 4)]


def test_a_mapped_row_that_deletes_needs_only_its_key(cluster, database):
    table = f"{database}.u"
    cluster.sql(f"CREATE TABLE {table} (k INT, v INT NOT NULL) UNIQUE KEY (k)")
    mapping = {"columns": "k, text, op, v = text, __DORIS_DELETE_SIGN__ = op = 'gone'"}
    assert stream_load(cluster, table, "1\t1\tnew\n2\t2\tnew\n1\t\tgone\n", mapping)["Message"] == "OK"
    assert cluster.sql(f"SELECT * FROM {table}") == [(2, 2)]


@pytest.mark.parametrize("ending", ["closed", "bad chunk", "killed", "timeout"])
@pytest.mark.also_through_follower
def test_a_load_that_breaks_off_leaves_nothing(cluster, table, port, ending):
    headers = {"label": "again", "timeout": 1 if ending == "timeout" else 60}
    call = Call(cluster, load_path(table), None, headers, port=port).send(BIG[:2_000_000].rpartition(b"\n")[0])
    if ending != "timeout":
        wait_for("the load to be listed", lambda: running_loads(cluster))
        assert stream_load(cluster, table, "1\ta\n", {"label": "again"})["ExistingJobStatus"] == "RUNNING"
    if ending == "closed":
        call.socket.close()
    elif ending == "bad chunk":
        call.socket.sendall(b"zz\r\n")
    elif ending == "killed":
        cluster.sql(f"KILL {running_loads(cluster)[0]['Id']}")
    assert ending == "closed" or call.reply()["Status"] == "Fail"
    wait_for("the load to end", lambda: not running_loads(cluster))
    assert count(cluster, table) == 0
    assert stream_load(cluster, table, "1\ta\n", {"label": "again"})["Status"] == "Success"


def test_loads_run_in_the_users_group_whichever_door_they_take(start_cluster):
    cluster = start_cluster(0, frontend_options=("--audit-all",))
    [online], [offline] = add_group(cluster, "online", 1), add_group(cluster, "offline", 1)
    create_table(cluster, "t", {"online": 1, "offline": 1})
    for port in (cluster.http_port, *backend_ports(cluster)):
        reply = stream_load(cluster, "d.t", BIG, {"columns": "k, unused, v = k"}, user="offline", port=port)
        assert reply["NumberLoadedRows"] == BIG_ROWS
    work = work_counters(cluster, [online, offline])
    assert work[online]["RowsLoaded"] == 0 and work[offline]["RowsLoaded"] >= 3 * BIG_ROWS
    assert f"bulkhead_stream_load_rows_total {3 * BIG_ROWS}\n" in Call(cluster, "/metrics", 0, method="GET").text()
    audit = cluster.frontend.folder / "audit.log"
    wait_for("the audit log", lambda: audit.read_text().count("STREAM LOAD INTO `d`.`t`") == 3)

    unfinished = [Call(cluster, load_path("d.t"), None, user="offline", port=port).send(b"1\t2\n")
                  for port in (cluster.http_port, *backend_ports(cluster))]
    wait_for("the loads to be listed", lambda: len(running_loads(cluster)) == 3)
    offline.stop()
    assert [call.reply()["Status"] for call in unfinished[:2]] == ["Fail", "Fail"]
    assert "No backend load available" in stream_load(cluster, "d.t", "1\t2\n", user="offline")["Message"]
    assert count(cluster, "d.t") == 3 * BIG_ROWS
    unfinished[2].socket.close()


def test_a_full_disk_or_a_lost_frontend_fails_the_load_whole():
    with FaultyCluster(1) as cluster:
        [backend], [port] = cluster.backends, backend_ports(cluster)
        cluster.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT, v STRING)")
        cluster.disk(backend).leave_room(1000)
        reply = stream_load(cluster, "d.t", BIG, {"label": "again", "columns": "k, v, v = md5(k)"}, port=port)
        assert reply["Status"] == "Fail" and "No space left" in reply["Message"]
        cluster.disk(backend).leave_room(None)
        wait_for("its files to go", lambda: not segment_files(backend))

        unfinished = Call(cluster, load_path("d.t"), None, {"label": "again"}, port=port).send(b"1\ta\n")
        wait_for("the load to be listed", lambda: running_loads(cluster))
        cluster.frontend.stop()
        assert unfinished.reply()["Status"] == "Fail"
        cluster.frontend.start()
        cluster.wait_until_ready()
        assert stream_load(cluster, "d.t", "2\tb\n", {"label": "again"}, port=port)["Status"] == "Success"
        assert cluster.sql("SELECT k FROM d.t") == [(2,)]
