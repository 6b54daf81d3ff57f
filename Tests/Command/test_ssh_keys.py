"""Which keys the SSH agent serves."""

import json

import pytest


def served(sh):
    return [line.split()[2] for line in sh("ssh-add -L || true").decode().splitlines() if line.startswith("ecdsa")]


def test_only_added_keys_are_served(client):
    client("hwkey key create a; hwkey key create b; hwkey key public b --format ssh > b.pub")
    client.start_agent(adding=False)
    assert served(client) == [] and client.run("ssh-add -T b.pub")[0] != 0
    assert client("hwkey ssh add b; ssh-add -T b.pub") == client.read("b.pub")
    assert not json.loads(client("hwkey ssh add b --json"))["changed"] and served(client) == ["b"]
    assert client("hwkey key rename b c; hwkey ssh list; ssh-add -T b.pub") == b"c\n"
    assert client.run("hwkey ssh remove c; ssh-add -T b.pub")[0] != 0 and served(client) == []
    client.says("hwkey ssh remove c", "serves no key", 3)
    client.says("hwkey key create e --usage agree; hwkey ssh add e", "sign", 2)
    assert client("hwkey ssh add a > line; rm home/keys/a.key; hwkey key create a; hwkey ssh list") == b""


@pytest.fixture
def old(client):
    """A home as release 0.2.0 left it."""
    client("for name in laptop tls attested phone authority; do hwkey key create $name; done")
    client("hwkey pkcs11 add tls; hwkey assert attested --app a message -o assertion")
    client(
        "hwkey key create guarded --approver phone --usage agree; hwkey boot approve --key authority --pcrs 7 --install"
    )
    client("rm home/keys/.inherited")
    return client


@pytest.mark.parametrize("first", [":", "hwkey key create new", "hwkey key rename laptop x; hwkey key rename x laptop"])
def test_existing_keys_are_added_once_unless_they_have_another_use(old, first):
    assert old.says(f"{first}; hwkey ssh list", 'The key "tls" is used for PKCS #11') == b"laptop\n"
    assert old("hwkey ssh remove laptop; hwkey pkcs11 remove tls; hwkey key create newer; hwkey ssh list") == b""


def test_an_existing_key_is_not_rotated_away_from_its_servers(old):
    old.says("hwkey key rotate laptop", "hwkey ssh remove", 2)
    old("hwkey key rotate attested; hwkey ssh remove laptop; hwkey key rotate laptop")


def test_a_new_key_under_an_old_name_is_not(old):
    assert old("hwkey key create new; hwkey key delete laptop; hwkey key create laptop; hwkey ssh list") == b""


def test_a_read_only_home_keeps_its_keys(old):
    assert old.with_mounts("mount --bind -o ro home home")("hwkey ssh list") == b"laptop\n"


@pytest.mark.parametrize("prelude", [":", "hwkey key create own --home new"])
def test_so_does_an_old_backup(old, prelude):
    assert old(f"{prelude}; hwkey backup | hwkey restore --home new; hwkey ssh list --home new") == b"laptop\n"
