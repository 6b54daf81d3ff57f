"""Through the real libfido2, against a token in software."""

import base64
import hmac
import json

import formats
import pytest
from software_token import Token
from support import MESSAGE, PIN, eventually
from test_enforcement import FLUSH, refused

SIGN = "hwkey sign k message -o sig"


@pytest.fixture
def plug_in(sh):
    def plug_in(name="token", **options):
        return Token(**options).serve(sh.folder / name), sh.using(HWKEY_SECURITY_KEY=str(sh.folder / name))

    return plug_in


def test_libfido2_is_loaded_only_when_it_is_needed(emulated):
    assert b"fido" not in emulated("LD_DEBUG=files hwkey key create k 2>&1")


def test_each_use_takes_one_touch(plug_in, tpm):
    token, sh = plug_in()
    assert json.loads(sh("hwkey key create k --security-key --json"))["access"] == {"pin": False, "securityKey": True}
    sh("hwkey key create k --security-key --if-missing; hwkey doctor; hwkey key show k")
    assert token.touches == 2
    sh.says(f"{SIGN} --quiet; hwkey verify k sig message", 'Touch the security key to sign (key "k")')
    assert sh("hwkey encrypt k message | hwkey decrypt k") == MESSAGE and token.touches == 4
    sh("hwkey vault create --security-key; hwkey secret set s message")
    assert sh("hwkey secret get s") == MESSAGE and token.touches == 8
    assert not any(tpm.saw(secret) for secret in token.secrets)
    sh.says("hwkey key export k", "requires a security key", 2)


def test_the_tpm_itself_demands_the_tokens_secret(plug_in, tpm):
    token, sh = plug_in()
    sh("hwkey setup; hwkey key create k --security-key")
    for name, area in zip(("u", "r"), formats.key_areas(sh.read("home/keys/k.key")), strict=True):
        sh.write(name, area)
    sh(f"tpm2_load -C 0x81000001 -u u -r r -c k.ctx; {FLUSH}")
    refused(sh, "tpm2_sign -c k.ctx -g sha256 -o sig message", 0x9A2)
    auth = base64.b64encode(hmac.digest(token.secrets[0], b"hwkey security key auth v1", "sha256")[:24]).decode()
    sh(f"tpm2_sign -c k.ctx -g sha256 -p 'str:{auth}' -o sig message; {FLUSH}")
    assert tpm.failed_tries() == 0


def test_no_trouble_with_the_token_costs_a_try(plug_in, tpm):
    token, sh = plug_in()
    sh("hwkey key create k --security-key --pin-file pin --pcrs 7")
    use = f"{SIGN} --pin-file pin"
    sh.says(f"HWKEY_SECURITY_KEY=/nonexistent {use}", "No security key is plugged in", 4)
    plug_in("other")[1].says(use, "not the one that the key was made with", 4)
    for name, value, complaint in [
        ("is_touched", False, "not touched in time"),
        ("secret_key", b"other", "gave another secret"),
        ("reports_touch", False, "without checking its user"),
        ("has_extension", False, "lacks the hmac-secret"),
    ]:
        usual = getattr(token, name)
        setattr(token, name, value)
        sh.says(f"{use} --timeout 2", complaint, 4)
        setattr(token, name, usual)
    eventually(lambda: token.cancellations == 1)
    sh("mkdir broken; echo > broken/libfido2.so.1")
    sh.says(f"LD_LIBRARY_PATH=broken {use}", "libfido2 1.9 or later", 4)
    assert tpm.failed_tries() == 0
    sh.says(f"{SIGN} --pin-file wrong", "Wrong PIN", 4)
    sh(f"hwkey key change-pin k --pin-file pin --new-pin-file wrong; {SIGN} --pin-file wrong")
    assert tpm.failed_tries() == 1 and not tpm.saw(PIN)


def test_without_a_pin_lockout_does_not_matter(plug_in):
    _, sh = plug_in()
    sh("hwkey key create k --security-key --revocable; hwkey key create p --pin-file pin")
    sh.says(
        "for _ in 1 2 3 4; do hwkey sign p message --pin-file wrong || :; done; hwkey sign p message --pin-file pin",
        "lock",
        4,
    )
    sh(SIGN)


def test_a_token_with_a_pin_asks_for_that_and_never_gets_the_keys(plug_in):
    token, sh = plug_in(pin=b"9876")
    sh.says("hwkey key create k --security-key --pin-file pin", "needs its own PIN", 4)
    asking = sh.using(SSH_ASKPASS=sh.script("ask", "cat answer"))
    asking(f"echo 9876 > answer; hwkey key create k --security-key --pin-file pin; {SIGN} --pin-file pin")
    asking.says(f"echo 1111 > answer; {SIGN} --pin-file pin", "own PIN was wrong", 4)
    assert token.wrong_pins == 1


def test_a_token_with_a_sensor_asks_for_nothing_else(plug_in):
    token, sh = plug_in(pin=b"9876", has_sensor=True)
    sh(f"hwkey key create k --security-key; {SIGN}")
    token.has_sensor = False
    sh.using(SSH_ASKPASS=sh.script("ask", "echo 9876"))(SIGN)


@pytest.mark.parametrize(("option", "touches"), [("--remember-pin 600", 3), ("--remember-touch 600", 1)])
def test_a_touch_is_remembered_only_by_name(plug_in, option, touches):
    token, sh = plug_in()
    sh("hwkey key create k --security-key --pin-file pin; hwkey key public k --format ssh > k.pub")
    sh.using(SSH_ASKPASS=sh.script("ask", "cat pin")).start_agent(option)
    sh("for _ in 1 2 3; do SSH_AUTH_SOCK=agent ssh-add -T k.pub; done")
    assert token.touches == 2 + touches


def test_a_clients_terminal_is_asked_for_both_pins_and_the_answers_serve_the_next_client(plug_in):
    token, sh = plug_in(pin=b"9876")
    sh.using(SSH_ASKPASS=sh.script("ask", "echo 9876"))("hwkey key create k --security-key --pin-file pin")
    sh("hwkey key public k --format ssh > k.pub")
    sh.start_agent("--ask-on-terminal --remember-touch 600")
    terminal = sh.terminal("SSH_AUTH_SOCK=agent ssh-add -T k.pub")
    assert terminal.answer("PIN for", "right PIN 4711\n").answer("own PIN", "9876\n").finish() == 0
    sh("SSH_AUTH_SOCK=agent ssh-add -T k.pub")
    assert token.touches == 3


def test_a_lost_token_is_replaced_with_the_recovery_code(plug_in):
    _, sh = plug_in()
    sh("hwkey vault create --security-key; hwkey secret set s message; hwkey vault recovery-code -o code")
    _, other = plug_in("other")
    other.says("hwkey secret get s", "not the one", 4)
    assert other("hwkey vault recover --code-file code; hwkey vault rotate; hwkey secret get s") == MESSAGE


def test_through_the_service_and_age_but_not_a_delivery(plug_in):
    token, sh = plug_in()
    served = sh.serve_keys()
    served("hwkey key create k --security-key; hwkey key create p --security-key --pin-file pin")
    served("hwkey key change-pin p --pin-file pin --new-pin-file wrong; hwkey sign p message --pin-file wrong")
    assert served("hwkey age-identity k > id; age -e -i id message | age -d -i id") == MESSAGE and token.touches == 7
    served.says("hwkey key create r --revocable", "cannot enforce a revocation counter", 2)
    for option in ("--security-key", "--revocable"):
        served.says(
            f"hwkey delivery address | hwkey delivery wrap - pin --type hmac --trim --trust-address {option}",
            "A sender cannot",
            2,
        )


@pytest.mark.parametrize(("option", "cause"), [("always_verifies", "alwaysUv"), ("hides", "credProtect 3")])
def test_one_that_insists_on_verifying_works_if_it_can_and_says_so_if_not(plug_in, option, cause):
    token, sh = plug_in(**{option: True})
    sh.says("hwkey key create k --security-key", cause, 4)
    token.pin = b"2468"
    sh = sh.using(SSH_ASKPASS=sh.script("ask", "echo 2468"))
    sh(f"hwkey key create k --security-key; {SIGN}; hwkey verify k sig message")
    token.pin, token.has_sensor = None, True
    sh(f"{SIGN}; hwkey verify k sig message")


def test_turning_on_always_uv_is_named_and_costs_no_try(plug_in, tpm):
    token, sh = plug_in()
    sh("hwkey key create k --security-key --pin-file pin")
    for token.has_sensor in (False, True):
        token.always_verifies = True
        sh.says(f"{SIGN} --pin-file pin", "Turn off its alwaysUv", 4)
    assert tpm.failed_tries() == 0
