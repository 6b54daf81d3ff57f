"""Every wait for another process ends at --timeout, and a terminal is told of it."""

import contextlib
import fcntl
import os
import socket
import sqlite3
import subprocess

import pytest
from support import MESSAGE, ROOT, eventually


@contextlib.contextmanager
def locked(path):
    if path.is_dir():
        folder = os.open(path, os.O_RDONLY)
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
        os.close(folder)
    else:
        with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("BEGIN EXCLUSIVE")
            yield


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("home/keychain.sqlite", "secret set s pin"),
        ("home/keychain.sqlite", "secret list"),
        ("home/registry.sqlite", "verifier challenge"),
        ("home/registry.sqlite", "verifier list --registry home/registry.sqlite"),
        ("home", "vault rotate"),
        ("home/keys", "key create new"),
        ("home/keys", "key delete k"),
        ("home/attestation/counters", "assert k --app a message -o out"),
        ("authority", "authority init authority"),
    ],
)
def test_a_lock_is_waited_for_until_the_timeout(sh, path, command):
    sh("hwkey secret set s message; hwkey key create k; hwkey verifier challenge; mkdir authority")
    sh("hwkey assert k --app a message")
    with locked(sh.folder / path):
        status, _, errors = sh.run(f"hwkey {command} --timeout 1")
        assert status == 6 and errors.startswith("hwkey: Gave up after waiting 1 second for the") and path in errors
        terminal = sh.terminal(f"hwkey {command}").answer("Waiting up to 2 minutes for the", "")
    assert terminal.finish() == 0 and terminal.screen.count("Waiting") == 1


def test_a_locked_keychain_is_left_as_it_was(sh):
    sh("hwkey secret set s message")
    with contextlib.closing(sqlite3.connect(sh.folder / "home/keychain.sqlite", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM items")
        sh.says("hwkey secret set s pin --timeout 1", "Nothing was changed", 6)
    assert sh("hwkey secret get s") == MESSAGE


@pytest.fixture
def postgres(emulated):
    """A shell whose registry, and whose psql, is a private PostgreSQL."""
    emulated(f"chmod 711 .; {ROOT}/scripts/postgres start postgres")
    place = emulated.folder / "postgres"
    yield emulated.using(HWKEY_REGISTRY="postgresql:///postgres", PGHOST=str(place), PGUSER="postgres")
    emulated(f"{ROOT}/scripts/postgres stop postgres")


def test_a_lock_in_postgresql_is_waited_for_until_the_timeout(postgres):
    postgres("hwkey verifier challenge")
    holder = postgres.start("psql -qAt", stdin=subprocess.PIPE, bufsize=0)
    holder.stdin.write(b"BEGIN; LOCK hwkey_challenges; SELECT 'held';\n")
    assert holder.stdout.readline() == b"held\n"
    postgres.says("hwkey verifier challenge --timeout 1", "1 second for an answer from PostgreSQL", 6)
    eventually(lambda: postgres("psql -Atc 'SELECT count(*) FROM pg_locks WHERE NOT granted'") == b"0\n")
    terminal = postgres.terminal("hwkey verifier challenge").answer("for an answer from PostgreSQL", "")
    holder.communicate()
    assert terminal.finish() == 0 and postgres("psql -Atc 'SELECT count(*) FROM hwkey_challenges'") == b"2\n"


def test_a_server_that_never_answers_is_given_up(emulated):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        registry = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/keys"
        terminal = emulated.terminal(f"hwkey verifier list --registry {registry} --timeout 2")
        assert terminal.finish() == 6
    assert "up to 2 seconds for a connection" in terminal.screen and "timeout expired" in terminal.screen
