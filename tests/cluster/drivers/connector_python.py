"""connector_python.py PORT DATABASE: reads `sample` in each of the driver's modes, and writes it to `copy`."""

import itertools
import os
import sys

import mysql.connector

from sample import ROWS

login = {"user": "root", "password": os.environ["MYSQL_PWD"], "database": sys.argv[2]}
for pure, prepared in itertools.product([False, True], repeat=2):
    with mysql.connector.connect(host="127.0.0.1", port=int(sys.argv[1]), use_pure=pure, **login) as connection:
        with connection.cursor(prepared=prepared) as cursor:
            cursor.execute("SELECT * FROM sample WHERE id > %s ORDER BY id", (-5,))
            assert cursor.fetchall() == ROWS, (pure, prepared)
            if pure:  # the C library sends a float in 32 bits
                cursor.executemany("INSERT INTO copy VALUES (%s, %s, %s, %s, %s, %s, %s, %s)", ROWS)
                connection.commit()
        connection.cmd_change_user(login["user"], login["password"], "information_schema")
        connection.reset_session()
        with connection.cursor(prepared=prepared) as cursor:
            cursor.execute("SELECT count(*) FROM tables WHERE table_schema = %s", (login["database"],))
            assert cursor.fetchall() == [(3,)]
