"""What sqllogictest files cannot show: the names of result columns, and how a file's fields map to columns."""

import pymysql
import pytest

pytestmark = pytest.mark.parametrize("cluster", [1], indirect=True)


@pytest.fixture
def cursor(cluster, database):
    with cluster.connect(database=database) as connection, connection.cursor() as made:
        made.execute("CREATE TABLE t (id INT NOT NULL, name VARCHAR(8) DEFAULT 'none', twice INT)")
        yield made


@pytest.fixture
def load(cursor, tmp_path):
    def run(content, clauses):
        (tmp_path / "file").write_bytes(content)
        cursor.execute(f"LOAD DATA LOCAL INFILE '{tmp_path}/file' INTO TABLE t {clauses}")
        cursor.execute("SELECT * FROM t ORDER BY id")
        return list(cursor.fetchall())

    return run


def test_a_column_is_named_as_it_was_typed(cursor):
    cursor.execute("SELECT x.ID, id  +  1, 'text', @@autocommit, COUNT( * ) OVER (), id 'a b', x.* FROM t x")
    names = ["ID", "id  +  1", "text", "@@autocommit", "COUNT( * ) OVER ()", "a b", "id", "name", "twice"]
    assert [column[0] for column in cursor.description] == names


def test_an_outer_join_makes_a_column_nullable(cursor):
    cursor.execute("SELECT a.id, b.id FROM t a LEFT JOIN t b USING (name)")
    assert [column[6] for column in cursor.description] == [False, True]


@pytest.mark.parametrize("clauses", [
    "FIELDS TERMINATED BY x'01' (@half, id) SET twice = @half * 2",
    r"COLUMNS TERMINATED BY '\\x01' (half, id) SET (twice = half * 2, name = DEFAULT)",
    "COLUMNS TERMINATED BY 0x01 (twice, id) SET twice = twice * (SELECT count(*) FROM numbers(2))",
])
def test_fields_reach_columns_in_either_dialect(load, clauses):
    assert load(b"10\x011\n20\x012\n", clauses) == [(1, "none", 20), (2, "none", 40)]


@pytest.mark.parametrize(("clauses", "message"), [
    ("(name)", "'id' doesn't have a default"),
    ("(id, ID)", "'ID' specified twice"),
    ("(id) SET other = 1", "Unknown column 'other'"),
    ("FIELDS TERMINATED BY ''", "1 to 50 bytes"),
    ("FIELDS ENCLOSED BY 'ab'", "one ASCII character"),
    ("PROPERTIES ('max_filter_ratio' = '2')", "between 0 and 1"),
    ("PROPERTIES ('colour' = 'red')", "Unknown load property 'colour'"),
])
def test_a_bad_clause_is_refused_by_name(load, clauses, message):
    with pytest.raises(pymysql.MySQLError, match=message):
        load(b"1\n", clauses)
