import json

import pytest


def test_checking_a_code(sh):
    sh("hwkey key create k --type hmac --pin-file pin")
    mac = "hwkey mac k --pin-file pin"
    for form in ["", "--hex", "--base64", "--hex | sed s/^/sha256=/"]:
        sh(f"{mac} message {form} > code; {mac} message --check code")
        assert sh.says(f"{mac} pin --check code", "not valid", 1) == b""
    sh.says(f"{mac} message | head -c 31 | {mac} message --check -", "32 bytes", 2)
    sh.says("hwkey mac k message --pin-file wrong", "PIN", 4)
    sh("hwkey key change-pin k --pin-file pin --new-pin-file wrong; hwkey mac k message --pin-file wrong --check code")


@pytest.mark.parametrize(
    "command",
    [
        "sign m message",
        "key public m",
        "encrypt m message",
        "age-identity m",
        "key export m",
        "key create x --approver m",
    ],
)
def test_an_hmac_key_has_no_public_half(emulated, command):
    emulated("hwkey key create m --type hmac")
    assert emulated.says(f"hwkey {command}", "is an HMAC key", 2) == b""


def test_hmac_keys_live_among_the_others(sh, client):
    sh("hwkey key create m --type hmac; hwkey key create p; hwkey mac m message -o code")
    shown = json.loads(sh("hwkey key create m --type hmac --if-missing --json"))
    assert shown == {
        "name": "m",
        "type": "hmac",
        "usage": "mac",
        "origin": "generated",
        "access": {"pin": False},
        "changed": False,
    }
    assert b"Public key" not in sh("hwkey key show m") and sh("hwkey key list") == b"m\np\n"
    assert [key.get("problem") for key in json.loads(sh("hwkey doctor --json"))["keys"]] == [None, None]
    agent = sh.start_agent()
    assert len(client("ssh-add -l").splitlines()) == 1
    agent.terminate()
    assert b"not offered" not in agent.stderr.read()
    sh("hwkey backup | hwkey restore --home other; hwkey key rename m n --home other")
    sh("hwkey mac n message --check code --home other; hwkey key delete m")
