import json
import re

import formats
import pytest
from support import MESSAGE
from test_enforcement import FLUSH, refused

INDEX = "0x184b000"
COUNTER = "nt=counter|authread|authwrite|no_da"
NV_CHANGES = {0x122, 0x12A, 0x134, 0x137}


def indices(sh):
    return sh("tpm2_getcap handles-nv-index").decode().lower().split()[1::2]


def counter_of(key_file):
    """The limit and the password."""
    fields = formats.unframe(key_file, b"HWKT", 4)[-41:-1]
    return fields[:8], "hex:" + fields[8:].hex()


def nv_changes(tpm):
    return [
        code
        for way, message in tpm.messages()
        if way == "Read" and (code := int.from_bytes(message[6:10])) in NV_CHANGES
    ]


def test_deleting_any_copy_ends_them_all(sh, tpm):
    assert json.loads(sh("hwkey key create k --revocable --pin-file pin --json"))["access"]["revocable"]
    password = bytes.fromhex(counter_of(sh.read("home/keys/k.key"))[1][4:])
    sh("cp -r home copy; hwkey key change-pin k --pin-file pin --new-pin-file wrong")
    sh("hwkey sign k message --pin-file wrong")
    assert nv_changes(tpm) == [0x12A, 0x134]
    sh.says("hwkey key delete k --home copy", "No copy of it works")
    sh.says("hwkey sign k message --pin-file pin", "was revoked", 5)
    assert indices(sh) == [] and tpm.failed_tries() == 0 and not tpm.saw(password)


UNREADABLE = [
    ("printf '\\177' | dd of=home/keys/k.key bs=1 seek=4 conv=notrunc status=none", "Upgrade", 2),
    ("chmod 0 home/keys/k.key", "Permission denied", 6),
]


@pytest.mark.parametrize(("change", "cause", "status"), UNREADABLE)
def test_a_key_that_cannot_be_read_keeps_its_file_and_its_counter(sh, change, cause, status):
    sh(f"hwkey key create k --revocable; cp home/keys/k.key whole; {change}")
    hwkey = "unshare --user hwkey"  # There even root is held to a file's mode.
    report = json.loads(sh.run(f"{hwkey} doctor --json")[1])
    assert cause in json.dumps(report["keys"]) and "unusedCounters" not in report
    sh.says(f"{hwkey} key delete k --yes", cause, status)
    sh("test -e home/keys/k.key; mv whole home/keys/k.key; hwkey key delete k")
    assert indices(sh) == []


def test_a_damaged_key_can_be_deleted(sh):
    sh("hwkey key create k; truncate -s 100 home/keys/k.key; hwkey key delete k; test ! -e home/keys/k.key")


def test_a_terminal_is_asked_first(sh):
    sh("hwkey key create k --revocable; hwkey key create plain")
    assert sh.terminal("hwkey key delete plain").finish() == 0
    assert sh.terminal("hwkey key delete k").answer("for good", "no\n").finish() == 4
    sh("hwkey sign k message")
    assert sh.terminal("hwkey key delete k").answer("for good", "yes\n").finish() == 0
    assert sh.terminal("hwkey key create k --revocable; hwkey key delete k --yes").finish() == 0


def test_defining_the_index_again_revives_nothing(sh):
    sh("hwkey setup; hwkey key create k --revocable")
    file = sh.read("home/keys/k.key")
    limit, password = counter_of(file)
    for name, contents in zip(("u", "r", "limit"), [*formats.key_areas(file), limit], strict=True):
        sh.write(name, contents)
    check = f"tpm2_policynv -S s.ctx -i limit -P {password} {INDEX} ule"
    for name, command in [("use", None), ("certify", "Certify"), ("change", "ObjectChangeAuth")]:
        code = f"tpm2_policycommandcode -S s.ctx TPM2_CC_{command}" if command else ":"
        sh(f"tpm2_startauthsession -S s.ctx; {check}; {code}")
        sh(f"tpm2_getpolicydigest -S s.ctx -o {name}; tpm2_flushcontext s.ctx")
    start = f"tpm2_load -C 0x81000001 -u u -r r -c k.ctx; {FLUSH}; tpm2_startauthsession --policy-session -S s.ctx"
    either = "tpm2_policyor -S s.ctx -l sha256:use,certify,change"
    sign = f"{start}; {check}; {either}; tpm2_sign -c k.ctx -p session:s.ctx -g sha256 -o sig message"
    sh(f"{sign}; tpm2_flushcontext s.ctx; {FLUSH}; cp -r home copy; hwkey key delete k")

    sh(f"tpm2_nvdefine {INDEX} -C o -s 8 -a '{COUNTER}' -p {password}")
    refused(sh, sign, 0x14A)
    sh(f"tpm2_nvincrement {INDEX} -P {password}")
    refused(sh, sign, 0x126)
    sh.says("hwkey sign k message --home copy", "was revoked", 5)
    # An ordinary index can hold the old value, but has another name.
    sh(f"tpm2_nvundefine {INDEX}; tpm2_nvdefine {INDEX} -C o -s 8 -a 'authread|authwrite|no_da' -p {password}")
    sh(f"tpm2_nvwrite {INDEX} -P {password} -i limit")
    refused(sh, sign, 0x1C4)


def test_a_stale_copy_kills_no_newer_key_and_other_programs_indices_are_left_alone(sh, tpm):
    sh("hwkey key create k --revocable; cp -r home stale; cp -r home staler")
    sh("hwkey key delete k; hwkey key create new --revocable")
    sh.says("hwkey key delete k --home stale; hwkey sign new message", "revokes nothing")
    sh(f"hwkey key delete new; tpm2_nvdefine {INDEX} -C o -s 8 -a 'nt=counter|authread|authwrite' -p theirs")
    sh("hwkey key delete k --home staler; hwkey key create k --revocable")
    assert indices(sh) == [INDEX, "0x184b001"] and tpm.failed_tries() == 0
    assert "unusedCounters" not in json.loads(sh("hwkey doctor --json"))


def test_rotating_ends_older_records_and_the_code_brings_one_back(sh, tpm):
    sh("hwkey vault create --revocable --pin-file pin --recovery-code-file code")
    pin = "--pin-file pin"
    sh(f"hwkey secret set s message {pin}")
    sh("hwkey backup -o backup; cp -r home old")
    sh(f"hwkey vault rotate {pin} --new-pin-file wrong; hwkey secret set t message --pin-file wrong")
    assert nv_changes(tpm) == [0x12A, 0x134, 0x134]
    sh.says(f"hwkey secret get s --home old {pin}", "hwkey vault recover", 5)
    sh(f"hwkey restore backup --home restored --code-file code {pin}")
    assert sh(f"hwkey secret get s --home restored {pin}") == sh("hwkey secret get t --pin-file wrong") == MESSAGE
    assert json.loads(sh("hwkey doctor --json"))["unusedCounters"] == [0x184B001]

    sh(f"tpm2_nvundefine {INDEX}")
    sh.says("hwkey secret get t --pin-file wrong", "was revoked", 5)
    assert sh(f"hwkey vault recover --code-file code {pin}; hwkey secret get t {pin}") == MESSAGE
    sh.says(f"cp -r home before; hwkey vault rotate --no-access-control {pin}", "Access control: none")
    sh.says(f"hwkey secret get t --home before {pin}", "was revoked", 5)
    assert indices(sh) == ["0x184b001"]


def test_a_restore_that_fails_revokes_nothing(sh):
    sh("hwkey vault create --revocable --pcrs 16 --recovery-code-file code; hwkey secret set s message")
    sh("hwkey backup -o backup")
    failing = "(ulimit -f 0; hwkey restore backup --code-file code --home full 2>&1 | :) || :"
    sh(f"tpm2_pcrextend 16:sha256={'11' * 32}; {failing}; tpm2_pcrreset 16")
    assert sh("hwkey secret get s") == MESSAGE
    sh(f"hwkey vault rotate; {failing}")
    assert indices(sh) == [INDEX] and not sh.exists("full")


def test_a_failure_leaves_no_counter_and_doctor_frees_one_that_was_lost(sh):
    sh("hwkey key create phone; mkdir blocked; touch blocked/keys")
    assert sh.run("hwkey key create k --revocable --home blocked")[0] == 6
    sh.says(
        "hwkey vault create --revocable --no-recovery-code --approver phone --approver-command false", "declined", 4
    )
    assert indices(sh) == []
    sh(
        "hwkey key create lost --revocable; hwkey key import kept pin --type hmac --trim --revocable; "
        "rm home/keys/lost.key"
    )
    (remedy,) = re.findall("`(tpm2_nvundefine .*?)`", sh("hwkey doctor").decode())
    sh(f"{remedy}; hwkey mac kept message; hwkey key delete kept")
    assert indices(sh) == []


def test_behind_an_owner_password(sh):
    sh("hwkey setup; tpm2_changeauth -c owner 'right PIN 4711'")
    sh.says("hwkey key create k --revocable", "--owner-password-file", 4)
    sh.says("hwkey key create k --revocable --owner-password-file wrong", "refused the owner password", 4)
    for creation in ("key create k", "key create l", "vault create --recovery-code-file code"):
        sh(f"hwkey {creation} --revocable --owner-password-file pin")
    sh("cp -r home copy; hwkey vault rotate; hwkey key delete k; hwkey key delete l --owner-password-file pin")
    for use in ("sign k message", "sign l message", "seal message"):
        sh.says(f"hwkey {use} --home copy", "was revoked", 5)
    assert json.loads(sh("hwkey doctor --json"))["unusedCounters"] == [0x184B000]


@pytest.mark.parametrize("command", ["vault rotate", "vault recover --code-file code"])
def test_being_killed_at_any_write_loses_no_vault(sh, command):
    sh("hwkey vault create --revocable --recovery-code-file code; hwkey secret set s message")
    # Whichever thread gets there first: before the record is in place, before it is flushed, and after.
    for calls in ["fsync:when=1", "fsync:when=2", "?rename,?renameat,?renameat2"]:
        sh("rm -rf old; cp -r home old")
        assert sh.run(f"strace -f -o /dev/null -e inject={calls}:signal=KILL hwkey {command}")[0] != 0
        assert sh("hwkey secret get s") == MESSAGE
        is_replaced = sh.read("old/vault") != sh.read("home/vault")
        assert sh.run("hwkey secret get s --home old")[0] == (5 if is_replaced else 0)
    assert indices(sh) == [INDEX]


def test_reads_that_race_with_rotations_succeed(sh):
    sh("hwkey vault create --revocable --recovery-code-file code; hwkey secret set s message")
    reads = "for i in $(seq 12); do hwkey secret get s; hwkey vault status --json | grep -c '\"usable\" : true'; done"
    outputs = sh.all(["for i in $(seq 20); do hwkey vault rotate; done", reads, reads])
    assert outputs[1:] == [(MESSAGE + b"1\n") * 12] * 2


KILLED = "strace -f -o /dev/null -e inject={}:signal=KILL"


@pytest.mark.parametrize("use", ["vault status", "secret get s --pin-file pin"])
def test_a_killed_rotation_leaves_no_record_without_the_pin(sh, use):
    sh("hwkey secret set s message --pin-file pin")
    sh.run(KILLED.format("?rename,?renameat,?renameat2") + " hwkey vault rotate --no-pin --pin-file pin")
    assert b".partial" in sh("ls -A home")
    assert sh(f"hwkey {use} >/dev/null; ls -A home") == b"keychain.sqlite\nvault\n"


def test_deleting_a_key_removes_the_copy_that_a_killed_change_of_pin_left(sh):
    sh("hwkey key create k --pin-file pin")
    sh.run(
        KILLED.format("?rename,?renameat,?renameat2") + " hwkey key change-pin k --pin-file pin --new-pin-file wrong"
    )
    assert b".partial" in sh("ls -A home/keys")
    assert b".partial" not in sh("hwkey key delete k; ls -A home/keys")


def test_a_killed_rotation_that_drops_the_counter_is_finished_at_the_next_use(sh):
    sh("hwkey vault create --revocable --recovery-code-file code; hwkey secret set s message; cp -r home old")
    # At the flush of the folder, which follows the new record's taking its name.
    sh.run("strace -f -o /dev/null -P $PWD/home -e inject=fsync:signal=KILL hwkey vault rotate --drop revocable")
    assert formats.Vault(sh.read("home/vault"), sh.read("code").decode()).retired_key and indices(sh) == [INDEX]
    assert b"A rotation was cut short" in sh("hwkey doctor")
    assert sh("hwkey secret get s") == MESSAGE
    sh.says("hwkey secret get s --home old", "was revoked", 5)
    assert formats.Vault(sh.read("home/vault"), sh.read("code").decode()).retired_key is None and indices(sh) == []
