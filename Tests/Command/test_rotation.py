"""`key rotate` and `key retire`, and whole services of secrets."""

import json

import formats
import jwt
import pytest
from support import MESSAGE, PIN

CLAIMS = 'echo \'{"sub":"me"}\' | hwkey jwt k'


def test_pyjwt_takes_the_set_and_the_next_key_is_in_it_before_it_signs(sh):
    tokens = [sh(f"hwkey key create k; {CLAIMS}"), sh(f"hwkey key rotate k --prepare; {CLAIMS}")]
    published = jwt.PyJWKSet.from_json(sh("hwkey key public k --format jwks").decode())
    tokens.append(sh(f"hwkey key rotate k; {CLAIMS}"))
    ids = [jwt.get_unverified_header(token.strip())["kid"] for token in tokens]
    assert ids[0] == ids[1] != ids[2]
    for token, name in zip(tokens, ids, strict=True):
        assert jwt.decode(token.strip(), published[name].key, ["ES256"]) == {"sub": "me"}
    assert [key["kid"] for key in json.loads(sh("hwkey key public k --format jwks"))["keys"]] == [ids[2], ids[0]]


def test_former_keys_work_from_a_backup_too_until_they_are_retired(sh):
    sh("hwkey key create k --revocable; hwkey sign k message -o sig; hwkey encrypt k message -o box")
    sh("hwkey age-identity k > identity; age -e -i identity -o file.age message; cp -r home first")
    sh("hwkey key rotate k; hwkey key rotate k; hwkey backup -o backup; hwkey restore backup --home restored")
    uses = ["hwkey verify k sig message; cat message", "hwkey decrypt k box", "age -d -i identity file.age"]
    assert {sh.using(HWKEY_HOME=str(sh.folder / home))(use) for home in ("home", "restored") for use in uses} == {
        MESSAGE
    }
    assert "unusedCounters" not in json.loads(sh("hwkey doctor --json"))

    reader = formats.Reader(formats.unframe(sh.read("home/keys/k.key"), b"HWKX"))
    assert reader.number(1) == 0
    assert [(reader.number(8), reader.field(4))[1] for _ in range(3)][2] == sh.read("first/keys/k.key")

    sh.says("hwkey key retire k", "Former keys deleted: 2")
    assert [sh.run(use)[0] for use in uses] == [1, 1, 1]
    sh.says("hwkey decrypt k box --home first", "was revoked", 5)
    assert sh("hwkey key rotate k; hwkey key delete k; tpm2_getcap handles-nv-index; ls home/keys") == b""


def test_all_keys_of_a_name_have_one_pin(sh, tpm):
    sh("hwkey key create k --pin-file pin; hwkey encrypt k message -o box; cp home/keys/k.key before")
    sh.says("hwkey key rotate k --pin-file wrong", "Wrong PIN", 4)
    sh("cmp before home/keys/k.key")
    assert sh.terminal("hwkey key rotate k").answer("PIN", PIN.decode() + "\n").finish() == 0
    sh("hwkey key change-pin k --pin-file pin --new-pin-file wrong; hwkey sign k message --pin-file wrong")
    assert sh("hwkey decrypt k box --pin-file wrong") == MESSAGE and tpm.failed_tries() == 1


@pytest.mark.parametrize(
    ("tie", "remedy"),
    [
        ("hwkey pkcs11 add k", "hwkey pkcs11 remove"),
        ("hwkey ssh add k", "hwkey ssh remove"),
        ("touch home/keys/k-cert.pub", "It has a certificate"),
        ("hwkey key create other --approver k", "only with its approval"),
        ("hwkey vault create --approver k --approver-command 'hwkey sign k'", "only with the approval"),
        ("hwkey key delete k; hwkey key create k --type hmac", "another name"),
    ],
)
def test_a_key_that_others_rely_on_is_not_swapped(emulated, tie, remedy):
    emulated(f"hwkey key create k; {tie}; cp home/keys/k.key before")
    emulated.says("hwkey key rotate k", remedy, 2)
    emulated("cmp before home/keys/k.key")


def test_rotated_keys_are_handed_over_together(sh):
    sh("hwkey key create k; hwkey encrypt k message -o box; hwkey key rotate k")
    client = sh.serve_keys(options="--tenant shop")
    client("hwkey key create own --home client")
    sh("hwkey hand-over home/keys/k.key --to tenant:shop --home service-home > client/keys/k.key")
    assert client("export HWKEY_HOME=client; hwkey key rotate k; hwkey decrypt k box") == MESSAGE


def test_whole_services(emulated):
    emulated("hwkey secret import --service app", b"A=1\nB=2\n")
    emulated("printf 3 | hwkey secret set C")
    report = json.loads(emulated("hwkey secret import --service app --prune --json", b"B=2\nD=4\n"))
    assert (report["added"], report["removed"]) == (["D"], ["A"])
    everything = "hwkey secret export --all --format json"
    assert json.loads(emulated(everything)) == {"app": {"B": "2", "D": "4"}, "default": {"C": "3"}}
    for wrong in ("export --all", "delete --all", "delete", "delete B --all --service app"):
        emulated.says(f"hwkey secret {wrong}", "--all", 2)
    emulated.says("hwkey secret delete --all --service ap", "no secrets", 3)
    assert json.loads(emulated(f"hwkey secret delete --all --service app; {everything}")) == {"default": {"C": "3"}}
