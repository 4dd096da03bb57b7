"""Users, roles and grants: checked on every statement, with no way up."""

import itertools

import pymysql
import pytest

NUMBERS = itertools.count(1)
DENIED = {1044, 1142, 1227}


@pytest.fixture
def make_user(cluster):
    """Makes users that hold the given grants, and drops them afterwards."""
    made = []

    def make(*grants):
        made.append(name := f"person{next(NUMBERS)}")
        cluster.sql(f"CREATE USER {name} IDENTIFIED BY '{cluster.password}'", *(f"GRANT {g} TO {name}" for g in grants))
        return name

    yield make
    cluster.sql(*(f"DROP USER IF EXISTS {name}" for name in made))


def outcome(cluster, user, statement):
    """MySQL's error number, or 0."""
    try:
        cluster.sql(statement, user=user)
    except pymysql.MySQLError as error:
        return error.args[0]
    return 0


def test_each_statement_needs_its_privilege_and_no_other(cluster, database, make_user):
    d = database
    cluster.sql(f"CREATE TABLE {d}.t (k INT)", f"CREATE TABLE {d}.doomed (k INT)", f"CREATE VIEW {d}.v AS SELECT 1")
    needs = {
        f"SELECT * FROM {d}.t": "SELECT_PRIV",
        f"EXPLAIN SELECT (SELECT max(k) FROM {d}.t)": "SELECT_PRIV",
        f"INSERT INTO {d}.t VALUES (1)": "LOAD_PRIV",
        f"CREATE TABLE {d}.fresh (k INT)": "CREATE_PRIV",
        f"ALTER TABLE {d}.t SET ('min_load_replica_num' = '1')": "ALTER_PRIV",
        f"ALTER DATABASE {d} SET PROPERTIES ('replication_num' = '1')": "ALTER_PRIV",
        f"DROP TABLE {d}.doomed": "DROP_PRIV",
        f"SHOW CREATE VIEW {d}.v": "SHOW_VIEW_PRIV",
    }
    for statement, privilege in needs.items():
        others = ", ".join(set(needs.values()) - {privilege})
        assert outcome(cluster, make_user(f"{others} ON {d}.*"), statement) in DENIED, statement
        assert outcome(cluster, make_user(f"{privilege} ON {d}.*"), statement) == 0, statement


def test_users_see_only_what_they_hold_something_on(cluster, database, make_user):
    cluster.sql(f"CREATE TABLE {database}.open (k INT)", f"CREATE TABLE {database}.secret (k INT)")
    stranger, guest = make_user(), make_user(f"SELECT ON internal.{database}.open")
    assert cluster.sql("SHOW DATABASES", user=stranger) == [("information_schema",)]
    assert outcome(cluster, stranger, f"USE {database}") == outcome(cluster, stranger, "USE absent") == 1044
    assert cluster.sql("SHOW DATABASES", user=guest) == [("information_schema",), (database,)]
    assert cluster.sql(f"SHOW TABLES FROM {database}", user=guest) == [("open",)]
    for verb, table in itertools.product(["DESC", "SHOW CREATE TABLE", "SELECT 1 FROM"], ["secret", "absent"]):
        assert outcome(cluster, guest, f"{verb} {database}.{table}") == 1142


def test_roles_and_revocations_count_on_open_connections(cluster, database, make_user):
    cluster.sql(f"CREATE TABLE {database}.t (k INT)", "CREATE ROLE readers",
                f"GRANT SELECT_PRIV ON {database}.* TO ROLE 'readers'")
    user = make_user("'readers'")
    [grants] = cluster.sql("SHOW GRANTS", user=user, named=True)
    assert (grants["Roles"], grants["DatabasePrivs"]) == ("readers", f"internal.{database}: Select_priv")
    assert ("readers", "", f"'{user}'@'%'") in [row[:3] for row in cluster.sql("SHOW ROLES")]
    with cluster.connect(user) as connection, connection.cursor() as cursor:
        for undo in f"REVOKE 'readers' FROM {user}", "DROP ROLE readers":
            cluster.sql(f"GRANT 'readers' TO {user}")
            cursor.execute(f"SELECT * FROM {database}.t")
            cluster.sql(undo)
            with pytest.raises(pymysql.MySQLError, match="Access denied"):
                cursor.execute(f"SELECT * FROM {database}.t")


def test_a_dropped_users_connection_does_not_become_a_later_namesakes(cluster, database, make_user):
    user = make_user()
    with cluster.connect(user) as connection:
        cluster.sql(f"DROP USER {user}", f"CREATE USER {user} IDENTIFIED BY 'other'", f"GRANT ALL ON *.* TO {user}")
        with pytest.raises(pymysql.MySQLError, match="was dropped"):
            connection.query("SET PASSWORD = 'mine'")
        with pytest.raises(pymysql.MySQLError, match="was dropped"):
            connection.select_db(database)


def test_nobody_gains_rights_they_were_not_given(cluster, database, make_user):
    plain, strong, tagged = make_user("ALL ON *.*"), make_user("ADMIN_PRIV ON *.*.*"), make_user()
    steward = make_user("GRANT_PRIV ON *.*.*", f"SELECT ON {database}.*")
    cluster.sql(f"SET PROPERTY FOR {tagged} 'resource_tags.location' = 'vip'")
    attempts = {
        plain: ["SET PROPERTY 'resource_tags.location' = 'vip'", "SET PROPERTY 'query_timeout' = '-1'",
                "CREATE USER other", f"GRANT SELECT ON *.* TO {tagged}", f"SET PASSWORD FOR {tagged} = 'x'",
                f"ALTER USER {plain} DEFAULT ROLE 'admin'", f"SHOW GRANTS FOR {strong}", "SHOW PROPERTY FOR root",
                "SHOW BACKENDS", "SELECT * FROM backends()"],
        steward: [f"GRANT LOAD_PRIV ON {database}.* TO {steward}", f"GRANT SELECT ON *.* TO {steward}",
                  f"GRANT 'admin' TO {steward}", "CREATE USER other DEFAULT ROLE 'admin'", f"DROP USER {strong}",
                  f"SET PASSWORD FOR {strong} = 'x'", f"ALTER USER {tagged} IDENTIFIED BY 'x'",
                  f"CREATE USER {tagged}@'127.0.0.1'", f"REVOKE ADMIN_PRIV ON *.*.* FROM {strong}"],
        strong: [f"GRANT NODE_PRIV ON *.*.* TO {strong}", f"GRANT 'operator' TO {strong}",
                 "SET PASSWORD FOR root = 'x'", "CREATE USER root@'127.0.0.1'",
                 "ALTER SYSTEM ADD BACKEND '127.0.0.1:1'"],
    }
    for user, statements in attempts.items():
        for statement in statements:
            assert outcome(cluster, user, statement) == 1227, statement
    assert outcome(cluster, steward, f"GRANT SELECT ON {database}.t TO {tagged}") == 0
    for statement in "DROP USER root", "DROP ROLE operator", "REVOKE 'operator' FROM root", "SET PASSWORD = ''":
        assert outcome(cluster, "root", statement) == 1105, statement


def test_a_view_reads_with_its_definers_rights(cluster, database, make_user):
    d = database
    cluster.sql(f"CREATE TABLE {d}.pay (who INT, amount INT)", f"INSERT INTO {d}.pay VALUES (1, 500)")
    definer = make_user(f"SELECT ON {d}.pay", f"CREATE ON {d}.*")
    reader = make_user(f"SELECT ON {d}.staff", f"CREATE, LOAD_PRIV, ALTER ON {d}.*")
    cluster.sql(f"CREATE VIEW {d}.staff AS SELECT who FROM {d}.pay", user=definer)
    assert cluster.sql(f"SELECT * FROM {d}.staff", user=reader) == [(1,)]
    for start in "CREATE VIEW {}.mine", "ALTER VIEW {}.staff", "CREATE TABLE {}.mine":
        assert outcome(cluster, reader, f"{start.format(d)} AS SELECT amount FROM {d}.pay") == 1142
    cluster.sql(f"REVOKE SELECT ON {d}.pay FROM {definer}")
    assert outcome(cluster, reader, f"SELECT * FROM {d}.staff") != 0


def test_passwords_change_and_never_reach_the_catalog(cluster, make_user):
    user = make_user()
    cluster.sql("SET PASSWORD = PASSWORD('first-unusual-secret')", user=user)
    cluster.connect(user, password="first-unusual-secret").close()
    cluster.sql(f"ALTER USER '{user}'@'%' IDENTIFIED BY 'second-unusual-secret'")
    cluster.connect(user, password="second-unusual-secret").close()
    with pytest.raises(pymysql.MySQLError, match="Access denied"):
        cluster.connect(user, password="first-unusual-secret")
    files = list(cluster.frontend.folder.glob("catalog.db*"))
    assert files and all(path.stat().st_mode & 0o077 == 0 for path in files)
    assert not any(b"unusual-secret" in path.read_bytes() for path in files)
