import hashlib
import json
import os
import random
import re
import signal
import time

import formats
import pytest
from support import MESSAGE, SEED


def test_no_pin_is_read_where_there_is_no_vault(sh):
    assert sh("hwkey secret list --pin-file missing") == b""
    sh.says("hwkey secret get token --pin-file missing", "no secret", 3)
    sh.says("hwkey vault status --pin-file missing", "no vault", 3)


def test_two_commands_with_no_set_up(sh):
    sh.says("hwkey secret get token", "no secret", 3)
    assert sh("hwkey secret list") == b"" and not sh.exists("home")
    value = bytes(range(256)) + b"\r\n"
    sh.says("hwkey secret set token", "no recovery code yet", data=value)
    sh("hwkey secret set token message --service other; hwkey secret set empty /dev/null --allow-empty")
    assert (
        sh("hwkey secret get token"),
        sh("hwkey secret get token --service other"),
        sh("hwkey secret get empty"),
    ) == (value, MESSAGE, b"")
    assert sh("hwkey secret list --all") == b"default\tempty\ndefault\ttoken\nother\ttoken\n"
    sh.says("hwkey secret set token", "nothing was changed", 2)
    assert "hunter2" not in "".join(
        sh.run(f"hwkey secret set token {words}")[2] for words in ("hunter2", "message --pin-file hunter2")
    )
    sh("hwkey secret delete token")
    sh.says("hwkey secret delete token", "no secret", 3)

    terminal = sh.terminal("hwkey secret set typed").answer("Value", "hunter2\n")
    assert terminal.finish() == 0 and "hunter2" not in terminal.screen and sh("hwkey secret get typed") == b"hunter2"
    assert sh.terminal("hwkey secret set typed").answer("Value", "two\nlines\n").finish() == 2


def test_run_starts_a_program_with_secrets(sh, tpm):
    sh("printf 'a b=c' | hwkey secret set one; hwkey secret set two message; printf '\\0' | hwkey secret set zero")
    script = 'printf "%s|%s|%s" "$A" "$B" "$TSS2_LOG"; ls /proc/$$/fd; exit 42'
    assert (
        sh.says(f"hwkey secret run --env A=one --env B=two -- sh -c '{script}'", "", 42) == b"a b=c|A message|0\n1\n2\n"
    )
    assert tpm.leftovers() == 0
    sh.says("hwkey secret run --env A=none -- touch ran", "no secret", 3)
    sh.says("hwkey secret run --env A=zero -- touch ran", "zero byte", 2)
    sh.says("hwkey secret run --env A=one -- ./absent", "Could not start", 127)
    assert not sh.exists("ran")


@pytest.mark.parametrize("starter", ["", "nohup"])
def test_run_hands_on_the_signals_and_limits_that_it_was_given(sh, starter):
    sh("hwkey secret set token message")
    # Not through a shell, which would unblock signals itself.
    report = "grep -hE '^(SigBlk|SigIgn|Umask|Max)' /proc/self/status /proc/self/limits"
    direct = sh(f"{starter} env {report}")
    assert b"SigBlk:\t0000000000000000\n" in direct
    assert sh(f"{starter} hwkey secret run --env A=token -- {report}") == direct


def test_another_implementation_reads_our_formats(sh):
    plain = random.Random(SEED).randbytes(131072)
    sh.write("plain", plain)
    sh(
        "hwkey vault create --pcrs 7 --recovery-code-file code; hwkey seal plain --context c -o old; "
        "hwkey secret set a message"
    )
    sh("hwkey vault rotate; hwkey seal message -o new")
    vault = formats.Vault(sh.read("home/vault"), sh.read("code").decode())
    assert vault.unseal(sh.read("old"), b"c") == plain and vault.unseal(sh.read("new")) == MESSAGE
    assert vault.keychain(sh.folder / "home/keychain.sqlite") == {("default", "a"): MESSAGE}


def test_a_failed_unseal_leaves_no_file(sh):
    sh("head -c 3000000 /dev/urandom | hwkey seal | head -c 2900000 > cut || true; mkdir out; cp message out/kept")
    for target in ["out/new", "out/kept"]:
        sh.says(f"hwkey unseal cut -o {target}", "cut short", 1)
    assert os.listdir(sh.folder / "out") == ["kept"] and sh.read("out/kept") == MESSAGE


def test_a_wrong_context_is_reported_while_the_pipe_stays_open(sh):
    sh("head -c 600000 /dev/zero | hwkey seal -o sealed; mkfifo pipe")
    sh.start("exec > pipe; cat sealed; sleep 600")
    sh.says("hwkey unseal pipe --context wrong", "another context", 1)


def test_writers_through_a_link_share_the_vaults_lock(sh):
    sh("hwkey vault create; mkdir other; ln -s ../home/vault other/vault")
    sh.all([f"for i in 1 2 3 4 5; do hwkey vault rotate --home {home}; done" for home in ("home", "other") * 2])
    assert json.loads(sh("hwkey vault status --json"))["generation"] == 21 and (sh.folder / "other/vault").is_symlink()


@pytest.mark.parametrize("loss", ["clear", "mainboard", "firmware"])
def test_recovery_brings_everything_back(sh, start_tpm, loss):
    use = "hwkey --pin-file pin"
    sh(
        f"{use} vault create --pcrs 7 --no-recovery-code; {use} seal message -o old; "
        f"{use} secret set a message; {use} vault recovery-code | tr 'A-Z-' 'a-z ' > code"
    )
    sh(f"{use} vault rotate; {use} seal message -o new")
    if loss == "mainboard":
        sh = sh.on(start_tpm())
    else:
        sh("tpm2_clear" if loss == "clear" else f"tpm2_pcrextend 7:sha256={'11' * 32}")
    record = sh.read("home/vault")
    for script in ["secret get a", "secret set b message", "seal message", "vault rotate"]:
        sh.says(f"{use} {script}", "hwkey vault recover", 4 if loss == "firmware" else 5)
    sh.says("hwkey vault create", "exists already", 2)
    sh.says("hwkey vault recover --code-file code", "Give a new one with --pin-file", 4)
    sh.says("hwkey vault recover --code-file pin", "mistyped", 2)
    assert sh.read("home/vault") == record and not json.loads(sh("hwkey vault status --json"))["usable"]

    sh.says("hwkey vault recover --code-file code --pin-file wrong", "Access control: PIN and PCRs 7")
    assert (
        sh("hwkey --pin-file wrong unseal old; hwkey --pin-file wrong unseal new; hwkey --pin-file wrong secret get a")
        == MESSAGE * 3
    )


def test_recovery_names_the_keys_that_are_lost(sh):
    sh("hwkey vault create; hwkey vault recovery-code -o code; hwkey key create old; hwkey key create mac --type hmac")
    recover = "hwkey vault recover --code-file code 2>&1"
    assert b"is lost" not in sh(recover)
    sh("tpm2_clear; hwkey key create new; hwkey key create torn; truncate -s 9 home/keys/torn.*")
    sh.says("hwkey sign old message", "a new one is needed", 5)
    said = sh(recover).decode()
    assert re.findall(r'the key "(\w+)" is lost', said) == ["mac", "old"] and "Back up again" in said
    assert sh("hwkey key list").split() == [b"mac", b"new", b"old", b"torn"]


def test_after_a_lockout_the_code_recovers_a_vault_without_its_pin(sh):
    sh("hwkey vault create --pin-file pin; hwkey vault recovery-code --pin-file pin -o code")
    sh("hwkey secret set a message --pin-file pin; tpm2_dictionarylockout --setup-parameters --max-tries 1")
    assert sh.run("hwkey secret get a --pin-file wrong")[0] == 4
    sh.says("hwkey vault recover --code-file code --pin-file wrong", "locked out", 4)
    sh.says("hwkey vault recover --code-file code --no-pin", "Access control: none")
    assert sh("hwkey secret get a") == MESSAGE


def test_rotation_changes_access_only_when_told(sh):
    sh("hwkey vault create --pcrs 7 --recovery-code-file code; hwkey secret set a message")
    for options, result in [
        ("", "PCRs 7."),
        ("--pin-file pin", "PIN and PCRs 7."),
        ("--pin-file pin --new-pin-file wrong --pin", "PIN and PCRs 7."),
        ("--pin-file wrong --pcrs 0 --no-pin", ": PCRs 0,7."),
        ("--drop pcrs --pcrs 2", ": PCRs 2."),
        ("--no-access-control", "none."),
    ]:
        sh.says(f"hwkey vault rotate {options}", result)
    sh.says("hwkey vault rotate --drop pin --pin", "both set and drop a PIN", 2)
    assert json.loads(sh("hwkey vault status --json"))["generation"] == 7 and sh("hwkey secret get a") == MESSAGE


@pytest.mark.parametrize("command", ["vault rotate", "vault recover --code-file code"])
def test_a_new_condition_does_not_take_the_pin_away(sh, command):
    sh("hwkey vault create --pin-file pin; hwkey vault recovery-code --pin-file pin -o code")
    sh.using(SSH_ASKPASS=sh.script("ask", "cat pin")).says(f"hwkey {command} --pcrs 7", "PIN and PCRs 7.")
    sh.says("hwkey secret set a message", "A PIN is needed", 4)


def test_an_approver_is_replaced_only_when_it_is_dropped(sh):
    sh(
        "hwkey key create one; hwkey key create two; "
        "hwkey vault create --approver one --approver-command 'hwkey sign one'"
    )
    sh.script("each", "test -e asked && exec hwkey sign two; touch asked; hwkey sign one")
    rotate = "rm -f asked; hwkey vault rotate --approver two --approver-command ./each"
    sh.says(rotate, "also give --drop approver", 2)
    sh(f"{rotate} --drop approver; hwkey secret set a message --approver-command 'hwkey sign two'")


def test_a_code_that_could_not_be_shown_replaces_nothing(sh):
    sh("hwkey vault create; hwkey vault recovery-code -o code")
    sh.says("hwkey vault recovery-code --replace -o code", "may hold a recovery code", 2)
    sh.says("hwkey vault recovery-code --replace > /dev/full", "No new recovery code", 6)
    sh("hwkey vault recover --code-file code; hwkey vault recovery-code --replace")
    sh.says("hwkey vault recover --code-file code", "a newer code replaced it", 4)


def test_recovery_believes_only_the_conditions_of_the_record_that_it_opens(sh):
    sh("hwkey vault create --pin-file pin; hwkey vault recovery-code --pin-file pin -o code; mkfifo late")
    genuine = sh.read("home/vault")
    forged = genuine[:25] + b"\0" + genuine[26:-32]
    sh.write("home/vault", forged + hashlib.sha256(forged).digest())
    recovery = sh.start("hwkey vault recover --code-file late")
    with open(sh.folder / "late", "wb") as late:
        sh.write("home/vault", genuine)
        late.write(sh.read("code"))
    assert b"A PIN is needed" in recovery.communicate()[1] and sh.read("home/vault") == genuine


def test_a_missing_vault_is_not_an_empty_keychain(sh):
    sh("hwkey secret set a message; mv home/vault saved")
    for script in ["secret get a", "secret list", "secret set b message", "vault create"]:
        sh.says(f"hwkey {script}", "is missing", 6)
    assert sh("mv saved home/vault; hwkey secret get a") == MESSAGE


def test_eight_writers_and_a_rotation_lose_nothing(sh):
    writers = [f"for i in 1 2 3 4 5; do echo {writer}.$i | hwkey secret set {writer}.$i; done" for writer in range(8)]
    sh("hwkey vault create; hwkey vault recovery-code -o code")
    sh.all(writers + ["hwkey vault rotate; hwkey vault rotate"] * 2)
    items = formats.Vault(sh.read("home/vault"), sh.read("code").decode()).keychain(sh.folder / "home/keychain.sqlite")
    assert len(items) == 40 and all(value == f"{name}\n".encode() for (_, name), value in items.items())
    assert json.loads(sh("hwkey vault status --json"))["generation"] == 5


def test_kill_9_at_200_moments_loses_no_acknowledged_write(sh, tpm):
    generator = random.Random(SEED)
    sh("hwkey seal message -o sealed; hwkey vault recovery-code -o code; echo first | hwkey secret set 0")
    stored = {"0": b"first\n"}
    scripts = ["secret set {name} value", "vault rotate", "vault recover --code-file code"]
    sh.write("value", stored["0"])
    durations = []
    for script in scripts:
        started = time.monotonic()
        sh("hwkey " + script.format(name="0"))
        durations.append(time.monotonic() - started)

    kills = 0
    while kills < 200:
        kind, name, value = (
            generator.randrange(3),
            str(generator.randrange(5)),
            generator.randbytes(generator.choice([20, 200_000])),
        )
        sh.write("value", value)
        child = sh.start("exec hwkey " + scripts[kind].format(name=name))
        # The files are written in the last part of a run.
        time.sleep(durations[kind] * generator.uniform(0.5, 1.05))
        child.kill()
        child.communicate()
        assert child.returncode in (0, -signal.SIGKILL)
        kills += child.returncode != 0
        durations[kind] *= 1.01 if child.returncode else 0.97

        status, found, errors = sh.run(f"hwkey secret get {name}")
        allowed = [stored.get(name)] * (kind != 0 or child.returncode != 0) + [value] * (kind == 0)
        assert status in (0, 3) and (found if status == 0 else None) in allowed, errors
        if status == 0:
            stored[name] = found
    assert {name: sh(f"hwkey secret get {name}") for name in stored} == stored
    assert sh("hwkey vault recover --code-file code; hwkey unseal sealed") == MESSAGE and tpm.leftovers() == 0


def test_a_full_disk_keeps_the_old_value(sh):
    if sh.run("unshare -rm true")[0] != 0:
        pytest.skip("a small file system needs user namespaces")
    sh.script(
        "full",
        """set -e; mkdir home; mount -t tmpfs -o size=256k small home
        hwkey secret set a message; cat /dev/zero > home/filler || true
        for command in 'secret set a big' 'vault rotate' 'key create k' 'seal big -o home/out'; do
            hwkey $command || echo $?
        done
        hwkey secret get a; rm home/filler; hwkey secret set a pin; hwkey secret get a; ls -A home home/keys""",
    )
    sh.write("big", bytes(100_000))
    listing = b"home:\nkeychain.sqlite\nkeys\nvault\n\nhome/keys:\n"
    assert sh.says("unshare -rm ./full", "Free some space") == b"6\n" * 4 + MESSAGE + sh.read("pin") + listing


def test_long_text_is_shown_although_its_pieces_split_a_character(sh):
    sh.write("text", b"a" * (512 * 1024 - 1) + "é is the end".encode())
    sh("hwkey seal text -o sealed")
    terminal = sh.terminal("hwkey unseal sealed")
    assert terminal.finish() == 0 and "is the end" in terminal.screen


def test_an_option_before_the_command_has_that_commands_form(sh):
    sh("hwkey secret set a message; hwkey backup --this-tpm-only -o backup; hwkey --check restore backup")
    sh("hwkey key create m --type hmac; hwkey mac m message -o code; hwkey --check code mac m message")


def test_long_runs_show_progress_on_a_terminal(sh):
    terminal = sh.terminal("{ head -c 2000000 /dev/zero; sleep 2; head -c 2000000 /dev/zero; } | hwkey seal -o sealed")
    assert terminal.finish() == 0 and "Sealing: " in terminal.screen


def test_only_a_lasting_failure_says_that_there_is_no_other_way_in(sh, tpm, start_tpm):
    sh("hwkey secret set a message --pin-file pin")
    get = "hwkey secret get a --timeout 1"
    sh.on(start_tpm()).says(get, "no other way in", 5)
    results = [sh.run(get), sh.run(f"{get} --pin-file wrong"), sh.run(f"{get} --tpm swtpm:path=nowhere")]
    tpm.process.send_signal(signal.SIGSTOP)
    results += [sh.run(get), sh.run("hwkey vault status --timeout 1 >&2")]
    assert [status for status, _, _ in results] == [4, 4, 5, 5, 0] and "did not answer" in results[4][2]
    assert not any("no other way" in errors for _, _, errors in results)
