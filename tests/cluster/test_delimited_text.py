"""LOAD DATA reads files as people really save them, and says exactly what is wrong with those it cannot."""

import csv
import gzip
import io
import random

import pymysql
import pytest

pytestmark = pytest.mark.parametrize("cluster", [1], indirect=True)

COMMAS = "FIELDS TERMINATED BY ','"
TWO_ROWS = [("1", "a", "2024-01-31"), ("2", "b", None)]


class Loader:
    def __init__(self, connection, path):
        self.cursor, self.path = connection.cursor(), path

    def create(self, columns="id INT NOT NULL, name VARCHAR(8), day DATE"):
        self.cursor.execute("DROP TABLE IF EXISTS t")
        self.cursor.execute(f"CREATE TABLE t ({columns})")

    def load(self, content, clauses=COMMAS):
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        self.cursor.execute(f"LOAD DATA LOCAL INFILE '{self.path}' INTO TABLE t {clauses}")
        return self.rows()

    def rows(self):
        self.cursor.execute("SELECT * FROM t ORDER BY 1")
        return list(self.cursor.fetchall())

    def refusal(self, content, clauses=COMMAS):
        with pytest.raises(pymysql.MySQLError) as caught:
            self.load(content, clauses)
        assert self.rows() == []
        return caught.value.args[1]


@pytest.fixture
def loader(cluster, database, tmp_path):
    with cluster.connect(database=database, conv={}) as connection:
        made = Loader(connection, tmp_path / "file")
        made.create()
        yield made


def test_spellings_of_one_file(loader):
    for content, clauses in [
        ("1\ta\t2024-01-31\n2\tb\t\\N\n", ""),
        ("1,a,2024-01-31\n2,b,", COMMAS),
        ("\ufeff1,a,2024-01-31\r\n2,b,\r\n", COMMAS),
        ("\n1,a,2024-01-31\r\n\r\n  \n2,b,\n\n", COMMAS),
        ('"1","a","2024-01-31"\r\n"2","b",""', COMMAS),
        (" +1 ,a, 2024/1/31\n2.0,b,NULL\n", COMMAS),
        ('Title\n\nid,"the\nname",day\n1,a,2024-01-31\n2,b,\n', COMMAS + " IGNORE 3 LINES"),
        ("1||a||2024-01-31<>2||b||<>", "FIELDS TERMINATED BY '||' LINES TERMINATED BY '<>'"),
        ("1|a|2024-01-31|\n2|b||\n", "FIELDS TERMINATED BY '|' LINES TERMINATED BY '|\\n'"),
        ("1,a,2024-01-31\r2,b,\r", COMMAS + " LINES TERMINATED BY '\\r'"),
        ("x>1,a,2024-01-31\nnoise\n>2,b,\n", COMMAS + " LINES STARTING BY '>'"),
        ("1,'a',2024-01-31\n2,'b',\\N\n", COMMAS + " ENCLOSED BY '''' ESCAPED BY '\\\\'"),
        ('1\t"a"\t2024-01-31\n2\t"b"\t\n', 'PROPERTIES ("trim_double_quotes" = "true")'),
        ("1,a,31/01/2024\n2,b,\n", COMMAS + " (id, name, @d) SET day = str_to_date(@d, '%d/%m/%Y')"),
    ]:
        loader.create()
        assert loader.load(content, clauses) == TWO_ROWS, content


def test_text_is_kept_exactly(loader):
    content = '1,"a,""b""\n",\n2,,\n3,\\N,\n4,"\\N",\n5,5" a\\n,\n6, é€😀 ,\n7,NULL,\n'
    assert [row[1] for row in loader.load(content)] == ['a,"b"\n', "", None, "\\N", '5" a\\n', " é€😀 ", "NULL"]
    loader.create()
    assert [row[1] for row in loader.load('1,"a,b",\n2,\\N,\n3,"\\N",""\n4,"",\n')] == ["a,b", None, "\\N", ""]
    loader.create()
    doubled = '1,"""",\n2,\\N,\n3,"\\N",\n4,"a""b""""",\n5,"",\n'
    assert [row[1] for row in loader.load(doubled)] == ['"', None, "\\N", 'a"b""', ""]
    loader.create()
    escaped = "1\ta\\tb\\\n\\\\\t\n2\t\\\\N\t\n3\t\\N\t\n"
    assert [row[1] for row in loader.load(escaped, "FIELDS ESCAPED BY '\\\\'")] == ["a\tb\n\\", "\\N", None]


def test_an_empty_file_loads_nothing(loader):
    for content in ("", "\n", "\ufeff"):
        assert loader.load(content) == []
    assert loader.load("id,name,day", COMMAS + " IGNORE 5 LINES") == []


def test_a_timestamp_with_a_zone_is_converted(loader):
    loader.create("id INT, seen DATETIME(3)")
    rows = loader.load("1,2024-07-01T10:00:00.5Z\n2,2024-01-01 10:00:00-05:00\n3,2024-07-01 10:00\n",
                       COMMAS + ' PROPERTIES ("timezone" = "Europe/Paris")')
    assert [row[1] for row in rows] == ["2024-07-01 12:00:00.500", "2024-01-01 16:00:00.000", "2024-07-01 10:00:00.000"]


def test_a_refusal_names_the_cause_and_the_way_out(loader):
    good = "1,a,2024-01-31\n"
    for content, *fragments in [
        (good + "x2,b,soon\n", "line 2", "'id'", "'x2'"),
        (good + "\n2147483648,b,\n", "line 3", "Out of range", "2147483648"),
        ('1,"a\nb",\n2,ninechars,\n', "line 3", "'name'", "too long", "ninechars"),
        (good + ",b,\n", "line 2", "'id'", "NOT NULL"),
        (good + "2,b,2023-02-29\n", "line 2", "'day'", "2023-02-29"),
        (good + "2,b,01/02/2024\n", "line 2", "str_to_date"),
        (good + '"2,5",b,\n', "line 2", "comma"),
        (good + "2.5,b,\n", "line 2", "fraction"),
        (good + "2,b\n3,c,,\n", "line 2", "Too few", "'day'"),
        (good + "2,b,,\n", "line 2", "Too many", "@unused"),
        ("id,name,day\n" + good, "line 1", "IGNORE"),
        ("1;a;2024-01-31\n", "line 1", "TERMINATED BY ';'"),
        (good + '2,"b"c,\n', "line 2", "closing quote"),
        (good + '2,"b,\n3,c,\n', "line 2", "ends inside"),
        (good.encode() + b"2,caf\xe9,\n", "line 2", "'name'", "caf\\xE9", "UTF-8"),
        (good.encode("utf-16"), "UTF-16"),
        (good.encode("utf-16-le"), "UTF-16"),
        (gzip.compress(good.encode()), "gzip"),
        ("1,a,\r2,b,\r", "LINES TERMINATED BY '\\r'"),
    ]:
        message = loader.refusal(content)
        assert all(fragment in message for fragment in fragments), message


def test_the_first_bad_row_is_the_one_reported(loader):
    lines = [f"{n},name,2024-01-31\n" for n in range(1, 150_001)]
    for bad in range(70_000, 150_000, 5_000):
        lines[bad - 1] = "1,name,never\n" if bad == 70_000 else "x\n"
    assert "'never' for date column 'day' at line 70000" in loader.refusal("".join(lines))


def test_max_filter_ratio_lets_some_rows_go(loader):
    content = "1,a,2024-01-31\nx,y,z\n2,b,\n3\n"
    message = loader.refusal(content, COMMAS + ' PROPERTIES ("max_filter_ratio" = "0.49")')
    assert "too many filtered rows (2 of 4" in message and "line 2" in message
    assert "ends inside" in loader.refusal('1,a,\n2,"b,\n3,c,\n', COMMAS + ' PROPERTIES ("max_filter_ratio" = "1")')
    assert loader.load(content, COMMAS + ' PROPERTIES ("max_filter_ratio" = "0.5")') == TWO_ROWS


def test_without_strict_mode_bad_values_are_null_or_cut(loader):
    lenient = COMMAS + ' PROPERTIES ("strict_mode" = "false")'
    assert "'id'" in loader.refusal("x,a,\n", lenient)
    assert loader.load("1,ééééééééé,soon\n", lenient) == [("1", "éééééééé", None)]


def test_records_cross_blocks_anywhere(loader):
    chance = random.Random(1)
    pieces = ["a", "é", '"', ",", "\n", "\r\n", " ", "plain text"]
    rows = [(str(n), "".join(chance.choices(pieces, k=chance.randrange(30))), str(-n)) for n in range(20_000)]
    rows[777] = ("777", 'long "line"\n' * 80_000, "0")
    file = io.StringIO()
    csv.writer(file).writerows(rows)
    loader.create("id INT, body STRING, n BIGINT")
    assert loader.load(file.getvalue()) == rows


def test_an_endless_record_is_refused(loader):
    assert "line 2 is longer than 64 MiB" in loader.refusal(b"1,a,\n" + b"x" * (65 << 20))
