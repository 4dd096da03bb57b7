"""The console: its logins, what each user is told, and the page itself in Chromium."""

import contextlib
import http.client
import json
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest
from pymysql.constants import CLIENT

from groups import add_group, create_table, fill
from harness.browser import CHROMIUM, Browser
from harness.cluster import Cluster, wait_for
from watching import started

MARKUP = "<img src=x onerror=alert(1)>"


class Visitor:
    """Makes the page's calls, keeping the cookie and the token as the page does."""

    def __init__(self, cluster, source="127.0.0.1", tls=False):
        self.cluster, self.source, self.tls = cluster, source, tls
        self.headers = {"Content-Type": "application/json"}

    def request(self, path, body=None):
        options = {"host": "127.0.0.1", "port": self.cluster.http_port, "source_address": (self.source, 0)}
        if self.tls:
            context = ssl.create_default_context(cafile=self.cluster.frontend.folder / "server-cert.pem")
        connection = (http.client.HTTPSConnection(context=context, **options) if self.tls
                      else http.client.HTTPConnection(**options))
        with contextlib.closing(connection):
            connection.request(*("GET", path, None) if body is None else ("POST", path, json.dumps(body)), self.headers)
            self.response = connection.getresponse()
            self.body = self.response.read()
        return self.response.status

    def log_in(self, user, password=None):
        status = self.request("/console/login", {"user": user, "password": password or self.cluster.password})
        if status == 200:
            self.headers["Cookie"] = "other=1; " + self.response.headers["Set-Cookie"].partition(";")[0]
            self.headers["X-CSRF-Token"] = json.loads(self.body)["csrfToken"]
        return status

    def overview(self, **filters):
        assert self.request("/console/overview", filters) == 200
        return json.loads(self.body)


def visit(cluster, user, **options):
    visitor = Visitor(cluster, **options)
    assert visitor.log_in(user) == 200
    return visitor


@pytest.fixture(scope="module")
def site():
    with Cluster(0) as cluster:
        add_group(cluster, "online", 1)
        add_group(cluster, "offline", 1)
        create_table(cluster, "everywhere", {"online": 1, "offline": 1})
        create_table(cluster, "hot", {"online": 1})
        fill(cluster, "everywhere", 0, 100)
        fill(cluster, "hot", 0, 100)
        cluster.sql(f"CREATE USER guest IDENTIFIED BY '{cluster.password}'", "GRANT SELECT ON d.hot TO guest")
        yield cluster


@contextlib.contextmanager
def running(cluster, sql, user):
    """Yields the statement's future."""
    with cluster.connect(user, client_flag=CLIENT.MULTI_STATEMENTS) as connection, ThreadPoolExecutor() as pool:
        number = connection.thread_id()
        future = pool.submit(connection.query, sql)
        try:
            wait_for("the query", lambda: (number, "Query") in [(r[0], r[4]) for r in cluster.sql("SHOW PROCESSLIST")])
            yield future
        finally:
            cluster.sql(f"KILL QUERY {number}")


def test_calls_need_the_cookie_and_the_token(site):
    stranger, root = Visitor(site), visit(site, "root")
    assert "; HttpOnly; SameSite=Strict" in root.response.headers["Set-Cookie"]
    assert stranger.log_in("root", "wrong") == stranger.log_in("nobody") == stranger.log_in("admin") == 401
    assert stranger.request("/console/session") == 401
    for call in ("overview", "kill", "profile", "logout"):
        stranger.headers = {**root.headers, "Cookie": ""}
        assert stranger.request(f"/console/{call}", {}) == 401
        stranger.headers = {**root.headers, "X-CSRF-Token": "x" * 43}
        assert stranger.request(f"/console/{call}", {}) == 403
    stranger.headers = {"Content-Type": "text/plain"}  # as another site's form would send
    assert stranger.log_in("root") == 400
    assert stranger.request("/") == 200
    assert "default-src 'none'" in stranger.response.headers["Content-Security-Policy"]


def test_a_login_ends_with_logout_its_password_or_its_account(site):
    create = f"CREATE USER brief IDENTIFIED BY '{site.password}'"
    site.sql(create)
    for end in (lambda who: who.request("/console/logout", {}), lambda _: site.sql("DROP USER brief", create),
                lambda _: [visit(site, "brief") for _ in range(16)],
                lambda _: site.sql("SET PASSWORD FOR brief = PASSWORD('new')")):
        visitor = visit(site, "brief")
        assert visitor.request("/console/session") == 200
        end(visitor)
        assert visitor.request("/console/session") == 401
    site.sql("DROP USER brief")


def test_failed_logins_are_limited_by_address(site):
    guesser = Visitor(site, source="127.0.0.2")
    assert [guesser.log_in("root", "wrong") for _ in range(10)] == [401] * 10
    assert 429 in [guesser.log_in("root", "wrong") for _ in range(5)]
    assert Visitor(site).log_in("root") == 200


def test_tls_on_the_same_port(site):
    root = visit(site, "root", tls=True)
    assert root.response.headers["Set-Cookie"].endswith("; Secure")
    assert len(root.overview()["backends"]) == 2


def test_a_password_off_loopback_needs_tls(site, start_cluster, outer_address):
    remote = Visitor(site, outer_address)
    assert remote.log_in("root") == 403
    assert remote.request("/") == 307
    assert remote.response.headers["Location"] == f"https://127.0.0.1:{site.http_port}/"
    assert remote.request("/health") == remote.request("/metrics") == 200
    assert Visitor(site, outer_address, tls=True).log_in("root") == 200
    lenient = start_cluster(0, frontend_options=("--http-plain-passwords",))
    assert Visitor(lenient, outer_address).log_in("root") == 200


def test_access_is_what_a_query_would_meet(site):
    def outcome(user, table):
        try:
            site.sql(f"SELECT sum(k) FROM {table}", user=user)
        except pymysql.MySQLError as error:
            message = error.args[1].partition("detailMessage = ")[2]
            return {"verdict": "denied"} if error.args[0] == 1142 else {"verdict": "stranded", "error": message}
        return {"verdict": "reads"}

    overview = visit(site, "root").overview()
    access = {user["name"]: user["access"] for user in overview["users"]}
    for user in ("root", "online", "offline", "guest"):
        assert access[user] == [outcome(user, table["name"]) for table in overview["tables"]]
    verdicts = [cell["verdict"] for cell in access["offline"] + access["guest"]]
    assert verdicts == ["reads", "stranded", "denied", "stranded"]
    replicas = {backend["group"]: backend["replicas"] for backend in overview["backends"]}
    assert replicas["offline"][1] == "----" and replicas["online"][1] == "cccc"


def test_a_user_sees_and_kills_only_their_own(site):
    guest, root = visit(site, "guest"), visit(site, "root")
    with running(site, b"SELECT sleep(100) /* \xff */", "online") as future:
        overview = guest.overview()
        assert "backends" not in overview and overview["queries"] == []
        assert [item["name"] for item in overview["users"] + overview["tables"]] == ["guest", "d.hot"]
        [query] = root.overview()["queries"]
        assert (query["sql"], query["groups"]) == ("SELECT sleep(100) /* ? */", ["online"])
        assert guest.request("/console/kill", query) == 404
        assert root.request("/console/kill", {**query, "started": query["started"] - 1}) == 404
        assert not root.overview()["queries"][0]["killed"]
        assert visit(site, "online").request("/console/kill", query) == 200
        assert future.exception(30).args[0] == 1317


def test_the_latest_profiles_are_kept_for_their_owners(site):
    site.sql(*(f"EXPLAIN ANALYZE SELECT sum(k + {n}) FROM d.hot" for n in range(20)), "EXPLAIN SELECT 1", user="online")
    owner, guest, root = (visit(site, user) for user in ("online", "guest", "root"))
    profiles = owner.overview()["profiles"]
    assert len(profiles) == 16 and "k + 19" in profiles[0]["sql"]
    assert root.overview()["profiles"] == profiles and guest.overview()["profiles"] == []
    assert owner.request("/console/profile", profiles[0]) == 200 and b"SCAN d.hot" in owner.body
    assert guest.request("/console/profile", profiles[0]) == 404
    assert owner.request("/console/profile", {"id": profiles[-1]["id"] - 1}) == 404


def test_passwords_in_statements_are_hidden(site):
    with running(site, "SELECT sleep(100); CREATE USER u IDENTIFIED BY 'sesame'", "root"):
        [query] = visit(site, "root").overview()["queries"]
        assert "sesame" not in query["sql"]


def test_clients_may_leave_before_the_answer(site):
    root = visit(site, "root")
    headers = "".join(f"{name}: {value}\r\n" for name, value in root.headers.items())
    request = f"POST /console/overview HTTP/1.1\r\n{headers}Content-Length: 2\r\n\r\n{{}}"
    for _ in range(30):
        with socket.create_connection(("127.0.0.1", site.http_port)) as connection:
            connection.sendall(request.encode() * 5)
    assert root.overview(tables="hot", users="line")["tableCount"] == 1


def test_workloads_and_live_profiles_are_not_for_everyone(site):
    guest, root = visit(site, "guest"), visit(site, "root")
    with running(site, "SELECT sleep(100 + k) FROM d.hot", "online"):
        wait_for("its place", lambda: root.request("/console/profile", root.overview()["queries"][0]) == 200)
        assert b"SCAN d.hot" in root.body
        overview = root.overview()
        [normal], [query] = overview["workloads"]["groups"], overview["queries"]
        assert {"group": "online", "running": 1, "waiting": 0} in normal["queues"] and query["workload"] == "normal"
        assert "workloads" not in guest.overview() and guest.request("/console/profile", query) == 404


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_pools_and_a_live_profile_in_chromium(start_cluster, tmp_path):
    (tmp_path / "pools.conf").write_text(f"""drill.exec.rm {{ pool_name: "{MARKUP}", selector.not_equal.tag: "{MARKUP}"
                                             queue {{ max_query_memory_per_node: 1G, max_admissible: 1 }} }}""")
    cluster = start_cluster(1, frontend_options=("--pools", tmp_path / "pools.conf"))
    sql = "SELECT sleep(100 + number) FROM numbers('number' = '1000000')"
    with Browser() as browser, started(cluster, sql), started(cluster, sql):
        browser.send("Page.navigate", url=f"http://127.0.0.1:{cluster.http_port}/")
        browser.type("[name=user]", "root")
        browser.type("[name=password]", cluster.password)
        browser.click("#login button")
        assert browser.await_texts(".pool") == [f"{MARKUP}not tag {MARKUP}", "normal"]
        assert browser.texts("#workloads .chip b") == ["1", "1"]
        assert browser.texts("#queries .workload") == [MARKUP, f"{MARKUP}waiting"]
        browser.click(".watch")
        assert "NUMBERS " in browser.await_texts(".operator b")
        assert browser.texts("#watched") == [f"Live: {sql}"]
        assert browser.evaluate("document.querySelectorAll('main img').length") == 0 and browser.problems == []


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_in_chromium(site):
    site.sql(f"CREATE USER '{MARKUP}' IDENTIFIED BY '{site.password}'", f"GRANT ADMIN_PRIV ON *.* TO '{MARKUP}'",
             f"CREATE TABLE d.`{MARKUP}` LIKE d.hot")
    sql = "SELECT sleep(100), '</code><script>alert(1)</script>'"
    with Browser() as browser, running(site, sql, MARKUP) as future:
        browser.send("Page.navigate", url=f"http://127.0.0.1:{site.http_port}/")
        browser.type("[name=user]", MARKUP)
        browser.click("#login button")
        wait_for("the refusal", lambda: browser.texts("#refusal") == ["Wrong user name or password\n"])
        browser.type("[name=password]", site.password)
        browser.click("#login button")

        assert browser.await_texts(".group h3") == ["offline", "online"]
        assert browser.texts("#viewer") == browser.texts("#queries .user") == [MARKUP]
        assert browser.texts("#queries code") == [sql]
        assert MARKUP in browser.texts("#access .user") and f"d.{MARKUP}" in browser.texts(".replicas .name")
        assert browser.evaluate("document.querySelectorAll('main img, main script').length") == 0
        assert browser.evaluate("document.cookie") == ""

        browser.type("#table-filter", "<img")
        wait_for("the filter", lambda: browser.texts("#access .table") == [f"d.{MARKUP}"])
        browser.click(".stranded button")
        assert f"has no queryable replicas. err: reading table d.{MARKUP}" in browser.await_texts("#reason")[0]

        site.sql(f"EXPLAIN ANALYZE SELECT sum(v) FROM d.everywhere WHERE concat(k, '{MARKUP}') LIKE '7%'")
        wait_for("the profile", lambda: any(MARKUP in text for text in browser.texts(".operator")))
        assert browser.texts(".operator b")[-1] == "SCAN "
        assert "11" in browser.texts("#operators .number") and browser.texts(".bar i")

        browser.click(".kill")
        assert future.exception(30).args[0] == 1317
        browser.await_texts("#idle")
        browser.click("#logout")
        browser.await_texts("#login")
        assert browser.problems == []
    site.sql(f"DROP USER '{MARKUP}'", f"DROP TABLE d.`{MARKUP}`")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_move_that_waits_is_shown_with_its_reason(start_cluster):
    cluster = start_cluster(0)
    [node] = add_group(cluster, "a", 1)
    create_table(cluster, f"`{MARKUP}`", {"a": 1}, buckets=1)
    cluster.sql(f"ALTER SYSTEM MODIFY BACKEND '{node.address}' SET ('tag.location' = 'b')")
    assert "moves" not in visit(cluster, "a").overview()
    with Browser() as browser:
        browser.send("Page.navigate", url=f"http://127.0.0.1:{cluster.http_port}/")
        browser.type("[name=user]", "root")
        browser.type("[name=password]", cluster.password)
        browser.click("#login button")
        *cells, reason = browser.await_texts("#moves td")
        assert cells == [f"d.{MARKUP}", "0", "allocation", node.address, ""] and "too few backends" in reason
        cluster.sql(f"ALTER SYSTEM MODIFY BACKEND '{node.address}' SET ('tag.location' = 'a')")
        with ThreadPoolExecutor() as pool, cluster.connect(autocommit=False) as writer:
            writer.query(f"INSERT INTO d.`{MARKUP}` VALUES (1, 1)")
            pool.submit(cluster.sql, f"ALTER TABLE d.`{MARKUP}` DISTRIBUTED BY HASH (k) BUCKETS 2")
            wait_for("its reason", lambda: "has yet to end" in browser.await_texts("#moves td")[-1])
            assert browser.await_texts("#moves td")[:-1] == [f"d.{MARKUP}", "all", "resharding", "", "2 shards"]
        assert browser.problems == []


def test_the_overview_lists_every_frontend(start_ensemble):
    cluster = start_ensemble(0, frontends=2)
    leader, [follower] = cluster.leader(), cluster.followers()
    visitor = visit(follower.view(), "root")

    def roles():
        return {row["address"]: (row["alive"], row["leads"], row["own"]) for row in visitor.overview()["frontends"]}

    wait_for("both", lambda: roles() == {leader.address: (True, True, False), follower.address: (True, False, True)})
    leader.stop()
    wait_for("the change", lambda: roles() == {leader.address: (False, False, False), follower.address: (True,) * 3})
