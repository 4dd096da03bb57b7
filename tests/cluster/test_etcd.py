"""How frontends come by their log in etcd, keep it small, and refuse one that is not theirs."""

import contextlib
import random
import shutil
import sqlite3
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness.cluster import BINARY, free_port, wait_for
from harness.ensemble import Ensemble
from harness.etcd import Etcd, encoded
from harness.faulty_disk import FaultyCluster

REQUEST_BYTES_MAX = 3 << 19  # etcd's


def refusal(node):
    assert node.process.wait(20) == 1
    return node.log().splitlines()[-1]


def restart(node, *options):
    """Only this once with the options."""
    usual, node.command = node.command, [*node.command, *map(str, options)]
    node.start()
    node.command = usual
    return node


def databases(frontend):
    return {name for [name] in frontend.sql("SHOW DATABASES")} - {"information_schema", "mysql"}


def stored(frontend, query):
    with contextlib.closing(sqlite3.connect(f"file:{frontend.folder}/catalog.db?mode=ro", uri=True)) as catalog:
        return catalog.execute(query).fetchall()


def log_keys(cluster):
    return [key for key in cluster.etcd.read() if "/state/" not in key]


def test_empty_frontends_found_one_cluster_and_etcd_learns_no_secret(start_ensemble):
    cluster = start_ensemble(0)
    assert sum("founded the log" in node.log() for node in cluster.frontends) == 1
    assert sum("root's password is in" in node.log() for node in cluster.frontends) == 1
    cluster.followers()[0].sql("CREATE DATABASE confidential", "CREATE USER carol IDENTIFIED BY 'swordfish'")
    assert all(databases(node) == {"confidential"} for node in cluster.frontends)
    histories = [stored(node, "SELECT * FROM history") for node in cluster.frontends]
    assert len(histories[0]) == 2
    assert histories[0] == histories[1] == histories[2]
    assert not any(b"confidential" in value or b"carol" in value for value in cluster.etcd.read().values())


def test_a_lone_frontend_converts_in_place_and_can_leave_again(start_ensemble):
    cluster = start_ensemble(0, frontends=0)
    first = cluster.add_frontend(replicated=False)
    cluster.add_backend()
    first.sql("CREATE DATABASE d", "CREATE TABLE d.t (k INT)", "INSERT INTO d.t VALUES (1)")
    first.stop()
    shutil.copytree(first.folder, cluster.folder / "fe2")
    restart(first, "--etcd", cluster.etcd.urls).wait_until_ready()
    second = cluster.add_frontend()
    assert second.sql("INSERT INTO d.t VALUES (2)", "SELECT SUM(k) FROM d.t") == [(3,)]
    assert "has a lone frontend's catalog" in refusal(cluster.add_frontend(wait=False))

    first.stop()
    second.stop()
    assert "needs --etcd" in refusal(restart(first))
    restart(first, "--forget-etcd").wait_until_ready()
    first.stop()
    restart(first).wait_until_ready()
    wait_for("backend to forget its leader", lambda: first.sql("INSERT INTO d.t VALUES (4)") == [])
    assert first.sql("SELECT SUM(k) FROM d.t") == [(7,)]


def test_strangers_are_refused_and_change_nothing(start_ensemble):
    cluster = start_ensemble(0, frontends=1)
    first = cluster.frontend
    first.sql("CREATE DATABASE d")
    (cluster.folder / "other.token").write_text("x" * 40)
    wrong_token = cluster.add_frontend("--token-file", cluster.folder / "other.token", wait=False)
    assert "another cluster token" in refusal(wrong_token)

    neighbour = cluster.add_frontend("--etcd-prefix", "/other")
    assert databases(neighbour) == set()
    neighbour.stop()
    assert "belongs to cluster" in refusal(restart(neighbour, "--etcd-prefix", "/bulkhead"))
    assert "etcd has no log under /typo" in refusal(restart(neighbour, "--etcd-prefix", "/typo"))

    future = b"\x09" + cluster.etcd.read("/other/")["/other/state/charter"][1:]
    cluster.etcd.leader().call("kv/put", {"key": encoded("/other/state/charter"), "value": encoded(future)})
    assert "format 9" in refusal(restart(neighbour))

    dropped = cluster.add_frontend()
    dropped.stop()
    wait_for("drop", lambda: first.sql(f"ALTER SYSTEM DROP FOLLOWER '127.0.0.1:{dropped.rpc_port}'") == [])
    assert "was dropped" in refusal(restart(dropped))
    assert len(first.sql("CREATE DATABASE e", "SHOW FRONTENDS")) == 1


@pytest.mark.parametrize(("options", "words"), [
    ("--etcd=127.0.0.1:{port}", "neither http:// nor https://"),
    ("--etcd=http://me:secret@127.0.0.1:{port}", "cannot hold a user or a password"),
    ("--etcd=http://127.0.0.1:{port} --etcd-user=me", "needs --etcd-password-file"),
    ("--etcd=http://127.0.0.1:{port} --etcd-ca=ca.pem", "is not https"),
    ("--etcd=https://127.0.0.1:{port} --etcd-ca=ca.pem", "cannot read ca.pem"),
    ("--etcd=https://127.0.0.1:{port} --etcd-cert=me.pem", "given together"),
])
def test_bad_options_are_refused(tmp_path, options, words):
    command = [BINARY, "fe", "--dir=fe", *options.format(port=free_port()).split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=20, check=False)
    assert result.returncode == 1
    assert words in result.stderr
    assert "secret" not in result.stderr


def test_an_empty_directory_waits_for_etcd_and_then_for_a_colleague(start_ensemble):
    cluster = start_ensemble(0, frontends=1)
    first, [member] = cluster.frontend, cluster.etcd.members
    first.sql("CREATE DATABASE d")
    first.stop()
    member.kill()
    second, impatient = cluster.add_frontend(wait=False), cluster.add_frontend(wait=False)
    wait_for("complaint", lambda: "waiting for etcd" in impatient.log())
    impatient.stop()
    assert impatient.process.returncode == 0
    member.start()
    wait_for("complaint", lambda: "cannot copy the catalog" in second.log())
    assert not second.leads()
    first.start()
    second.wait_until_ready()
    assert databases(second) == {"d"}


def test_one_that_has_joined_before_opens_its_ports_without_etcd(start_ensemble):
    cluster = start_ensemble(1, frontends=1)
    node, [member] = cluster.frontend, cluster.etcd.members
    node.sql("CREATE DATABASE d")
    node.stop()
    member.kill()
    node.start()
    wait_for("its port", lambda: "etcd" in node.sql("SHOW FRONTENDS", named=True)[0]["ErrMsg"])
    for statement in "SHOW DATABASES", "CREATE DATABASE e":
        with pytest.raises(pymysql.MySQLError, match="quorum"):
            node.sql(statement)
    with pytest.raises(OSError, match="503"):
        urllib.request.urlopen(f"http://127.0.0.1:{node.http_port}/ready")
    member.start()
    cluster.leader().wait_until_ready()
    node.sql("CREATE TABLE d.t AS SELECT 1 AS k")


def test_a_newcomer_writes_no_wrong_password_into_root_cnf(start_ensemble):
    cluster = start_ensemble(0, frontends=1)
    cluster.env = cluster.env | {"BULKHEAD_ROOT_PASSWORD": "another"}
    newcomer = cluster.add_frontend()
    wait_for("a warning", lambda: "is not root's password" in newcomer.log())
    assert not (newcomer.folder / "root.cnf").exists()


def test_the_log_stays_small_and_takes_changes_of_any_size(start_ensemble):
    cluster = start_ensemble(1, frontend_options=("--etcd-log-versions", 5))
    leader, (follower, absent) = cluster.leader(), cluster.followers()
    absent.stop()
    columns = ", ".join(f"c{number} INT COMMENT '{number:01000}'" for number in range(2500))
    leader.sql("CREATE DATABASE d", f"CREATE TABLE d.large ({columns})")
    assert sum(len(value) for key, value in cluster.etcd.read().items() if "/parts/" in key) > REQUEST_BYTES_MAX
    definition = leader.sql("SHOW CREATE TABLE d.large")
    assert follower.sql("SHOW CREATE TABLE d.large") == definition
    member, head = cluster.etcd.leader(), {"key": encoded("/bulkhead/state/head")}
    oldest = member.call("kv/range", head)["header"]["revision"]

    def is_compacted():
        leader.sql(*["CREATE DATABASE e", "DROP DATABASE e FORCE"] * 3)
        time.sleep(0.2)
        return "compacted" in member.call("kv/range", head | {"revision": oldest}).get("error", "")

    wait_for("compaction", is_compacted)
    assert not any("/parts/" in key or key.endswith("/00000000000000000000") for key in log_keys(cluster))
    copies = absent.log().count("took a copy")
    restart(absent).wait_until_ready()
    assert absent.sql("SHOW CREATE TABLE d.large") == definition
    assert absent.log().count("took a copy") == copies + 1
    leader.stop()
    follower.stop()
    assert databases(absent) == {"d"}
    absent.sql("CREATE DATABASE f")


def test_a_lost_log_is_founded_again_from_the_newest_catalog(start_ensemble):
    cluster = start_ensemble(0)
    leader, (running, behind) = cluster.leader(), cluster.followers()
    behind.stop()
    leader.sql("CREATE DATABASE d")
    assert databases(running) == {"d"}
    leader.stop()
    cluster.leader().sql("CREATE DATABASE e")
    restart(leader).wait_until_ready()
    assert databases(leader) == {"d", "e"}
    leader.stop()
    cluster.etcd.delete()
    wait_for("complaint", lambda: "etcd has no log" in running.log())
    assert "--forget-etcd" in refusal(restart(leader))
    assert not cluster.etcd.read()

    restart(leader, "--forget-etcd")
    wait_for("write", lambda: running.sql("CREATE DATABASE IF NOT EXISTS f") == [])
    restart(behind).wait_until_ready()
    assert all(databases(node) == {"d", "e", "f"} for node in cluster.frontends)


def test_an_older_etcd_is_refused_and_so_is_another_history(start_ensemble):
    cluster = start_ensemble(0, frontends=2)
    leader, [behind], [member] = cluster.leader(), cluster.followers(), cluster.etcd.members
    behind.stop()
    leader.stop()
    member.kill()
    shutil.copytree(member.folder, cluster.folder / "backup")
    member.start()
    restart(leader).wait_until_ready()
    leader.sql("CREATE DATABASE d")
    member.kill()
    shutil.rmtree(member.folder)
    (cluster.folder / "backup").rename(member.folder)
    member.start()
    assert "etcd has lost commits" in refusal(leader)

    restart(behind).wait_until_ready()
    behind.sql(*(f"CREATE DATABASE other{number}" for number in range(5)))
    assert "different histories" in refusal(restart(leader))


def test_a_frontend_replays_many_large_changes_that_it_missed(start_ensemble):
    cluster = start_ensemble(0, frontends=2)
    leader, [absent] = cluster.leader(), cluster.followers()
    absent.stop()
    copies = absent.log().count("took a copy")
    views = [f"CREATE VIEW d.v{number} AS SELECT LENGTH('{'x' * (200_000 + number)}') n" for number in range(30)]
    leader.sql("CREATE DATABASE d", *views, *["CREATE DATABASE e", "DROP DATABASE e FORCE"] * 30)
    restart(absent).wait_until_ready()
    assert absent.sql("SELECT * FROM d.v29") == [(200_029,)]
    assert absent.log().count("took a copy") == copies


class Powered(Ensemble, FaultyCluster):
    prepare_folder, environment = FaultyCluster.prepare_folder, FaultyCluster.environment


def test_a_power_cut_loses_nothing_though_commits_wait_for_no_local_disk():
    with Powered(0, frontends=1, frontend_options=("--etcd-log-versions", 2)) as cluster:
        node, names = cluster.frontend, set()
        floor = cluster.etcd.read()["/bulkhead/state/floor"]
        while cluster.etcd.read()["/bulkhead/state/floor"] == floor:
            names.add(name := f"d{len(names)}")
            node.sql(f"CREATE DATABASE {name}")
            time.sleep(0.05)
        node.kill()
        cluster.disk(node).cut_power(random.Random(1))
        restart(node).wait_until_ready()
        assert databases(node) == names


def test_a_leader_whose_disk_hangs_gives_way():
    with Powered(0, frontends=2) as cluster, ThreadPoolExecutor() as pool:
        leader, [follower] = cluster.leader(), cluster.followers()
        with cluster.disk(leader).hanging():
            stuck = pool.submit(leader.sql, "CREATE DATABASE a")
            assert cluster.leader(besides=leader) is follower
            follower.sql("CREATE DATABASE b")
        stuck.exception()
        wait_for("it to catch up", lambda: databases(leader) == databases(follower) >= {"b"})
        leader.sql("CREATE DATABASE c")


class Secured(Ensemble):
    """Its etcd wants a client certificate and a password, and gives tokens that last for a second."""

    def issue(self, name, subject, *options):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", subject, "-keyout", f"{name}.key", "-out", f"{name}.pem", *options],
                       cwd=self.folder, check=True, capture_output=True)

    def files(self, flags, name):
        return [f"{flag}={self.folder / file}" for flag, file in zip(flags, ("ca.pem", f"{name}.pem", f"{name}.key"),
                                                                     strict=True)]

    def etcdctl(self, etcd, command):
        options = [f"--endpoints={etcd.urls}", *self.files(("--cacert", "--cert", "--key"), "client")]
        subprocess.run(["etcdctl", *options, *command.split()], check=True, capture_output=True,
                       env=etcd.members[0].env)

    def start_etcd(self):
        self.issue("ca", "/CN=authority")
        self.issue("stranger", "/CN=stranger")
        for name in "server", "client":
            self.issue(name, f"/O={name}", "-CA", "ca.pem", "-CAkey", "ca.key",
                       "-addext", "subjectAltName=IP:127.0.0.1")
        files = self.files(("--trusted-ca-file", "--cert-file", "--key-file"), "server")
        tokens = f"jwt,priv-key={self.folder}/server.key,sign-method=ES256,ttl=1s"
        etcd = Etcd(self.folder, 1, *files, "--client-cert-auth", "--auth-token", tokens, "--bcrypt-cost", 4,
                    scheme="https")
        for command in ("user add root:rootword", "user grant-role root root", "user add bulkhead:swordfish",
                        "role add own", "role grant-permission own --prefix readwrite /bulkhead/",
                        "user grant-role bulkhead own", "auth enable"):
            self.etcdctl(etcd, command)
        files = self.files(("--etcd-ca", "--etcd-cert", "--etcd-key"), "client")
        self.frontend_options = (*files, "--etcd-user=bulkhead")
        self.env |= {"BULKHEAD_ETCD_PASSWORD": "swordfish", "https_proxy": f"http://127.0.0.1:{free_port()}",
                     "no_proxy": "", "NO_PROXY": ""}
        return etcd


def test_tls_and_a_user_who_has_only_the_prefix():
    with Secured(0, frontends=2) as cluster:
        leader, [follower] = cluster.leader(), cluster.followers()
        password = cluster.folder / "password"
        password.write_text("herring\n")
        third = cluster.add_frontend("--etcd-password-file", password, wait=False)
        assert "authentication failed" in refusal(third)
        password.write_text("swordfish\n")
        assert "permission denied" in refusal(restart(third, "--etcd-prefix", "/other/"))
        assert "certificate" in refusal(restart(third, "--etcd-ca", cluster.folder / "stranger.pem"))
        restart(third).wait_until_ready()

        cluster.etcdctl(cluster.etcd, "--user root:rootword user add another:word")  # which outdates all tokens
        follower.sql("CREATE DATABASE d")
        time.sleep(2)
        follower.sql("CREATE DATABASE e")
        assert databases(third) == {"d", "e"}
        assert "no longer leads" not in leader.log()
        assert "swordfish" not in str(leader.sql("ADMIN SHOW FRONTEND CONFIG")) + leader.log()
