"""Everything else, through the key service."""

import base64
import hashlib
import json
import re
import socket

import formats
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptoki import PKCS11_TOOL
from support import BIN, MESSAGE, PIN
from test_attestation import ENROLL, check, register


@pytest.fixture
def served(sh):
    return sh.serve_keys()


def test_keys_ecies_vault_and_keychain(served, tpm):
    served("hwkey key create k --pin-file pin; hwkey sign k message --pin-file pin | hwkey verify k - message")
    assert served("hwkey encrypt k message | hwkey decrypt k --pin-file pin") == MESSAGE
    assert served("hwkey seal message | hwkey unseal") == MESSAGE
    assert served("hwkey secret set s message; hwkey vault rotate; hwkey secret get s") == MESSAGE
    served("hwkey key change-pin k --pin-file pin --new-pin-file wrong; hwkey sign k message --pin-file wrong")
    served.says("hwkey sign k message --pin-file pin", "PIN", 4)
    assert len(served("hwkey random 1000")) == 1000 and not tpm.saw(PIN)
    report = json.loads(served("hwkey doctor --json"))
    assert report["reachable"] and "key service" in report["location"]
    for command in ("setup", "selftest", "key export k"):
        served.says(f"hwkey {command}", "needs the TPM itself", 2)
    served.says("hwkey sign k message --pin-file wrong --tpm $TPM2TOOLS_TCTI", "--tpm service", 5)


def test_ssh_age_and_pkcs11(served, login):
    served("hwkey key create k; hwkey key public k --format ssh > authorized_keys; hwkey pkcs11 add k")
    served.start_agent()
    assert served(f"SSH_AUTH_SOCK=agent {login}") == b"in\n"
    assert served("hwkey age-identity k > id; age -e -i id message | age -d -i id") == MESSAGE
    served(
        f"openssl dgst -sha256 -binary message | {PKCS11_TOOL} --sign -m ECDSA --signature-format openssl -o signature"
    )
    served("hwkey verify k signature message")


def test_attestation(emulated):
    emulated("hwkey enroll emulator-root --home service-home -o test-root.pem")
    host = emulated.serve_keys()
    host(f"hwkey authority init authority --ek-roots test-root.pem; {ENROLL.format('')}; hwkey key create k")
    host(check(host, host(register(host)).decode().strip()))


def test_boot_states_authorities_and_approvers(served, sh):
    served("hwkey key create boss; hwkey key create now --pcrs 16; hwkey key create later --boot-authority boss")
    served("hwkey key create watched --approver boss")
    served("hwkey sign watched message --approver-command 'hwkey sign boss --base64'; hwkey sign now message")
    served.says("hwkey sign later message", "approv", 4)
    served("hwkey boot approve --key boss --pcrs 16 --install; hwkey sign later message")
    # Another caller's approvals are not kept.
    served("mkdir -p bare/keys; cp home/keys/later.key bare/keys")
    served.says("hwkey sign later message --home bare", "approv", 4)
    sh(f"tpm2_pcrextend 16:sha256={'1' * 64}")
    for key in ("now", "later"):
        served.says(f"hwkey sign {key} message", "boot", 4)


def test_a_whole_signature_through_a_warm_service_is_one_command(served, tpm):
    # The pause is what is tested: after it, any other store would have unloaded the key.
    served("hwkey key create k; hwkey sign k message; sleep 1.2")
    assert tpm.count(lambda: served("hwkey sign k message")) == 1


def test_a_client_runs_without_tpm2_tss(served, sh):
    sh("mkdir broken; for name in esys mu rc tctildr sys; do echo > broken/libtss2-$name.so.0; done")
    bare = served.using(LD_LIBRARY_PATH=str(sh.folder / "broken"))
    assert bare("hwkey secret set s message; hwkey secret get s") == MESSAGE
    bare.says("hwkey random 1 --tpm $TPM2TOOLS_TCTI", "libtss2-esys of tpm2-tss 3 or later cannot be loaded", 5)


def test_the_documented_formats_and_protocol(served, sh):
    served("hwkey key create k")
    key = sh.read("home/keys/k.key")
    label, sealed = formats.service_key(key)
    code = sh("hwkey vault recovery-code --home service-home").decode()
    vault = formats.Vault(sh.read("service-home/vault"), code)
    sh("mkdir -p bare/keys")
    sh.write("bare/keys/k.key", vault.unseal(sealed, b"hwkey service key v1 " + label.hex().encode()))
    served("hwkey sign k message --home bare --tpm $TPM2TOOLS_TCTI | hwkey verify k - message")

    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(sh.folder / "service"))
        stream = connection.makefile("rwb")
        assert formats.ask_service(stream) == (0, [b"\1"])
        kind, (signature,) = formats.ask_service(stream, 5, hashlib.sha256(MESSAGE).digest(), key, b"", bytes(4))
        public = serialization.load_pem_public_key(served("hwkey key public k"))
        public.verify(formats.der_signature(signature), MESSAGE, ec.ECDSA(hashes.SHA256()))
        kind, fields = formats.ask_service(stream, 5, b"short", key, b"", bytes(4))
        assert (kind, fields[0], fields[5:]) == (1, b"invalidInput", [b"\0" + fields[1]])


def test_the_log_says_who_did_what_and_no_secret(served, sh):
    served("hwkey key create 'my name' --pin-file pin; hwkey derive 'my name' 'my name' --pin-file pin")
    served.says("hwkey sign 'my name' message --pin-file wrong", "PIN", 4)
    der = served("hwkey key public 'my name' | openssl pkey -pubin -outform der")
    key = re.escape(base64.b64encode(hashlib.sha256(der).digest()).decode())
    lines = [line for line in sh.read("service.log").decode().splitlines() if "(process" in line]
    expected = [f"createKey, key .*{key}: ok", f"agree, key .*{key}: ok", f"sign, key .*{key}: wrongPIN"]
    lines = [line for line in lines if "checkAvailability: ok" not in line]
    assert len(lines) == 3
    for line, ending in zip(lines, expected, strict=True):
        assert re.fullmatch(rf"(hwkey: )?user \d+ \(process \d+\): {ending}", line), line


def test_the_service_stores_only_its_vault_and_a_backup_brings_that_back(served, sh):
    assert not sh.exists("service-home/vault")
    served("hwkey key create k; hwkey secret set s message; hwkey vault recovery-code -o code; hwkey backup -o mine")
    assert sh("cd service-home; find . -type f -size +0") == b"./vault\n"
    sh("hwkey backup --this-tpm-only --home service-home -o state")
    served.server.terminate()
    served.server.wait()
    served.says("hwkey sign k message", "There is no key service", 5)

    sh("rm -r service-home")
    served = sh.serve_keys()
    served.says("hwkey sign k message", "lost its state", 5)
    assert not sh.exists("service-home/vault")
    served("hwkey restore state --home service-home --tpm $TPM2TOOLS_TCTI; hwkey sign k message")

    served.server.kill()
    served.server.wait()
    sh("rm -r service-home")
    served = sh.serve_keys()
    served.says("hwkey secret get s", "hwkey vault recover", 5)
    assert served("hwkey vault recover --code-file code; hwkey secret get s") == MESSAGE
    assert sh("hwkey restore mine --home direct --code-file code; hwkey secret get s --home direct") == MESSAGE


def test_a_damaged_state_is_left_as_it_is(served, sh):
    served("hwkey key create k")
    served.server.kill()
    sh("echo damaged > service-home/vault")
    served = sh.serve_keys()
    for command in ("key create other", "sign k message"):
        served.says(f"hwkey {command}", "Its log says why", 5)
    assert sh.read("service-home/vault") == b"damaged\n" and b"own vault cannot be used" in sh.read("service.log")


def test_a_running_client_outlives_a_restart(served, sh, login):
    served("hwkey key create k; hwkey key public k --format ssh > authorized_keys")
    served.start_agent()
    for _ in range(2):
        assert served(f"SSH_AUTH_SOCK=agent {login}") == b"in\n"
        served.server.kill()
        served.server.wait()
        served = sh.serve_keys()


def test_it_never_listens_on_a_network(sh):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"exec 3<&{listener.fileno()}; LISTEN_PID=$$ LISTEN_FDS=1 exec {BIN}/hwkey serve"
        _, errors = sh.start(script, pass_fds=[listener.fileno()]).communicate(timeout=60)
    assert b"only on a Unix socket" in errors
    sh.says("hwkey serve --socket other --tpm service", "needs the TPM itself", 2)
