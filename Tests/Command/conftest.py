"""Runs the built hwkey as a user would, against a standalone swtpm."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from support import BIN, ROOT, Shell, Swtpm

# A shell's background jobs ignore SIGINT, and every program that the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def folder():
    # Short, because socket paths are limited to 107 bytes.
    path = Path(tempfile.mkdtemp(prefix="hwkey-test-", dir="/tmp"))
    yield path
    shutil.rmtree(path)


@pytest.fixture
def start_tpm(folder):
    started = []

    def start(**options):
        started.append(Swtpm(folder / f"tpm{len(started)}", **options))
        return started[-1]

    yield start
    for tpm in started:
        tpm.stop()


@pytest.fixture
def emulated(folder):
    """A shell in which hwkey uses the embedded emulator."""
    ignored = ("HWKEY_", "SSH_", "TSS2_", "XDG_", "GIT_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    path = f"{BIN}:{os.environ['PATH']}"
    shell = Shell(folder, environment | {"PATH": path, "HWKEY_HOME": str(folder / "home"), "HWKEY_TPM": "emulator"})
    for name, contents in {"message": "A message\n", "pin": "right PIN 4711\n", "wrong": "wrong PIN\n"}.items():
        shell.write(name, contents)
    yield shell
    shell.stop()


@pytest.fixture
def tpm(start_tpm):
    return start_tpm()


@pytest.fixture
def sh(emulated, tpm):
    """A shell in which hwkey and tpm2-tools use `tpm`."""
    return emulated.on(tpm)


@pytest.fixture
def postgres(emulated):
    """A shell whose registry, and whose psql, is a private PostgreSQL."""
    emulated(f"chmod 711 .; {ROOT}/scripts/postgres start postgres")
    place = emulated.folder / "postgres"
    yield emulated.using(HWKEY_REGISTRY="postgresql:///postgres", PGHOST=str(place), PGUSER="postgres")
    emulated(f"{ROOT}/scripts/postgres stop postgres")
