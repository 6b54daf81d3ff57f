"""Ways other than a PIN by which a client could make the TPM count tries, or keep it busy."""

import socket
import struct

import formats
import pytest
from formats import frame, sized
from support import eventually

HAND_OVER = "hwkey hand-over --home service-home --to user:$(id -u)"
FIXED = "fixedtpm|fixedparent|sensitivedataorigin|userwithauth|restricted"
STANDARD_PARENT = f"tpm2_createprimary -G ecc:aes128cfb -a '{FIXED}|noda|decrypt' -c parent"
FLUSH = "tpm2_flushcontext -t"


def backup_of(path, contents):
    return frame(b"HWKB", sized(path, 2) + sized(contents))


def only_file(backup):
    reader = formats.Reader(formats.unframe(backup, b"HWKB", 2))
    reader.field(2)
    return reader.field(8)


@pytest.fixture
def connect(sh):
    sh.serve_keys()("hwkey key create k")
    connections = []

    def connect():
        connections.append(socket.socket(socket.AF_UNIX))
        connections[-1].connect(str(sh.folder / "service"))
        stream = connections[-1].makefile("rwb")
        formats.ask_service(stream)
        return lambda *request: formats.ask_service(stream, *request)

    yield connect
    for connection in connections:
        connection.close()


@pytest.fixture
def tools(sh, tpm, connect):
    """Runs tpm2-tools once the service has left the TPM to them."""

    def run(script):
        sh("hwkey random 1")
        eventually(lambda: tpm.leftovers() == 0)
        sh(script)

    return run


def test_a_key_with_a_password_does_not_serve_as_an_attestation_key(sh, tpm, connect, tools):
    create = f"tpm2_create -C parent -G ecc:ecdsa-sha256:null -a '{FIXED}|sign' -p secret -u u -r r"
    tools(f"{STANDARD_PARENT}; {create}; {FLUSH}")
    sh("hwkey key create bare")
    parent = formats.unframe(sh.read("home/keys/bare.key"), b"HWKT", 4)[:40]
    key = frame(b"HWKT", parent + sh.read("u") + sh.read("r") + b"\1\0")
    sh.write("forged", backup_of(b"attestation/enrollment", frame(b"HWKE", sized(key) + sized(b""))))
    sealed = formats.Reader(formats.unframe(only_file(sh(f"{HAND_OVER} forged")), b"HWKE")).field(4)
    kind, fields = connect()(13, sealed, bytes(32), sh.read("home/keys/k.key"), b"", bytes(4))
    assert (kind, fields[0], tpm.failed_tries()) == (1, b"damaged", 0)


def test_a_key_cannot_name_a_parent_with_a_password(sh, tpm, connect, tools):
    tools(f"tpm2_createprimary -G ecc -p secret -c c; tpm2_evictcontrol -c c 0x81000077; {FLUSH}")
    sh("tpm2_readpublic -c 0x81000077 -n name; hwkey key create bare")
    rest = formats.unframe(sh.read("home/keys/bare.key"), b"HWKT", 4)[44:]
    key = frame(b"HWKT", struct.pack(">I", 0x81000077) + sized(sh.read("name"), 2) + rest)
    sh.write("forged", backup_of(b"keys/k.key", key))
    kind, fields = connect()(3, only_file(sh(f"{HAND_OVER} forged")), b"", bytes(4))
    assert (kind, fields[0], tpm.failed_tries()) == (1, b"foreignKey", 0)


def test_a_stored_endorsement_key_with_a_password_never_gets_the_last_try(sh, tpm, connect, tools):
    tools(f"tpm2_createprimary -C e -G ecc -p secret -c c; tpm2_evictcontrol -c c 0x81010002; {FLUSH}")
    sh("tpm2_readpublic -c 0x81010002 -o public; tpm2_dictionarylockout -s -n 3 -t 7200 -l 7200")
    ask = connect()
    _, (key, _) = ask(11)
    codes = [ask(12, key, bytes(68), bytes(68), sh.read("public")[2:])[1][0] for _ in range(4)]
    assert codes == [b"ownerPasswordRequired"] * 2 + [b"lockedOut"] * 2 and tpm.failed_tries() == 2


def test_many_certificates_cost_no_more_keys_than_one(sh, tpm, connect):
    options = "-nodes -subj /CN=x -addext basicConstraints=CA:false -config /dev/null -out crt -keyout key"
    sh(f"openssl req -x509 -newkey ec -pkeyopt group:P-256 {options}")
    ask, answers = connect(), []

    def derivations(count):
        before = len(tpm.messages())
        answers.append(ask(10, b"", b"\1" + sh.read("crt") * count)[1][0])
        return sum(message[6:14] == bytes.fromhex("000001314000000b") for _, message in tpm.messages()[before:])

    assert 0 < derivations(1) == derivations(16) and answers == [b"foreignKey"] * 2
