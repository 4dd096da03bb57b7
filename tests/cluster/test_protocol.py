"""The MySQL protocol, packet by packet."""

import random
import struct

import pymysql
import pytest

import wire
from harness.cluster import wait_for
from wire import Refused, Wire, counted, refusal

IN_TRANSACTION, AUTOCOMMIT, MORE_RESULTS = 1, 2, 8
TINY, FLOAT, DOUBLE, BIGINT, DATE, TIME, DATETIME, DECIMAL, TEXT, UNSIGNED = 1, 4, 5, 8, 10, 11, 12, 246, 253, 0x8000
OLD_DECIMAL, SHORT, INT, NULL, TIMESTAMP, MEDIUMINT, YEAR = 0, 2, 3, 6, 7, 9, 13
VARCHAR, BIT, JSON, ENUM, SET, TINYBLOB, MEDIUMBLOB, LONGBLOB, BLOB, CHAR = 15, 16, 245, *range(247, 253), 254


@pytest.fixture(params=[0, wire.DEPRECATE_EOF], ids=["eof", "no_eof"])
def client(request, cluster):
    with Wire(cluster) as connection:
        yield connection.login(flags=request.param | wire.MULTI_STATEMENTS | wire.LOCAL_FILES)


@pytest.mark.parametrize("plugin", [wire.NATIVE, wire.SHA2, b"sha256_password"])
def test_each_plugin_takes_only_the_right_password(cluster, plugin):
    with Wire(cluster) as right, Wire(cluster) as wrong, Wire(cluster) as stranger:
        assert right.login(plugin=plugin).query("SELECT 1") == [b"\x011"]
        wrong.password = "guess"
        assert refusal(wrong.login, "root", plugin) == 1045
        assert refusal(stranger.login, "nobody", plugin) == 1045
        assert wrong.is_closed() and stranger.is_closed()


def test_nothing_runs_before_login(cluster):
    with Wire(cluster) as client:
        client.send(b"\x03SELECT 1")
        assert refusal(client.receive) == 1043
    with Wire(cluster) as client:
        client.socket.sendall(b"\xff\xff\x0f\x01")  # announces a megabyte
        assert refusal(client.receive) == 1153
        assert client.is_closed()


def test_a_failed_change_of_user_keeps_no_rights(cluster, client):
    client.query("SET @kept = 1")
    change = b"root\0\0\0\x2d\0" + wire.SHA2 + b"\0"
    client.command(wire.CHANGE_USER, change)
    assert client.finish_login().query("SELECT @kept") == [b"\xfb"]
    client.password = "guess"
    client.command(wire.CHANGE_USER, change)
    assert refusal(client.finish_login) == 1045
    assert client.is_closed()


@pytest.mark.also_through_follower
def test_statements_run_in_turn_until_one_fails(client):
    assert client.query("SELECT ';'; /* ; */ SET @a = 1; SELECT nope; SET @a = 2;") == [b"\x01;"]
    assert client.status & MORE_RESULTS
    assert client.result() == []
    assert refusal(client.result) == 1054
    assert client.query("SELECT @a; -- the end") == [b"\x011"]
    assert not client.status & MORE_RESULTS


def test_stacked_statements_need_the_flag(cluster):
    with Wire(cluster) as client:
        assert refusal(client.login().query, "SET @a = 1; SET @a = 2") == 1064
        assert client.query("SELECT @a;") == [b"\xfb"]


def test_probes_and_comments_keep_the_connection(client):
    assert refusal(client.query, "select $$") == 1064
    assert refusal(client.query, " ") == 1065
    assert client.query("-- nothing") == client.query("/*!40101 SET NAMES utf8 */;") == []
    client.command(200)
    assert refusal(client.receive) == 1047
    assert client.query("SELECT 1") == [b"\x011"]


@pytest.mark.also_through_follower
def test_status_bits_follow_the_transaction(client):
    for sql, bits in [("BEGIN", IN_TRANSACTION | AUTOCOMMIT), ("COMMIT", AUTOCOMMIT), ("SET autocommit = OFF", 0)]:
        client.query(sql)
        assert client.status == bits
    client.command(wire.RESET_CONNECTION)
    client.result()
    assert client.status == AUTOCOMMIT


def test_commands_may_be_sent_ahead(client):
    texts = [b"\x03SELECT %d" % number for number in range(50)]
    client.socket.sendall(b"".join(struct.pack("<I", len(text)) + text for text in texts))
    for number in range(50):
        client.sequence = 1
        assert client.result() == [counted(b"%d" % number)]


def test_a_malformed_packet_ends_only_its_own_connection(cluster, client):
    with Wire(cluster) as other:
        other.login().socket.sendall(b"\x01\x00\x00\x07\x0e")
        assert refusal(other.receive) == 1835
        assert other.is_closed()
    rng = random.Random(1)
    for round_ in range(60):
        with Wire(cluster) as other:
            if round_ % 3:
                other.login().prepare("SELECT ?, ?")
                code = rng.choice([2, 3, 4, 17, 22, 23, 24, 25, 26, 27, 28])
                other.command(code, b"\1\0\0\0" + rng.randbytes(round_ // 2))
            else:
                other.send(rng.randbytes(round_ * 2))
    assert client.query("SELECT 1") == [b"\x011"]
    wait_for("end of the others", lambda: len(client.query("SHOW PROCESSLIST")) == 1)


@pytest.mark.parametrize("length", [wire.FRAME_MAX - 4, wire.FRAME_MAX - 15, 20_000_000])
def test_long_statements_and_rows(cluster, length):
    """The first fills a row's frame exactly, and the second a statement's."""
    text = ("0123456789" * (length // 10 + 1))[:length]
    with cluster.connect(max_allowed_packet=1 << 30) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT '{text}' AS t")
        assert cursor.fetchall() == ((text,),)


def test_a_statement_past_the_limit_is_refused(cluster):
    frame = b" " * wire.FRAME_MAX
    with Wire(cluster) as client:
        client.login()
        for sequence in range(17):
            client.socket.sendall(struct.pack("<I", wire.FRAME_MAX | sequence << 24) + frame)
        client.socket.sendall(struct.pack("<I", 17 << 24))
        assert refusal(client.receive) == 1153


def test_column_definitions(cluster, database):
    cluster.sql(f"CREATE TABLE {database}.t (a BIGINT NOT NULL, b VARCHAR(64), c DECIMAL(18, 2), d DOUBLE, "
                "e DATE, f DATETIME(6))")
    with cluster.connect(database=database) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT a AS k, b, c, d, e, f, a  + 1 FROM t x")
        fields = cursor._result.fields
    assert [(f.name, f.type_code, f.length, f.scale, f.charsetnr) for f in fields[:6]] == [
        ("k", 8, 20, 0, 63), ("b", 253, 256, 0, 45), ("c", 246, 20, 2, 63), ("d", 5, 22, 31, 63),
        ("e", 10, 10, 0, 63), ("f", 12, 26, 6, 63)]
    assert (fields[0].table_name, fields[0].org_table, fields[0].org_name, fields[0].flags & 1) == ("x", "t", "a", 1)
    assert fields[6].name == "a  + 1"


def test_field_list(client, database):
    client.query(f"USE {database}")
    client.query("CREATE TABLE t (k INT, v STRING)")
    client.command(wire.FIELD_LIST, b"t\0")
    assert b"\1k\1k" in client.receive() and b"\1v\1v" in client.receive() and client.receive()[0] == 0xFE
    client.command(wire.FIELD_LIST, b"missing\0")
    assert refusal(client.receive) == 1146


def test_a_field_list_follows_its_pattern_and_the_users_rights(cluster, client, database):
    def names(connection, arguments):
        connection.command(wire.FIELD_LIST, arguments)
        return [row[-16:-14] for row in connection.rows()]  # the name comes before 14 bytes of fixed fields

    assert refusal(names, client, b"t\0") == 1046
    user = f"lister_{database}"
    cluster.sql(f"USE {database}", "CREATE TABLE t (ka INT, kb INT, va STRING)", "CREATE VIEW v AS SELECT kb FROM t",
                f"CREATE USER {user} IDENTIFIED BY '{cluster.password}'", f"GRANT SELECT_PRIV ON v TO {user}")
    client.query(f"USE {database}")
    assert names(client, b"t\0K%") == [b"ka", b"kb"]
    with Wire(cluster) as other:
        other.login(user).query(f"USE {database}")
        assert names(other, b"v\0") == [b"kb"]
        assert refusal(names, other, b"t\0") == 1142
    cluster.sql(f"DROP USER {user}")


def test_errors_carry_their_sql_state(client, database):
    with pytest.raises(Refused) as caught:
        client.query(f"SELECT * FROM {database}.missing")
    assert (caught.value.code, caught.value.state) == (1146, "42S02")


def test_parameters_of_every_type_come_back(client):
    statement, columns, parameters = client.prepare("SELECT ? /* ? */")
    assert (columns, parameters) == (1, 1)
    for kind, value in [(BIGINT, struct.pack("<q", -(2**63))), (FLOAT, struct.pack("<f", 0.1)),
                        (DOUBLE, struct.pack("<d", 1e300)), (DECIMAL, counted(b"-12.50")),
                        (TEXT, counted("it's ü".encode())), (DATE, counted(struct.pack("<HBB", 2024, 2, 29))),
                        (DATETIME, counted(struct.pack("<H5BI", 1969, 12, 31, 23, 59, 58, 5))),
                        (TIME, counted(struct.pack("<BI3B", 1, 2, 3, 4, 5)))]:
        assert client.execute(statement, (kind, value)) == [b"\0\0" + value]
    assert client.execute(statement, (TEXT, None)) == [b"\0\4"]
    assert client.execute(statement, (BIGINT | UNSIGNED, b"\xff" * 8)) == [b"\0\0" + counted(b"%d" % (2**64 - 1))]
    assert client.execute(statement, (TINY, b"\xfe")) == [b"\0\0" + struct.pack("<q", -2)]
    assert client.execute(statement, (TINY, b"\x05"), send_types=False) == [b"\0\0" + struct.pack("<q", 5)]
    assert refusal(client.execute, statement, (DATE, counted(struct.pack("<HBB", 2023, 2, 29)))) == 1292
    assert refusal(client.execute, statement, (DOUBLE, struct.pack("<d", float("nan")))) == 1292
    assert refusal(client.execute, statement, (BIGINT, b"\1")) == 1835


def test_parameters_of_the_other_types_become_the_nearest(client):
    statement = client.prepare("SELECT CAST(? AS STRING)")[0]
    cases = [(SHORT, b"\xfe\xff", "-2"), (SHORT | UNSIGNED, b"\xfe\xff", "65534"), (TINY | UNSIGNED, b"\xff", "255"),
             (INT, b"\0\0\0\x80", "-2147483648"), (INT | UNSIGNED, b"\xff" * 4, "4294967295"),
             (MEDIUMINT, struct.pack("<i", -70000), "-70000"), (YEAR, struct.pack("<H", 2024), "2024"),
             (OLD_DECIMAL, counted(b"0.10"), "0.10"), (TIME, counted(b""), "00:00:00"),
             (TIMESTAMP, counted(struct.pack("<H5B", 2024, 2, 29, 1, 2, 3)), "2024-02-29 01:02:03"),
             (DATETIME, counted(struct.pack("<HBB", 2024, 2, 29)), "2024-02-29 00:00:00")]
    texts = [VARCHAR, BIT, JSON, ENUM, SET, TINYBLOB, MEDIUMBLOB, LONGBLOB, BLOB, CHAR]
    for kind, value, text in cases + [(kind, counted("🚢".encode()), "🚢") for kind in texts]:
        assert client.execute(statement, (kind, value)) == [b"\0\0" + counted(text.encode())]
    assert client.execute(statement, (NULL, b"")) == [b"\0\4"]


def test_long_data_serves_one_execution(client):
    statement = client.prepare("SELECT concat(char_length(?), ?, ?)")[0]
    given = [(BLOB, counted(b"abc")), (TINY, b"\7"), (BLOB, counted(b"!"))]

    def stream(index, *pieces):
        for piece in pieces:
            client.command(wire.LONG_DATA, struct.pack("<IH", statement, index) + piece)

    text = "🚢".encode() * 500_000
    stream(0, text[:3], b"", text[3:999_999], text[999_999:])  # cut inside characters
    stream(2, b"")
    assert client.execute(statement, (BLOB, b""), (TINY, b"\7"), (BLOB, b"")) == [b"\0\0" + counted(b"5000007")]
    assert client.execute(statement, *given) == [b"\0\0\x0337!"]

    stream(0, b"dropped")
    client.command(wire.RESET, struct.pack("<I", statement))
    client.result()
    assert client.execute(statement, *given) == [b"\0\0\x0337!"]

    stream(3, b"for no parameter")
    assert refusal(client.execute, statement, *given) == 1210
    assert client.execute(statement, *given) == [b"\0\0\x0337!"]


@pytest.mark.also_through_follower
def test_prepared_statements_write_and_read_a_table(client, database):
    client.query(f"CREATE TABLE {database}.t (k INT, v VARCHAR(20))")
    insert, select = (client.prepare(sql)[0] for sql in (
        f"INSERT INTO {database}.t VALUES (?, ?)", f"SELECT k, v FROM {database}.t WHERE k > ? ORDER BY k LIMIT ?"))
    assert client.query(f"SELECT count(*) FROM {database}.t") == [b"\x010"]
    for piece in (b"in ", b"pieces"):
        client.command(wire.LONG_DATA, struct.pack("<IH", insert, 1) + piece)
    client.execute(insert, (TINY, b"\1"), (TEXT, b""))
    client.execute(insert, (TINY, b"\2"), (TEXT, None))
    client.execute(insert, (TINY, b"\3"), (TEXT, counted(b"c")))
    assert client.execute(select, (TINY, b"\0"), (TINY, b"\2")) == [b"\0\0\1\0\0\0\x09in pieces", b"\0\x08\2\0\0\0"]
    client.command(wire.CLOSE, struct.pack("<I", select))
    assert refusal(client.execute, select) == 1243
    assert refusal(client.prepare, f"SELECT nope FROM {database}.t") == 1054


def test_a_prepared_lookup_takes_values_of_any_type(client, database):
    client.query(f"CREATE TABLE {database}.t (k INT, v VARCHAR(20)) DUPLICATE KEY(k) DISTRIBUTED BY HASH(k)")
    client.query(f"INSERT INTO {database}.t VALUES (1, 'a'), (2, NULL), (NULL, 'c')")
    lookup, one, two = client.prepare(f"SELECT v FROM {database}.t WHERE k = ?")[0], [b"\0\0\1a"], [b"\0\4"]
    for parameter, rows in [((TINY, b"\1"), one), ((TINY, b"\2"), two), ((TINY, b"\3"), []), ((TINY, None), []),
                            ((TEXT, counted(b"1")), one), ((DOUBLE, struct.pack("<d", 2)), two),
                            ((DECIMAL, counted(b"1.5")), []), ((BIGINT, struct.pack("<q", 1)), one)]:
        assert client.execute(lookup, parameter) == rows


@pytest.mark.also_through_follower
def test_a_load_cut_short_commits_nothing(cluster, client, database):
    cluster.sql(f"CREATE TABLE {database}.t (k INT)")
    load = f"LOAD DATA LOCAL INFILE 'f' INTO TABLE {database}.t".encode()

    client.command(wire.QUERY, load)
    assert client.receive() == b"\xfbf"
    for piece in [b"bad\n", *[b"1\n" * 50_000] * 40, b""]:
        client.send(piece)
    assert refusal(client.receive) == 1366

    client.command(wire.QUERY, load)
    client.receive()
    client.send(b"1\n2\n")
    client.close()
    wait_for("end of the load", lambda: all(row[0] != client.id for row in cluster.sql("SHOW PROCESSLIST")))
    assert cluster.sql(f"SELECT count(*) FROM {database}.t") == [(0,)]

    with cluster.connect(local_infile=False) as connection, pytest.raises(pymysql.MySQLError, match="1148"):
        connection.query(load)
