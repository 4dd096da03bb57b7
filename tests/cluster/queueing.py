"""What the tests of queues share."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pymysql

from harness.clients import ask, refused
from harness.cluster import wait_for

SCAN = "SELECT count(*) FROM d.t WHERE v >= 0"
ENDLESS = "SELECT sleep(600 + k) FROM d.t WHERE k + 1 = 1"
FULL = "query waiting queue is full"
NUMBERS = itertools.count()


class Group:
    """A new workload group, and the statements that have been started in it."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, f"g{next(NUMBERS)}"
        self.pool, self.connections = ThreadPoolExecutor(32), []
        cluster.sql(f"CREATE WORKLOAD GROUP {self.name} PROPERTIES ('max_concurrency' = '1', 'max_queue_size' = '100', "
                    "'queue_timeout' = '60000')")

    def alter(self, **properties):
        listed = ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())
        self.cluster.sql(f"ALTER WORKLOAD GROUP {self.name} PROPERTIES ({listed})")

    def counts(self):
        [(*_, running, waiting)] = self.cluster.sql(f"SHOW WORKLOAD GROUPS LIKE '{self.name}'")
        return int(running), int(waiting)

    def await_counts(self, *counts):
        wait_for(f"{counts} running and waiting", lambda: self.counts() == counts)

    def sql(self, *statements, user="online"):
        return self.cluster.sql(f"SET workload_group = {self.name}", *statements, user=user)

    def connect(self, user="online", via=None):
        server = via or self.cluster
        self.connections.append(server.connect(user, init_command=f"SET workload_group = {self.name}"))
        return self.connections[-1]

    def start(self, statement, connection=None):
        """Returns once it runs or waits. The future has its `connection`."""
        connection, before = connection or self.connect(), sum(self.counts())
        future = self.pool.submit(ask, connection, statement)
        future.connection = connection
        wait_for("its place", lambda: future.done() or sum(self.counts()) > before)
        return future

    def kill(self, future):
        self.cluster.sql(f"KILL QUERY {future.connection.thread_id()}")
        with refused("1317"):
            future.result()

    def close(self):
        for connection in self.connections:
            with contextlib.suppress(pymysql.MySQLError):
                self.cluster.sql(f"KILL {connection.thread_id()}")
        self.pool.shutdown()
