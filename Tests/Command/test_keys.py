import base64
import contextlib
import hashlib
import json
import os
import re
import signal
from pathlib import Path

import formats
import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import MESSAGE, PIN, eventually, is_waiting


def test_openssl_and_cryptography_verify_our_signatures(sh):
    sh("hwkey key create k; hwkey key public k -o k.pem; hwkey sign k message -o sig")
    sh("openssl dgst -sha256 -verify k.pem -signature sig message")
    sh("sha256sum message | hwkey sign k --digest | openssl dgst -sha256 -verify k.pem -signature /dev/stdin message")
    raw = sh("hwkey sign k --digest --format=raw", hashlib.sha256(MESSAGE).digest())
    der = formats.der_signature(raw)
    serialization.load_pem_public_key(sh.read("k.pem")).verify(der, MESSAGE, ec.ECDSA(hashes.SHA256()))
    sh.says("hwkey verify k sig pin", "not valid", 1)


def test_cryptography_and_the_tpm_decrypt_each_other(sh):
    sh("hwkey key create k")
    ours, theirs = formats.from_point(sh("hwkey key public k --format x963")), ec.generate_private_key(formats.P256)
    sh.write("peer.pem", formats.pem(theirs.public_key()))
    assert len(formats.ECIES_NAMES) == 18
    for name in formats.ECIES_NAMES:
        assert sh(f"hwkey decrypt k --algorithm {name}", formats.ecies_encrypt(name, ours, MESSAGE)) == MESSAGE
        assert formats.ecies_decrypt(name, theirs, sh(f"hwkey encrypt peer.pem message --algorithm {name}")) == MESSAGE
    assert sh("hwkey derive k peer.pem") == theirs.exchange(ec.ECDH(), ours)
    legacy = formats.ecies_encrypt("eciesEncryptionCofactorX963SHA256AESGCM", ours, MESSAGE)
    sh.says("hwkey decrypt k", "--algorithm eciesEncryptionCofactorX963SHA256AESGCM", 1, legacy)


def test_the_emulators_name_may_come_from_a_file_with_windows_line_ends(emulated):
    emulated.using(HWKEY_TPM="emulator\r")("hwkey key create k")
    emulated("hwkey sign k message")


def test_public_work_needs_no_tpm(sh):
    sh("hwkey key create k; hwkey sign k message -o sig")
    away = sh.using(HWKEY_TPM="device:/dev/tpmrm99")
    away("hwkey verify k sig message; hwkey encrypt k message; hwkey key show k")
    assert (
        json.loads(away("hwkey key list --json"))[0]["publicKey"]
        == base64.b64encode(away("hwkey key public k --format x963")).decode()
    )
    away.says("hwkey sign k message", "--tpm emulator", 5)


def test_no_command_shows_a_secret_on_the_bus_or_leaves_anything_loaded(sh, tpm):
    sh("hwkey key create k; hwkey key create p --pin-file pin --pcrs 7; hwkey key public k --format x963 -o k.bin")
    secrets = [PIN, b"wrong PIN", MESSAGE]
    for script in ["random 32", "derive k p", "derive p k --pin-file pin"]:
        secrets.append(sh(f"hwkey {script}"))
    for script in [
        "encrypt k message -o box",
        "decrypt k box",
        "sign p message --pin-file pin",
        "seal message -o sealed",
        "unseal sealed",
        "secret set s message",
        "secret get s",
        "key change-pin p --pin-file pin --new-pin-file wrong",
        "doctor",
        "setup",
    ]:
        sh(f"hwkey {script}")
        assert tpm.leftovers() == 0
    sh.says("hwkey sign p message --pin-file pin", "2 tries left", 4)
    assert tpm.leftovers() == 0 and tpm.saw(sh.read("k.bin")[1:33])
    assert not any(tpm.saw(secret) for secret in secrets)


@pytest.mark.parametrize("shell", ["sh", "emulated"])
def test_eight_processes_share_one_tpm(shell, request):
    sh = request.getfixturevalue(shell)
    work = (
        "hwkey key create k{0}; for i in 1 2 3; do hwkey sign k{0} message | "
        "hwkey verify k{0} - message; done; hwkey seal message -o s{0}"
    )
    sh.all([work.format(number) for number in range(8)])
    assert sh.all([f"hwkey unseal s{number}" for number in range(8)]) == [MESSAGE] * 8
    assert sorted(sh.all(["hwkey key create same && echo made || echo $?"] * 8)) == [b"2\n"] * 7 + [b"made\n"]


def test_the_emulator_never_outlives_its_parent(emulated):
    emulated("hwkey key create k")
    parent = emulated.start("exec hwkey random 1000000")

    def emulators():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if str(emulated.folder).encode() in (process / "cmdline").read_bytes():
                    found.append(process)
            except OSError:
                continue
        return found

    eventually(emulators)
    # The worst moment: a command has been sent, and not yet read.
    emulator = int(emulators()[0].name)
    os.kill(emulator, signal.SIGSTOP)
    eventually(lambda: is_waiting(parent.pid))
    parent.kill()
    parent.wait()
    with contextlib.suppress(ProcessLookupError):
        os.kill(emulator, signal.SIGCONT)
    eventually(lambda: not emulators())
    emulated("hwkey sign k message")


def test_each_failure_has_its_status_and_message(sh, start_tpm):
    sh("hwkey key create k; hwkey key create signer --usage sign; hwkey key create agreer --usage agree")
    sh("head -c 100 home/keys/k.key > home/keys/cut.key; { printf 'HWKT\\2'; cat message; } > home/keys/future.key")
    for script, text, status in [
        ("", "No command", 2),
        ("kye list", "Did you mean `key`?", 2),
        ("key craete x", "Did you mean `create`?", 2),
        ("list", "Did you mean `key list`?", 2),
        ("sign k --fromat raw", "Did you mean `--format`?", 2),
        ("sign k --format rwa", "Did you mean `raw`?", 2),
        ("sign", "NAME is missing", 2),
        ("sign k a b", "too many", 2),
        ("sign k --usage sign", "no option --usage", 2),
        ("sign k -o", "needs a value", 2),
        ("sign k message -o ./message", "would replace", 2),
        ("key create \u2013pin", "typographic dash", 2),
        ("verifier list --registry typo", "no registry", 6),
        ("key create k", "exists already", 2),
        ("random -1", "no option", 2),
        ("random x", "whole number", 2),
        ("encrypt k --algorithm aes", "no algorithm", 2),
        ("sign agreer message", "agreement only", 2),
        ("derive signer k", "signing only", 2),
        ("encrypt signer message", "signing only", 2),
        ("sign cut message", "damaged", 2),
        ("sign future message", "format version 2", 2),
        ("sign none message", "no key", 3),
        ("key delete none", "no key", 3),
        ("verify none message", "no key and no file", 3),
        ("unseal message", "no vault", 3),
        ("decrypt k message", "not an ECIES message", 1),
        ("sign k absent", "No such file", 6),
        ("sign k . ", "Is a directory", 6),
        ("sign k message -o absent/sig", "No such file", 6),
        ("verify k - -", "only one file", 2),
        ("key create $'\\xff'", "not UTF-8", 2),
        ("--tpm swtpm:path=absent sign k message", "swtpm is running", 5),
    ]:
        sh.says(f"hwkey {script}", text, status, data=bytes(64))
    sh.on(start_tpm()).says("hwkey sign k message", "another TPM", 5)
    assert not sh.exists("home/vault")
    assert [key.get("problem") is None for key in json.loads(sh("hwkey key list --json"))] == [
        True,
        False,
        False,
        True,
        True,
    ]
    assert (
        "hunter2"
        not in sh.run("hwkey key create x --pin=hunter2")[2] + sh.run("hwkey key create x --password=hunter2")[2]
    )


def test_options_go_anywhere(sh):
    sh("hwkey --usage=sign key create -- -odd; hwkey -osig --format raw sign -- -odd message")
    assert len(sh.read("sig")) == 64
    assert sh("hwkey --version").startswith(b"hwkey 0.")
    assert b"Example:" in sh("hwkey sign --help") and sh("hwkey help key create") == sh("hwkey key create -h")
    assert (sh.folder / "home").stat().st_mode & 0o777 == 0o700


def test_a_name_that_is_also_a_file_must_agree(sh):
    sh(
        "hwkey key create k; hwkey key create other; hwkey sign k message -o sig; "
        "hwkey key public k -o k; hwkey verify k sig message"
    )
    sh("hwkey key public other -o k")
    sh.says("hwkey verify k sig message", "both a key's name and a file", 2)
    sh.says("hwkey verify ./k sig message", "not valid", 1)


def test_a_terminal_gets_no_binary_and_no_escapes(sh):
    name = "a b/'\"\n\x1b[31m\u202eключ"
    sh.write("name", name)
    sh(
        'hwkey key create "$(cat name)"; hwkey key create k; '
        'hwkey secret set "$(cat name)" name; hwkey seal message -o sealed'
    )
    assert sh("hwkey key list").decode() == f"{name}\nk\n"
    assert json.loads(sh("hwkey secret list --json"))[0]["name"] == name
    for script in [
        "sign k message",
        "random 8",
        "seal message",
        "derive k k",
        "key public k --format der",
        'secret get "$(cat name)"',
    ]:
        terminal = sh.terminal(f"hwkey {script}")
        assert terminal.finish() == 2 and "binary" in terminal.screen
    terminal = sh.terminal(
        "hwkey key list; hwkey key list --json; hwkey secret list; hwkey doctor; hwkey unseal sealed"
    )
    assert (
        terminal.finish() == 0 and "A message" in terminal.screen and "\\n\\u{1b}[31m\\u{202e}ключ" in terminal.screen
    )
    assert "\x1b" not in terminal.screen and "\u202e" not in terminal.screen


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("secret rm x", "delete"),
        ("key remove x", "delete"),
        ("boot rm x", "remove"),
        ("rm x", "key delete"),
        ("secret ls", "list"),
        ("secret add x", "set"),
        ("secret cat x", "get"),
        ("key get x", "show"),
        ("secrets list", "secret"),
        ("secret mv a b", None),
        ("vault rm", None),
        ("sign k -x", None),
    ],
)
def test_a_suggestion_means_what_was_typed(emulated, typed, meant):
    status, _, errors = emulated.run(f"hwkey {typed}")
    assert status == 2 and re.findall("Did you mean `(.*?)`", errors) == [meant] * (meant is not None)
