"""Real drivers and dump tools. Each reads the sample and writes it back, and browses the schema."""

import os
import subprocess
from pathlib import Path

import pyodbc
import pytest

from harness.cluster import TOOLS
from sample import COLUMNS, ROWS, create_sample

PYTHON = TOOLS / "clients/bin/python"
NODE = TOOLS / "mysql2"
needs_conda = pytest.mark.skipif(not PYTHON.exists(), reason="needs conda-forge's clients")


@pytest.fixture(autouse=True)
def _sample(cluster, database):
    create_sample(cluster, database)


def output(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def run(cluster, *command):
    env = {**os.environ, "MYSQL_PWD": cluster.password, "TZ": "UTC"}
    return output(subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False))


def rows_of(cluster, database, table):
    return cluster.sql(f"SELECT * FROM {database}.{table} ORDER BY id")


@pytest.mark.parametrize("suffix", ["", "@default?useServerPrepStmts=true",
                                    "?rewriteBatchedStatements=true&useCompression=true"])
def test_mariadb_jdbc(cluster, database, suffix):
    text = run(cluster, "java", "-XX:TieredStopAtLevel=1", "-cp", "/usr/share/java/mariadb-java-client.jar",
               Path(__file__).with_name("drivers") / "Jdbc.java",
               f"jdbc:mariadb://127.0.0.1:{cluster.port}/{database}{suffix}")
    assert rows_of(cluster, database, "copy") == ROWS
    found = dict(line.split(": ") for line in text.splitlines())
    assert database in found.pop("catalogs").split(", ")
    assert found == {
        "tables": "sample TABLE, sample_view VIEW",
        "columns": "id BIGINT 0, price DECIMAL 1, ratio DOUBLE 1, day DATE 1, seen DATETIME 1, name VARCHAR 1, "
                   "note TEXT 1, flag BIT 1",
        "price": "18 2 net", "key": "id 1", "index": "PRIMARY id", "row": "id",
        "imported": "", "exported": "", "procedures": "", "functions": "",
    }


def test_mariadb_odbc(cluster, database):
    connection = pyodbc.connect(driver="{MariaDB Unicode}", server="127.0.0.1", port=cluster.port, user="root",
                                password=cluster.password, database=database, charset="utf8mb4")
    cursor = connection.cursor()
    assert [tuple(row) for row in cursor.execute("SELECT * FROM sample WHERE id > ? ORDER BY id", -5)] == ROWS
    # pyodbc cuts a datetime to the size that the driver gives for the type, which has no room for a fraction.
    assert cursor.getTypeInfo(pyodbc.SQL_TYPE_TIMESTAMP).fetchall()[0].column_size < len(str(ROWS[1][4]))
    rows = [(*row[:4], row[4] and str(row[4]), *row[5:]) for row in ROWS]
    cursor.executemany("INSERT INTO copy VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
    connection.commit()
    assert rows_of(cluster, database, "copy") == ROWS

    assert {row.table_name: row.table_type for row in cursor.tables(catalog=database)} == {
        "copy": "TABLE", "sample": "TABLE", "sample_view": "VIEW"}
    columns = cursor.columns(table="sample", catalog=database).fetchall()
    assert [row.column_name for row in columns] == COLUMNS
    assert [row.nullable for row in columns] == [0] + [1] * 7
    assert (columns[1].data_type, columns[1].column_size, columns[1].decimal_digits) == (pyodbc.SQL_DECIMAL, 18, 2)
    assert [row.column_name for row in cursor.primaryKeys("sample", catalog=database)] == ["id"]
    assert [row.index_name for row in cursor.statistics("sample", catalog=database)] == ["PRIMARY"]
    assert cursor.foreignKeys(table="sample", catalog=database).fetchall() == []
    connection.close()


@pytest.mark.skipif(not (NODE / "node_modules/mysql2").exists(), reason="needs npm's mysql2")
def test_node_mysql2(cluster, database):
    run(cluster, "env", f"NODE_PATH={NODE}/node_modules", f"PATH={NODE}/bin:{os.environ['PATH']}", "node",
        Path(__file__).with_name("drivers") / "mysql2.js", str(cluster.port), database)
    assert rows_of(cluster, database, "copy") == ROWS


def run_python(cluster, database, script):
    folder = Path(__file__).parent
    return run(cluster, "env", f"PYTHONPATH={folder}", PYTHON, "-B", folder / "drivers" / script, str(cluster.port),
               database)


@needs_conda
def test_connector_python(cluster, database):
    run_python(cluster, database, "connector_python.py")
    assert rows_of(cluster, database, "copy") == ROWS


@needs_conda
def test_sqlalchemy_and_pandas(cluster, database):
    run_python(cluster, database, "reflection.py")
    assert rows_of(cluster, database, "copy") == ROWS
    assert rows_of(cluster, database, "frame") == [(1, 0.5, "🚢"), (2, None, None)]


@pytest.mark.parametrize("options", [[], ["--single-transaction", "--routines", "--events"]])
@pytest.mark.parametrize(("dumper", "client"), [("mysqldump", "mysql"), ("mariadb-dump", "mariadb")])
def test_a_dump_restores(cluster, database, dumper, client, options):
    definition = cluster.sql(f"SHOW CREATE TABLE {database}.sample")
    dump = cluster.cli(dumper, *options, "--databases", database)
    assert "rror" not in dump.stderr
    cluster.sql(f"DROP DATABASE {database}")
    output(cluster.cli(client, script=output(dump)))
    assert cluster.sql(f"SHOW CREATE TABLE {database}.sample") == definition
    assert rows_of(cluster, database, "sample") == ROWS
    assert rows_of(cluster, database, "sample_view") == [(row[0], row[5]) for row in ROWS]
