import base64
import contextlib
import json
import sqlite3
import subprocess

import cbor2
import formats
import pytest
import webauthn
from support import ROOT
from webauthn.helpers import base64url_to_bytes, bytes_to_base64url

ENROLL = "hwkey enroll request {} | hwkey authority issue authority | hwkey enroll finish"
APP = "--app example.com"


@pytest.fixture
def host(emulated):
    emulated("hwkey enroll emulator-root -o test-root.pem; hwkey authority init authority --ek-roots test-root.pem")
    emulated(f"{ENROLL.format('--base64')}; hwkey key create k")
    return emulated


def challenge(sh, options=""):
    (text,) = sh(f"hwkey verifier challenge {options}").decode().splitlines()
    sh.write("data", json.dumps({"type": "webauthn.create", "challenge": text, "origin": "https://example.com"}))
    return text


def register(sh, key="k", options=""):
    text = challenge(sh)
    sh(f"hwkey attest {key} {APP} data -o attestation")
    return (
        f"hwkey verifier register --roots authority/root.pem {APP} "
        f"--challenge {text} --attestation attestation data {options}"
    )


def check(sh, key_id, options=""):
    text = challenge(sh, options)
    sh(f"hwkey assert k {APP} data --base64 | fold -w 60 > assertion")
    return f"hwkey verifier check {APP} --key-id {key_id} --challenge {text} --assertion assertion data"


def test_webauthn_accepts_our_attestation(host):
    key_id = base64.b64decode(host(register(host)))
    response = {
        "clientDataJSON": bytes_to_base64url(host.read("data")),
        "attestationObject": bytes_to_base64url(host.read("attestation")),
    }
    verified = webauthn.verify_registration_response(
        credential={
            "id": bytes_to_base64url(key_id),
            "rawId": bytes_to_base64url(key_id),
            "type": "public-key",
            "response": response,
        },
        expected_challenge=base64url_to_bytes(json.loads(host.read("data"))["challenge"]),
        expected_rp_id="example.com",
        expected_origin="https://example.com",
        pem_root_certs_bytes_by_fmt={"tpm": [host.read("authority/root.pem")]},
    )
    assert verified.fmt == "tpm" and verified.credential_id == key_id == host(
        "hwkey key public k --format x963 | openssl dgst -sha256 -binary"
    )


def test_rejections(host):
    command = register(host)
    host("hwkey authority init other")
    host.says(command.replace(APP, "--app other"), "another app id", 1)
    host.says(command.replace("authority/", "other/"), "trusted root", 1)
    host.says(command.replace("--challenge ", "--challenge x"), "does not contain the challenge", 1)
    host.says(f"{command} --pcrs 7={'00' * 32}", "not bound", 1)
    key_id = host(command).decode().strip()
    host.says(command, "has been used", 1)

    late = check(host, key_id, "--lifetime 1")
    with contextlib.closing(sqlite3.connect(host.folder / "home/registry.sqlite")) as registry, registry:
        registry.execute("UPDATE hwkey_challenges SET expires = expires - 1000")  # A second passes.
    host.says(late, "expired", 1)
    overtaken = check(host, key_id)
    host("mkdir old; cp assertion data old")
    host.says(check(host, key_id), "Its counter is 3")
    host.says(f"cd old; {overtaken} --replay-window 0", "a replay", 1)
    host.says(f"cd old; {overtaken}", "Its counter is 2")
    host.says(check(host, key_id).replace(APP, "--app other"), "is registered for the app id", 1)
    host(f"hwkey verifier revoke {key_id}")
    host.says(check(host, key_id), "revoked", 1)
    assert [
        (key["keyID"], key["counter"], key["isRevoked"]) for key in json.loads(host("hwkey verifier list --json"))
    ] == [(key_id, 3, True)]

    host(
        "hwkey key create bound --pcrs 7 --pin-file pin; hwkey key create following "
        "--boot-authority k; hwkey boot approve --key k --pcrs 7 --install"
    )
    host(register(host, "bound --pin-file pin", f"--pcrs 7={'00' * 32}"))
    host(register(host, "following", "--boot-authority k"))


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_sixteen_verifier_processes_race_on_one_assertion(host, database, request):
    if database == "postgres":
        host.folder.chmod(0o711)
        host(f"{ROOT}/scripts/postgres start postgres >/dev/null")
        request.addfinalizer(
            lambda: subprocess.run([ROOT / "scripts/postgres", "stop", host.folder / "postgres"], check=True)
        )
        host = host.using(HWKEY_REGISTRY=f"postgresql:///postgres?user=postgres&host={host.folder}/postgres")
    command = check(host, host(register(host)).decode().strip())
    assert sorted(host.all([f"{command} && echo 0 || echo $?"] * 16)) == [b"0\n"] + [b"1\n"] * 15


def test_counters_rise_across_processes(host):
    assertions = host.all([f"hwkey assert k {APP} message"] * 8)
    assert sorted(int.from_bytes(cbor2.loads(item)["authenticatorData"][33:], "big") for item in assertions) == list(
        range(1, 9)
    )


def test_an_imported_key_is_rejected(sh):
    sh(
        "hwkey setup; hwkey authority init authority; hwkey enroll endorsement-key | "
        f"hwkey authority allow authority; {ENROLL.format('')}"
    )
    sh("hwkey key create k")
    command = register(sh)
    enrollment = formats.Reader(formats.unframe(sh.read("home/attestation/enrollment"), b"HWKE"))
    for name, area in zip(["ak.pub", "ak.priv"], formats.key_areas(enrollment.field(4)), strict=True):
        sh.write(name, area)
    sh("openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out soft.key")
    for tool in [
        "import -C 0x81000001 -G ecc -i soft.key -u soft.pub "
        "-r soft.priv -a 'sign|userwithauth|sensitivedataorigin|noda'",
        "load -C 0x81000001 -u soft.pub -r soft.priv -c soft.ctx",
        "evictcontrol -c soft.ctx 0x81000010",
        "load -C 0x81000001 -u ak.pub -r ak.priv -c ak.ctx",
        "evictcontrol -c ak.ctx 0x81000011",
    ]:
        sh(f"tpm2_{tool}; tpm2_flushcontext -t")

    # Everything is as in a true attestation, and the TPM really certifies the key.
    attestation = cbor2.loads(sh.read("attestation"))
    ours, point = sh("hwkey key public k --format x963"), sh("openssl pkey -in soft.key -pubout -outform der")[-65:]
    attestation["authData"] = attestation["authData"].replace(ours[1:33], point[1:33]).replace(ours[33:], point[33:])
    nonce = sh("cat - <(openssl dgst -sha256 -binary data) | openssl dgst -sha256 -binary", attestation["authData"])
    body = bytes.fromhex(f"00000148 81000010 81000011 00000012 {'400000090000000000' * 2} 0020 {nonce.hex()} 0010")
    reply = formats.Reader(sh("tpm2_send", b"\x80\x02" + (len(body) + 6).to_bytes(4, "big") + body)[14:])
    info, _, r, s = reply.field(2), reply.read(4), reply.field(2), reply.field(2)
    signature = formats.der_signature(r + s)
    attestation["attStmt"] |= {"certInfo": info, "sig": signature, "pubArea": sh.read("soft.pub")[2:]}
    sh.write("attestation", cbor2.dumps(attestation))
    sh.says(command, "lacks fixedTPM", 1)


def test_48_assertions_made_at_once_pass_with_a_replay_window(host):
    key_id = host(register(host)).decode().strip()
    verify = f"hwkey verifier check {APP} --key-id {key_id} --replay-window 64 --json"
    request = (
        "c=$(hwkey verifier challenge); hwkey assert k {0} <(echo $c) | {1} --challenge $c --assertion - <(echo $c)"
    )
    results = host.all([request.format(APP, verify)] * 48)
    assert sorted(json.loads(result)["counter"] for result in results) == list(range(1, 49))
