"""Whose keys are whose, with real users."""

import os

import pytest

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
ALICE, BOB, DYNAMIC = 54321, 54322, 61500
HAND_OVER = "hwkey hand-over --home service-home"


def become(user):
    return f"setpriv --reuid {user} --regid {user} --clear-groups ./hwkey"


def of(user, command):
    return f"{become(user)} {command} --home {user}"


@pytest.fixture
def root(sh):
    sh("cp $(command -v hwkey) .; chmod 755 .; chmod 700 tpm0")
    sh("; ".join(f"install -d -o {user} -m 700 {user} {user}/keys" for user in (ALICE, BOB, DYNAMIC)))
    return sh


def test_a_tenant_is_everyone_on_its_socket_and_nobody_else(root):
    shared, tenant = root.serve_keys(), root.serve_keys("tenant", f"--tenant {ALICE}")
    tenant(f"{of(DYNAMIC, 'key create k')}; install -o {ALICE} {DYNAMIC}/keys/k.key {ALICE}/keys")
    tenant(of(ALICE, "sign k message"))
    shared.says(of(ALICE, "sign k message"), f'belongs to tenant "{ALICE}"', 5)
    assert b"every user of this machine" in root.read("tenant.log")

    root("mkdir -m 700 closed")
    closed = root.serve_keys("closed/tenant", "--tenant web")
    closed.says(f"hwkey random 1; {of(ALICE, 'random 1')}", "may not reach", 5)
    assert b"every user" not in root.read("closed/tenant.log")


def test_a_client_sends_nothing_to_a_strangers_server(root):
    root(f"install -d -o {BOB} open service-home")
    served = root.serve_keys("open/service", "--tpm emulator", program=become(BOB))
    served.says(of(ALICE, "key create k --pin-file pin"), "HWKEY_SERVICE_USER", 5)
    assert b"(process" not in root.read("open/service.log")
    served(f"HWKEY_SERVICE_USER={BOB} {of(ALICE, 'key create k --pin-file pin')}; {of(BOB, 'random 1')}")
