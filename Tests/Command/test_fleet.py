"""An authority's TLS certificates, and their renewal. OpenSSL and Python's cryptography judge them."""

import datetime
import json
import sqlite3
import subprocess
import sys

import formats
import pytest
from cryptography import x509
from event_logs import boot, reboot
from support import ROOT, eventually
from test_quotes import demand

ANSWER = "hwkey authority answer authority"
JOIN = f"hwkey enroll join --via '{ANSWER}' --roots authority/root.pem"
ALLOW = "hwkey enroll endorsement-key | hwkey authority allow authority"


def renew(options="", via=ANSWER, key="web"):
    return f"hwkey renew {key} --via '{via}' -o {key}.crt {options}"


def admit(sh, options="--san web.example --san IP:192.0.2.1"):
    sh(f"hwkey authority admit authority {sh(JOIN).decode().strip()} {options}")
    return sh


def certificate(sh, key="web"):
    sh(f"openssl verify -x509_strict -CAfile authority/tls-root.pem -purpose sslclient {key}.crt")
    assert sh(f"openssl x509 -in {key}.crt -noout -pubkey") == sh(f"hwkey key public {key}")
    return x509.load_pem_x509_certificate(sh.read(f"{key}.crt"))


def names(leaf):
    return [str(name.value) for name in leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value]


def failure(sh, command):
    """Its status and code. The certificate must be as it was."""
    before = sh.exists("web.crt") and sh.read("web.crt")
    status, _, errors = sh.run(f"{command} --error-format json")
    assert (sh.exists("web.crt") and sh.read("web.crt")) == before
    return status, json.loads(errors.splitlines()[-1])["error"]["code"]


def fields(message):
    reader = formats.Reader(formats.unframe(message, b"HWFM"))
    kind, found = reader.read(1), []
    while size := reader.read(4):
        found.append(reader.read(int.from_bytes(size)))
    return kind, found


def message(kind, parts):
    return formats.frame(b"HWFM", kind + b"".join(map(formats.sized, parts)))


def refusal(sh, sent):
    status, answer, _ = sh.run(ANSWER, sent)
    kind, parts = fields(answer)
    assert status != 0 and kind == b"\xff" and parts[0] in sh.read("authority/log").splitlines()[-1]
    return parts[0].decode()


@pytest.fixture
def bare(sh):
    sh(f"hwkey authority init authority; {ALLOW}")
    return sh


@pytest.fixture
def host(bare):
    return admit(bare)


def test_a_bare_host_gets_a_certificate_for_a_day(bare):
    assert not json.loads(bare("hwkey enroll status --json"))["enrolled"]
    assert failure(bare, renew()) == (3, "notFound")
    first, again = (json.loads(bare(f"{JOIN} --json")) for _ in range(2))
    assert (first["changed"], again) == (True, first | {"changed": False})
    assert failure(bare, renew()) == (1, "hostNotAdmitted")
    assert json.loads(bare("hwkey authority hosts authority --json"))[0]["state"] == "enrolled"
    bare.says(f"hwkey authority admit authority {'11' * 32} --san a", "--unseen", 3)
    admit(bare)(renew())

    leaf = certificate(bare)
    bare("openssl verify -CAfile authority/tls-root.pem -purpose sslserver -verify_hostname web.example web.crt")
    assert bare.run("openssl verify -CAfile authority/root.pem -untrusted authority/tls-root.pem web.crt")[0] != 0
    assert (names(leaf), leaf.subject.rfc4514_string()) == (["web.example", "192.0.2.1"], "CN=web.example")
    assert leaf.not_valid_after_utc - leaf.not_valid_before_utc == datetime.timedelta(days=1, minutes=1)
    [listed] = json.loads(bare("hwkey authority hosts authority --json"))
    assert (listed["hostID"], listed["names"]) == (first["hostID"], ["DNS:web.example", "IP:192.0.2.1"])
    assert int(listed["lastCertificate"]["serial"], 16) == leaf.serial_number
    assert f"issued to host {first['hostID']}: serial {leaf.serial_number:x}".encode() in bare.read("authority/log")
    status = json.loads(bare(f"hwkey enroll status --json --via '{ANSWER}'"))
    assert (status["hostID"], status["admitted"], len(status["certificates"])) == (first["hostID"], True, 1)


def test_only_keys_made_in_an_admitted_tpm_get_only_their_hosts_names(host, start_tpm):
    other = host.on(start_tpm()).using(HWKEY_HOME=str(host.folder / "other"))
    other(ALLOW)
    admit(other, "--san db.example")
    assert failure(host, renew("--san db.example")) == (1, "nameNotAdmitted")
    host(renew("--san WEB.example"))
    assert names(certificate(host)) == ["web.example"]
    host("openssl ecparam -name prime256v1 -genkey -noout | hwkey key import copied -")
    assert failure(host, renew(key="copied")) == (1, "unfitKey")
    host(f"hwkey authority revoke-host authority {host(JOIN).decode()}")
    assert failure(host, renew("--force")) == failure(host, JOIN) == (1, "revokedHost")
    other(renew(key="db"))


def test_replayed_altered_oversized_and_stalled_messages_are_refused(host):
    host(renew(via=f"tee sent | {ANSWER}"))
    sent = host.read("sent")
    assert refusal(host, sent) == "usedChallenge"
    assert refusal(host, sent[:-1]) == refusal(host, sent + b"\0") == refusal(host, b"") == "invalidInput"
    assert refusal(host, b"HWFM\2" + sent[5:]) == "newerVersion"
    host.says(f"{ANSWER} < /dev/zero > answer", "limit", 2)
    stalled = host.start(f"exec {ANSWER} --timeout 1", stdin=subprocess.PIPE)
    assert stalled.wait(60) == 2 and b"did not end" in host.read("authority/log")

    # The transport keeps the request, so its challenge is unused.
    failure(host, renew("--force", via=f"cat > sent; [ $(wc -c < sent) -lt 1000 ] && {ANSWER} < sent"))
    kind, parts = fields(host.read("sent"))
    assert kind == b"\3"
    for position, value in [(0, b"x" * 43), (1, bytes(32)), (2, formats.der(0x30, formats.der(0x82, b"web.example")))]:
        assert refusal(host, message(kind, [*parts[:position], value, *parts[position + 1 :]])) == "wrongClientData"
    with sqlite3.connect(host.folder / "authority/registry.sqlite") as registry:
        registry.execute("UPDATE hwkey_challenges SET expires = 1")
    assert refusal(host, message(kind, parts)) == "expiredChallenge"


def test_the_host_takes_only_its_own_authoritys_answer_to_its_own_request(host):
    host(renew(via=f"{ANSWER} | tee old"))
    second = f"cat > sent; if [ $(wc -c < sent) -lt 1000 ]; then {ANSWER} < sent; else %s; fi"
    assert failure(host, renew("--force", via=second % "cat old")) == (1, "keyMismatch")
    host("hwkey authority init impostor; mkdir impostor/peers; cp authority/root.pem impostor/peers")
    host("cp -r authority/ek-allowed authority/registry.sqlite impostor")
    assert failure(host, renew("--force", via="hwkey authority answer impostor")) == (1, "untrustedCertificate")
    new = host.using(HWKEY_HOME="new")
    assert failure(new, JOIN.replace("answer authority", "answer impostor")) == (1, "untrustedCertificate")
    assert new("find new -type f") == b""
    for via in ("false", "echo Welcome", "sleep 600"):
        assert failure(host, renew("--force --timeout 1", via=via)) == (6, "authorityUnavailable")
    assert failure(host, renew("--force", via="yes")) == (2, "limitExceeded")
    host.write("rude", message(b"\xff", [b"wrongPIN", b"\x1b[2J"]))
    status, _, errors = host.run(renew("--force", via="cat rude"))
    assert (status, "[2J" in errors, "\x1b" in errors) == (6, True, False)


def test_a_boot_state_is_demanded_until_it_is_dropped(bare, tpm):
    host = admit(reboot(bare, tpm, boot()), f"--san a {demand(bare, '4')} --require-secure-boot")
    host(renew())
    host(f"tpm2_pcrextend 4:sha256={'11' * 32}")
    assert failure(admit(host, "--san b"), renew("--force")) == (1, "wrongBootState")
    admit(host, "--san b --any-boot")(renew("--force"))
    assert names(certificate(host)) == ["b"]


def test_nothing_is_done_until_it_is_due(host):
    admit(host, "--san a --san b --lifetime 10")(
        "hwkey key create web; hwkey certificate web --subject /CN=x -o web.crt"
    )
    host(renew())
    leaf = certificate(host)
    idle = renew("--tpm /nonexistent", via="false")
    eventually(lambda: host.run(idle)[0] != 0)
    assert (
        datetime.datetime.now(datetime.UTC)
        >= leaf.not_valid_before_utc + (leaf.not_valid_after_utc - leaf.not_valid_before_utc) * 2 / 3
    )
    admit(host, "--san a --san b --lifetime 3600")
    for options, changed in [
        ("", True),
        ("", False),
        ("--new-key", False),
        ("--san b", True),
        ("--san b --force", True),
    ]:
        assert json.loads(host(renew(f"{options} --json"))) == {"changed": changed}


def test_a_hook_that_failed_is_run_again(host):
    hook = "--hook 'echo >> runs; test -e mended'"
    host.says(renew(hook), "The next run repeats it", 6)
    leaf = certificate(host)
    host.says("hwkey doctor", "hook has not succeeded", 6)
    host.says(renew(f"{hook} --force --new-key"), "hook", 6)
    assert certificate(host).public_key() == leaf.public_key()
    host(f"rm runs; touch mended; {renew(hook, via='false')}; {renew(hook, via='false')}; hwkey doctor")
    assert host.read("runs") == b"\n"


def test_a_new_key_comes_only_with_its_certificate(host):
    host(renew("--offer"))
    keys = [certificate(host).public_key()]
    failure(host, renew("--force --new-key", via="false"))
    assert certificate(host).public_key() == keys[0]
    for _ in range(3):
        host(renew("--force --new-key"))
        assert certificate(host).public_key() not in keys
        keys.append(certificate(host).public_key())
    assert json.loads(host("hwkey key list --json"))[0]["formerKeys"] == 1

    host("hwkey key create both; hwkey encrypt both message -o box")
    host("; ".join([renew("--force --new-key", key="both")] * 3) + "; hwkey decrypt both box | cmp - message")
    host("hwkey ssh add both")
    host.says(renew("--force --new-key", key="both"), "renewed for the present key", 2)
    # As release 0.2.0 left it, when the agent served every key.
    host("hwkey ssh remove both; rm home/keys/.inherited")
    host.says(renew("--force --new-key", key="both"), "renewed for the present key", 2)


def test_the_certificate_never_replaces_a_key(host):
    host("openssl ecparam -name prime256v1 -genkey -out web.crt")
    assert failure(host, renew()) == (2, "alreadyExists")


def test_an_authority_with_its_keys_in_its_tpm(sh):
    sh(f"hwkey key create ca --usage sign --pcrs 7; hwkey authority init authority --key ca; {ALLOW}")
    admit(sh)(renew())
    certificate(sh)
    assert sh("openssl x509 -in authority/root.pem -noout -pubkey") == sh("hwkey key public ca")
    assert b"PRIVATE" not in sh("find authority -type f | xargs cat")
    assert failure(sh, renew("--force", via=f"{ANSWER} --home elsewhere")) == (6, "authorityUnavailable")
    assert b"not among these keys" in sh.read("authority/log")


def test_an_earlier_releases_authority_gets_a_tls_root(bare):
    bare("rm authority/tls-root.*; echo 2 > authority/version")
    admit(bare)(renew())
    certificate(bare)


def test_two_authorities_serve_one_fleet_through_postgres(postgres, tpm):
    postgres("hwkey authority init authority; hwkey authority init second")
    sh = postgres.on(tpm)
    del sh.environment["HWKEY_REGISTRY"]
    sh(f"{ALLOW}; mkdir second/peers; cp authority/root.pem second/peers; cat */root.pem > roots")
    identity = admit(sh)(JOIN.replace("authority/root.pem", "roots")).decode()
    sh(renew(via="hwkey authority answer second") + "; openssl verify -CAfile second/tls-root.pem web.crt")
    for down in ("false", "hwkey authority answer second --registry postgresql:///none"):
        sh(renew(f"--force --via '{ANSWER}'", via=down))
        certificate(sh)
    sh(f"hwkey authority revoke-host authority {identity}")
    assert failure(sh, renew("--force", via="hwkey authority answer second")) == (1, "revokedHost")
    assert not sh.exists("authority/registry.sqlite")


def test_twenty_hosts_at_once(emulated):
    emulated("hwkey authority init authority")
    steps = f"{ALLOW}; hwkey authority admit authority $({JOIN}) --san host$N; {renew(key='k$N')}"
    emulated.all([f"N={number}; export HWKEY_HOME=home$N; {steps}" for number in range(20)])
    for number in range(20):
        assert names(certificate(emulated.using(HWKEY_HOME=f"home{number}"), f"k{number}")) == [f"host{number}"]
    assert emulated.read("authority/log").count(b"issued to") == 20


def test_a_restored_home_can_renew(host):
    host("hwkey backup -o backup; rm -r home; hwkey restore backup; " + renew())


def test_promtool_takes_the_metrics(host):
    odd = "'a \"b\\\n\x1b'"
    host(
        f"{renew('--offer')}; hwkey key create {odd}; hwkey key create k --pcrs 7; tpm2_pcrextend 7:sha256={'11' * 32}"
    )
    host("hwkey doctor --metrics -o metrics; promtool check metrics < metrics")
    samples = dict(line.rsplit(" ", 1) for line in host.read("metrics").decode().splitlines() if line[0] != "#")
    expected = {"hwkey_healthy": "0", "hwkey_locked_out": "0", 'hwkey_usable{part="TPM"}': "1"}
    assert expected.items() <= samples.items()
    left = {name.split('"')[1]: int(value) for name, value in samples.items() if "expiry" in name}
    assert left.keys() == {"file", "pkcs11", "enrollment"} and 80_000 < left["file"] == left["pkcs11"] <= 86_400


def test_the_manuals_ansible_tasks_change_a_host_once(bare):
    tasks = (ROOT / "docs/guides/fleet.md").read_text().split("```yaml\n")[1].split("```")[0]
    for theirs, ours in (("ssh -T authority", ANSWER), ("/etc/hwkey", "authority"), ("/srv/authority", "authority")):
        tasks = tasks.replace(theirs, ours)
    bare.write("tasks.yml", tasks)
    bare.write("play.yml", "- {hosts: all, gather_facts: false, tasks: [import_tasks: tasks.yml]}")
    own = str(bare.folder / "ansible")
    ansible = bare.using(ANSIBLE_HOME=own, ANSIBLE_REMOTE_TMP=own, LC_ALL="C.UTF-8")
    local = f"-e ansible_connection=local -e ansible_python_interpreter={sys.executable}"
    for changed in (b"changed=2", b"changed=0"):
        assert changed in ansible(f"{sys.executable} -m ansible playbook -i web.example, {local} play.yml")
    bare(renew())
    assert names(certificate(bare)) == ["web.example"]
