"""Options, first-start files and `bulkhead up`."""

import contextlib
import os
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from harness.cluster import BINARY, CLIENT_PATH, FAULT, ROOT, die_with_parent, free_port, wait_for


def bulkhead(*arguments):
    return subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, timeout=60, check=False)


def query(option_file, sql, program="mysql"):
    command = [shutil.which(program, path=CLIENT_PATH), f"--defaults-file={option_file}", "-Ne", sql]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def free_ports():
    return [f"--{name}-port={free_port(13)}" for name in ("mysql", "http", "rpc", "backend")]  # and backends'


@contextlib.contextmanager
def up(folder, *options, password="", program=BINARY):
    """Yields the process, its children's ids and what it printed."""
    log = folder.with_suffix(".log")
    with log.open("w") as errors, subprocess.Popen(
            [program, "up", "--dir", folder, *options], stdout=subprocess.PIPE, stderr=errors, text=True,
            env={**os.environ, "BULKHEAD_ROOT_PASSWORD": password}, preexec_fn=die_with_parent) as process:
        try:
            banner = ""
            while "root.cnf" not in banner:
                line = process.stdout.readline()
                assert line, log.read_text()
                banner += line
            yield process, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split(), banner
        finally:
            process.terminate()
    assert not FAULT.search(log.read_text()), log.read_text()


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def test_help_and_version():
    assert bulkhead("--version").stdout.startswith("bulkhead 0.")
    assert "--token-file" in bulkhead("be", "--help").stdout
    assert "Usage" in bulkhead("--help").stdout
    assert bulkhead("sideways").returncode == 2


@pytest.mark.parametrize(("arguments", "message"), [
    ("fe", "needs --dir"),
    ("fe --dir", "--dir needs a value"),
    ("fe --dir=D --colour red", "no option --colour"),
    ("fe --dir=D --mysql-port 65536", "--mysql-port is a port"),
    ("fe --dir=D --pools p.conf", "cannot open p.conf"),
    ("be --dir=D --token-file=t", "needs --fe"),
    ("be --dir=D --memory-limit lots", "--memory-limit is a size"),
    ("up --dir=D --backends 0", "--backends is a number"),
    ("up --dir=D --backends 1 --demo", "at least two backends"),
])
def test_bad_options_are_refused_by_name(tmp_path, arguments, message):
    result = bulkhead(*arguments.replace("=D", f"={tmp_path}/d").split())
    assert result.returncode != 0 and message in result.stderr
    assert not (tmp_path / "d").exists()


def test_a_config_file_is_checked(tmp_path):
    config = tmp_path / "fe.conf"
    config.write_text(f"# comment\ndir = {tmp_path}/d\nmysql_port = 1\n")
    assert "line 3: 'fe' has no option --mysql_port" in bulkhead("fe", "--config", config).stderr


@pytest.mark.parametrize("command", ["fe", "be"])
def test_every_key_in_the_examples_is_an_option(tmp_path, command):
    """The command line overrides the file, so each gets as far as the token file named here."""
    lines = (ROOT / f"conf/{command}.conf").read_text().splitlines()
    config = tmp_path / "all.conf"
    config.write_text("\n".join(line.lstrip("#") for line in lines if " = " in line))
    pools = ["--pools", ROOT / "conf/pools.conf"] if command == "fe" else []
    result = bulkhead(command, "--dir", tmp_path / "d", "--token-file", tmp_path / "absent", "--config", config, *pools)
    assert result.returncode == 1 and f"{tmp_path}/absent" in result.stderr


def test_first_start_files_are_private_and_the_directory_is_locked(cluster):
    folder = cluster.frontend.folder
    for name in ("root.cnf", "cluster.token", "server-cert.pem", "server-key.pem"):
        assert stat.S_IMODE((folder / name).stat().st_mode) == 0o600
    assert cluster.password not in cluster.frontend.log()
    second = bulkhead("fe", "--dir", folder, *free_ports()[:3])
    assert second.returncode == 1 and str(folder) in second.stderr


def test_a_taken_port_is_named(cluster, tmp_path):
    result = bulkhead("up", "--dir", tmp_path, *free_ports(), "--mysql-port", cluster.port)
    assert result.returncode == 1 and f"cannot listen on 127.0.0.1:{cluster.port}" in result.stderr
    result = bulkhead("up", "--dir", tmp_path, *free_ports(), "--backends=1", "--backend-port", cluster.port)
    assert result.returncode == 1 and "a backend did not start" in result.stderr


def test_root_cnf_holds_any_password_and_backends_die_with_up(tmp_path):
    with up(tmp_path / "d", *free_ports(), "--backends=2", password="a\"b\\n #c' ") as (process, children, _):
        for program in ("mysql", "mariadb"):
            assert query(tmp_path / "d/root.cnf", "SHOW BACKENDS", program).count("\n") == len(children) == 2
        process.send_signal(signal.SIGKILL)
        wait_for("end of the backends", lambda: not any(map(is_running, children)))


def test_up_restarts_without_a_dropped_backend(tmp_path):
    options = [*free_ports(), "--backends=2"]
    with up(tmp_path / "d", *options):
        backend = query(tmp_path / "d/root.cnf", "SHOW BACKENDS").split()[0]
        query(tmp_path / "d/root.cnf", f"ALTER SYSTEM DROPP BACKEND '{backend}'")
    with up(tmp_path / "d", *options):
        assert query(tmp_path / "d/root.cnf", "SHOW BACKENDS").count("\n") == 1


def test_the_demo_works_as_printed_and_restarts(tmp_path):
    folder, ports, answers = tmp_path / "d", free_ports(), set()
    for _ in range(2):
        with up(folder, *ports, f"--mysql-port={free_port()}", "--demo") as (process, children, banner):
            suggested = next(line for line in banner.splitlines() if "SELECT" in line)
            for user in ("dashboard", "analyst"):
                assert f"--defaults-file={folder}/{user}.cnf" in banner
                answers.add(query(folder / f"{user}.cnf", suggested))
            query(folder / "root.cnf", "SET GLOBAL transaction_read_only = ON")  # so a restart must change nothing
        assert process.returncode == 0 and not any(map(is_running, children))
    assert len(answers) == 1
    assert sum(int(line.split("\t")[1]) for line in answers.pop().splitlines()) == 1_000_000
