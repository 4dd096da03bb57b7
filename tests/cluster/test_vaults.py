"""The statements on storage vaults, against a real store."""

import concurrent.futures
import ssl
import subprocess

import pytest

from harness.clients import refusal
from harness.cluster import Cluster, wait_for
from harness.object_store import ACCESS_KEY, SECRET_KEY, directory_vault


@pytest.fixture(scope="module")
def cluster():
    with Cluster(1, frontend_options=("--audit-all",)) as running:
        yield running


def vaults(cluster, user="root"):
    return {row["StorageVaultName"]: row for row in cluster.sql("SHOW STORAGE VAULTS", user=user, named=True)}


def test_a_vault_is_tried_before_it_is_made(cluster, object_store):
    root = object_store.new_root() + "/a b+c=d&é"
    assert "403" in refusal(cluster, object_store.create_vault("tried", root, s3_secret_key="wrong"))
    assert "tried" not in vaults(cluster)
    cluster.sql(object_store.create_vault("tried", root))
    assert object_store.objects(root) == {}
    assert "already exists" in refusal(cluster, object_store.create_vault("tried", root))
    cluster.sql(object_store.create_vault("IF NOT EXISTS tried", root, s3_secret_key="wrong"))
    cluster.sql(object_store.create_vault("untried", root, s3_secret_key="wrong", s3_validity_check="false"))
    assert list(vaults(cluster)["tried"]) == ["StorageVaultName", "StorageVaultId", "Properties", "IsDefault"]


@pytest.mark.parametrize(("properties", "words"), [
    ({"s3_root.path": "a/../../b"}, "plain path"),
    ({"s3_bucket": "a/b"}, "s3.bucket"),
    ({"s3_bucket": ".."}, "s3.bucket"),
    ({"s3_region": ""}, "Missing [s3.region]"),
    ({"s3_endpoint": "ftp://127.0.0.1"}, "host[:port]"),
    ({"s3_access_key": "a\\r\\nb"}, "s3.access_key"),
    ({"use_path_style": "maybe"}, "true or false"),
    ({"provider": "AZURE"}, "not supported"),
    ({"type": "tape"}, "S3 or directory"),
    ({"colour": "red"}, "Unknown property 'colour'"),
])
def test_bad_properties_are_named(cluster, object_store, properties, words):
    assert words in refusal(cluster, object_store.create_vault("bad", "root", **properties))


@pytest.mark.parametrize("slip", ['"hush" = "s3.secret_key"', '"s3.secret_key=hush" = "x"', '"hush+9Z" = "x"'])
def test_a_misplaced_secret_is_not_echoed(cluster, slip):
    message = refusal(cluster, f'CREATE STORAGE VAULT bad PROPERTIES ("type" = "dir", "path" = "/x", {slip})')
    assert "Unknown property at position 3" in message and "hush" not in message


def test_a_repositorys_keys_are_not_echoed_though_there_are_no_repositories(cluster):
    statement = 'CREATE REPOSITORY r WITH S3 ON LOCATION "s3://b/r" PROPERTIES ("AWS_SECRET_KEY" = "hush")'
    assert "not supported" in refusal(cluster, statement)
    assert "hush" not in refusal(cluster, 'CREATE REPOSITORY r PROPERTIES ("AWS_SECRET_KEY" = "hush)')


def test_a_directory_by_any_of_its_spellings(cluster, tmp_path):
    cluster.sql(directory_vault("plain", tmp_path / "a/b"), f"""CREATE STORAGE VAULT as_hdfs PROPERTIES (
        "type" = "hdfs", "fs.defaultFS" = "file://{tmp_path}", "path_prefix" = "c", "hadoop.token" = "hush")""")
    assert "hush" not in str(vaults(cluster))
    assert (tmp_path / "a/b").is_dir() and (tmp_path / "c").is_dir()
    assert "absolute" in refusal(cluster, directory_vault("bad", "here"))
    assert "HDFS is not supported" in refusal(
        cluster, 'CREATE STORAGE VAULT bad PROPERTIES ("type" = "hdfs", "fs.defaultFS" = "hdfs://127.0.0.1:1")')
    (_, text), = cluster.sql("SHOW CREATE STORAGE VAULT plain")
    before = vaults(cluster)["plain"]["Properties"]
    cluster.sql("DROP STORAGE VAULT plain", "DROP STORAGE VAULT IF EXISTS plain", text)
    assert vaults(cluster)["plain"]["Properties"] == before


def test_there_is_one_default(cluster, tmp_path):
    def defaults():
        return [name for name, row in vaults(cluster).items() if row["IsDefault"] == "true"]

    cluster.sql(directory_vault("one", tmp_path / "1"), directory_vault("two", tmp_path / "2"))
    cluster.sql("SET one AS DEFAULT STORAGE VAULT", "SET two AS DEFAULT STORAGE VAULT")
    assert defaults() == ["two"]
    assert "does not exist" in refusal(cluster, "SET three AS DEFAULT STORAGE VAULT")
    cluster.sql("UNSET DEFAULT STORAGE VAULT")
    assert defaults() == []


def test_users_and_databases_follow_a_new_name_and_backends_new_keys(cluster, object_store):
    root = object_store.new_root()
    cluster.sql(object_store.create_vault("old", root, s3_secret_key="wrong", s3_validity_check="false"),
                'CREATE DATABASE follower PROPERTIES ("storage_vault_name" = "old")', "CREATE TABLE follower.t (k INT)",
                f"CREATE USER ann IDENTIFIED BY '{cluster.password}'")
    assert "403" in refusal(cluster, "INSERT INTO follower.t VALUES (1)")
    assert "old" not in vaults(cluster, "ann")
    cluster.sql("GRANT USAGE_PRIV ON STORAGE VAULT old TO ann")
    for statement in (directory_vault("hers", "/nowhere"), "DROP STORAGE VAULT old", "SET old AS DEFAULT STORAGE VAULT",
                      "UNSET DEFAULT STORAGE VAULT", 'ALTER STORAGE VAULT old PROPERTIES ("VAULT_NAME" = "hers")'):
        assert "Access denied" in refusal(cluster, statement, user="ann")

    assert "not allowed" in refusal(cluster, 'ALTER STORAGE VAULT old PROPERTIES ("s3.root.path" = "elsewhere")')
    cluster.sql(f"""ALTER STORAGE VAULT old PROPERTIES ("type" = "s3", "VAULT_NAME" = "new",
                    "s3.access_key" = "{ACCESS_KEY}", "s3.secret_key" = "{SECRET_KEY}")""")
    assert list(vaults(cluster, "ann")) == ["new"]
    cluster.sql("CREATE TABLE follower.u (k INT)", "INSERT INTO follower.u VALUES (1)")
    assert len(object_store.objects(root)) == 1

    assert "follower." in refusal(cluster, "DROP STORAGE VAULT new")
    cluster.sql("DROP DATABASE follower FORCE", "DROP STORAGE VAULT new")
    assert vaults(cluster, "ann") == {}
    wait_for("deletion from the dropped vault", lambda: not object_store.objects(root))


@pytest.mark.parametrize("fault", ["503", "down", "error in 200", "cut", "lost"])
def test_passing_faults_are_retried(cluster, object_store, store_proxy, fault):
    for method in ("PUT", "GET", "DELETE"):
        if (fault, method) == ("error in 200", "GET"):
            continue  # that would be an object's contents
        with store_proxy.failing(fault, 2, lambda asked, _, method=method: asked == method):
            cluster.sql(object_store.create_vault("shaky", object_store.new_root(), store_proxy.port),
                        "DROP STORAGE VAULT shaky")
    assert store_proxy.faults >= 4


def test_a_stuck_request_is_sent_again(cluster, object_store, store_proxy):
    with store_proxy.failing("hang", 1, lambda method, _: method == "GET"):
        cluster.sql(object_store.create_vault("stuck", object_store.new_root(), store_proxy.port),
                    "DROP STORAGE VAULT stuck")
    assert store_proxy.faults == 1


def test_keys_are_never_shown_and_a_hanging_store_holds_nothing_up(cluster, object_store, store_proxy):
    create = object_store.create_vault("hidden", object_store.new_root(), store_proxy.port)
    seen = []
    with concurrent.futures.ThreadPoolExecutor(20) as pool, store_proxy.failing("hang"):
        waiting = [pool.submit(refusal, cluster, create) for _ in range(20)]
        wait_for("statements", lambda: str(cluster.sql("SHOW PROCESSLIST")).count("(hidden") == 20)
        cluster.sql("CREATE DATABASE unhindered")
        seen += cluster.sql("SHOW FULL PROCESSLIST")
        cluster.sql(*(f"KILL QUERY {row['Id']}" for row in cluster.sql("SHOW PROCESSLIST", named=True)
                      if "(hidden" in str(row["Info"])))
        assert all("interrupted" in statement.result() for statement in waiting)

    cluster.sql(create)
    keys = f'("s3.secret_key" = "{SECRET_KEY}", "s3.access_key" = {ACCESS_KEY})'
    seen += [refusal(cluster, statement) for statement in (
        f"CREATE STORAGE VALUT v PROPERTIES {keys}", f"ALTER STORAGE VAULT hidden {keys}",
        f'ALTER STORAGE VAULT hidden PROPERTIES ("s3.secret_key" "{SECRET_KEY}")',
        f'ALTER STORAGE VAULT hidden PROPERTIES ("s3.secret_key" = "{SECRET_KEY})')]
    cluster.sql(f"ALTER STORAGE VAULT hidden PROPERTIES {keys}")
    for statement in ("SHOW STORAGE VAULTS", "SHOW CREATE STORAGE VAULT hidden", "SHOW EDIT LOG"):
        seen += cluster.sql(statement)
    wait_for("audit", lambda: "SHOW EDIT LOG" in (cluster.frontend.folder / "audit.log").read_text())
    seen += [path.read_bytes() for path in cluster.folder.rglob("*") if path.is_file()]
    assert SECRET_KEY not in str(seen) and ACCESS_KEY not in str(seen)


def test_a_large_object_goes_in_parts_whatever_befalls_them(cluster, object_store, store_proxy):
    root = object_store.new_root()
    total = "SELECT COUNT(*), SUM(CRC32(v)) FROM large.%s"
    cluster.sql(object_store.create_vault("parts", root, store_proxy.port), "CREATE DATABASE large",
                "CREATE TABLE large.t (k INT, v STRING) DISTRIBUTED BY HASH (k) BUCKETS 1",
                """INSERT INTO large.t SELECT number, TO_BASE64(UNHEX(SHA2(number, 512)))
                   FROM numbers('number' = '300000')""")
    backup = "BACKUP DATABASE large TO parts"

    with store_proxy.failing("403", when=lambda _, path: "partNumber=2" in path):
        assert "403 AccessDenied" in refusal(cluster, backup)
    with store_proxy.failing("403", when=lambda method, path: "uploadId" in path and method != "PUT", times=2):
        assert "403 AccessDenied" in refusal(cluster, backup)  # and its abort fails too
    assert store_proxy.faults == 3
    assert object_store.unfinished_uploads(root) == [] and object_store.objects(root) == {}

    for fault, chosen in (("down", "PUT"), ("error in 200", "POST"), ("lost", "POST")):
        with store_proxy.failing(fault, 1, lambda method, path, chosen=chosen: method == chosen and "uploadId" in path):
            cluster.sql(backup)
    with store_proxy.failing("cut", 3, lambda _, path: "/0000" in path):
        cluster.sql("RESTORE DATABASE large FROM parts ON (t AS u)")
    assert store_proxy.faults == 9 and cluster.sql(total % "u") == cluster.sql(total % "t")


@pytest.mark.parametrize("refuses_batches", [False, True])
def test_objects_are_deleted_together_if_the_store_can(cluster, object_store, store_proxy, refuses_batches):
    root = object_store.new_root() + "/a<b>&é"
    cluster.sql(object_store.create_vault("swept", root, store_proxy.port), "CREATE DATABASE swept",
                *(f"CREATE TABLE swept.t{n} PROPERTIES ('storage_vault_name' = 'swept') AS SELECT 1 AS k"
                  for n in range(5)))
    store_proxy.requests.clear()
    with store_proxy.failing("403", when=lambda method, _: refuses_batches and method == "POST"):
        cluster.sql("DROP DATABASE swept FORCE", "DROP STORAGE VAULT swept")
        wait_for("deletion", lambda: not object_store.objects(root))
    assert store_proxy.requests["POST"] == 1 and store_proxy.requests["DELETE"] == (5 if refuses_batches else 0)


def test_a_listing_is_read_to_its_last_page(cluster, object_store):
    root = object_store.new_root()
    object_store.put_numbered(f"{root}/backups/b[0001-1100]/2027.1/manifest", b"x")
    cluster.sql(object_store.create_vault("long", root))
    assert [name for name, *_ in cluster.sql("SHOW SNAPSHOT ON long")] == [f"b{n:04}" for n in range(1, 1101)]


def test_the_bucket_may_be_in_the_host_name(cluster, object_store):
    cluster.sql(object_store.create_vault("hosted", object_store.new_root(), use_path_style="false",
                                          s3_endpoint=f"localhost:{object_store.port}"))
    assert cluster.sql("SHOW SNAPSHOT ON hosted") == []


def test_https_needs_a_trusted_certificate(cluster, object_store, store_proxy, start_cluster, tmp_path, monkeypatch):
    pem = tmp_path / "store.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=store", "-addext",
                    "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    store_proxy.tls = tls
    create = object_store.create_vault("secure", object_store.new_root(),
                                       s3_endpoint=f"https://127.0.0.1:{store_proxy.port}")
    assert "certificate" in refusal(cluster, create)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(pem))
    start_cluster(0).sql(create)
    assert store_proxy.requests["PUT"] == 1
