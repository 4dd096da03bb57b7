"""Fixtures for the tests that run real processes. A crash or a sanitizer's report in a daemon fails the test."""

import contextlib
import itertools
import subprocess

import pytest

from harness.cluster import Cluster
from harness.ensemble import Ensemble, ThroughFollower
from harness.object_store import FaultyProxy, ObjectStore
from harness.shared_tables import shared_by_default

DATABASE_NUMBERS = itertools.count(1)


def pytest_addoption(parser):
    parser.addoption("--shared", action="store_true", help="give every cluster a default vault in a SeaweedFS")
    parser.addoption("--follower", action="store_true", help="reach the clusters that tests share through a follower")


def pytest_configure(config):
    config.addinivalue_line("markers", "local_only(reason): it is about replicas, so --shared leaves it out")
    config.addinivalue_line("markers", "also_through_follower: it runs again, with `cluster` reached through one")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("also_through_follower"):
        metafunc.parametrize("cluster", [3, "follower"], ids=["lone", "follower"], indirect=True)


def pytest_runtest_setup(item):
    if item.config.getoption("shared") and (mark := item.get_closest_marker("local_only")):
        pytest.skip(mark.args[0])


@pytest.fixture(scope="session", autouse=True)
def table_storage(request):
    shared = request.config.getoption("shared")
    with shared_by_default(request.getfixturevalue("object_store")) if shared else contextlib.nullcontext():
        yield


@pytest.fixture
def start_cluster():
    """Starts clusters of the test's own, with Cluster's arguments, and stops them afterwards."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Cluster(*arguments, **options))


@pytest.fixture
def start_ensemble():
    """The same, with Ensemble's arguments."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Ensemble(*arguments, **options))


@pytest.fixture(scope="session")
def shared_cluster(request):
    """Gives the running cluster that has a number of untagged backends, replacing one that has broken.

    In place of the number, "follower" gives three that are reached through a follower.
    """
    clusters = {}

    def new(backends):
        if backends == "follower":
            return ThroughFollower(3)
        return ThroughFollower(backends) if request.config.getoption("follower") else Cluster(backends)

    def get(backends):
        if backends in clusters and any(node.process.poll() is not None for node in clusters[backends].nodes()):
            with contextlib.suppress(AssertionError):  # the test that broke it has reported that
                clusters.pop(backends).__exit__()
        if backends not in clusters:
            clusters[backends] = new(backends).__enter__()
        return clusters[backends]

    yield get
    with contextlib.ExitStack() as stack:
        for running in clusters.values():
            stack.push(running)


@pytest.fixture
def cluster(request, shared_cluster):
    """A cluster that tests share, so leave its backends as they are: three, unless parametrised indirectly."""
    running = shared_cluster(getattr(request, "param", 3))
    yield running
    running.check()


@pytest.fixture
def database(cluster):
    """The name of a fresh database in the shared cluster."""
    name = f"db{next(DATABASE_NUMBERS)}"
    cluster.sql(f"CREATE DATABASE {name}")
    yield name
    cluster.sql(f"DROP DATABASE IF EXISTS {name} FORCE")


@pytest.fixture(scope="session", autouse=True)
def warming_store(request):
    """Starts the store at once if any test will want it, since it is slow to become ready."""
    wanted = any("object_store" in item.fixturenames for item in request.session.items)
    with ObjectStore(ready=False) if wanted else contextlib.nullcontext() as store:
        yield store


@pytest.fixture(scope="session")
def object_store(warming_store):
    with contextlib.nullcontext(warming_store) if warming_store else ObjectStore() as store:
        store.wait_until_ready()
        yield store


@pytest.fixture
def store_proxy(object_store):
    with FaultyProxy(object_store) as proxy:
        yield proxy


@pytest.fixture
def outer_address():
    """Another of this machine's own addresses. A client that connects to loopback from it looks remote."""
    addresses = subprocess.run(["hostname", "-I"], capture_output=True, text=True, check=True).stdout.split()
    return next((address for address in addresses if "." in address), None) or pytest.skip("there is only loopback")
