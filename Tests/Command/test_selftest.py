import json
import re
import socket
import struct

import pytest

ABILITIES = 14
# EvictControl, NV_DefineSpace, NV_Write, PCR_Extend and DictionaryAttackLockReset.
CHANGING = {0x120, 0x12A, 0x137, 0x182, 0x139}


@pytest.fixture
def tpm(start_tpm):
    return start_tpm(certificates=True)


def results(output):
    return {ability["name"]: ability["result"] for ability in json.loads(output)["abilities"]}


def test_it_passes_changes_nothing_and_counts_its_commands(sh, tpm):
    state = "tpm2_getcap handles-persistent; tpm2_getcap handles-nv-index; tpm2_getcap properties-variable"
    before, start = sh(state), len(tpm.messages())
    output = sh("hwkey selftest --json")
    codes = [struct.unpack(">I", message[6:10])[0] for _, message in tpm.messages()[start:]]
    assert list(results(output).values()) == ["pass"] * ABILITIES
    assert sh(state) == before and not sh.exists("home") and tpm.leftovers() == 0 and not CHANGING & set(codes[::2])

    report = json.loads(output)
    assert report["passed"] and report["tpm"]["manufacturer"] == "IBM"
    assert sum(command["count"] for command in report["commands"]) == codes[1::2].count(0)
    assert all(0 < command["medianMilliseconds"] <= command["slowestMilliseconds"] for command in report["commands"])
    assert report["versions"]["OpenSSL"] == sh("openssl version").decode().split()[1]
    assert set(report["versions"]) == {"hwkey", "OpenSSL", "tpm2-tss", "Linux", "System"}


def test_it_spends_no_try_even_when_none_is_left(sh, tpm):
    sh("hwkey key create k --pin-file pin")
    sh("for _ in 1 2 3; do if hwkey sign k message --pin-file wrong; then exit 1; fi; done")
    assert tpm.failed_tries() == 3
    assert set(results(sh("hwkey selftest --json")).values()) == {"pass"}


def test_two_machines_of_one_model_give_the_same_report(sh, start_tpm):
    other = sh.on(start_tpm(certificates=True))
    other(f"tpm2_pcrextend 7:sha256={'11' * 32}")
    reports = [re.sub(r"( +[\d.]+){3}$", "", shell("hwkey selftest").decode(), flags=re.M) for shell in (sh, other)]
    assert reports[0] == reports[1] and re.search(r"^sign +pass$", reports[0], re.M)
    assert str(sh.folder) not in reports[0] and not re.search(rf"\b{re.escape(socket.gethostname())}\b", reports[0])


def test_a_failed_ability_fails_it(sh):
    sh("tpm2_hierarchycontrol -C p ehEnable clear")
    output = sh.says("hwkey selftest --json", "failed: endorsement certificate, enroll.", 5)
    assert list(results(output).values()).count("pass") == ABILITIES - 2 and b"endorsement hierarchy" in output


def test_an_unreachable_tpm_is_reported_without_its_address(emulated):
    status, output, errors = emulated.run("hwkey selftest --tpm swtpm:path=$PWD/nowhere")
    assert status == 5 and b"hardwareUnavailable" in output and "nowhere" not in output.decode() + errors
    assert results(emulated("hwkey selftest --json"))["endorsement certificate"] == "skipped"
