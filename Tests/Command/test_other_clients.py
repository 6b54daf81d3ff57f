"""The verifier with clients that act as iPhones and browsers do. A root made here stands in for Apple's."""

import base64
import hashlib
import json

import cbor2
import formats
import pytest
import webauthn
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from webauthn.helpers import base64url_to_bytes, bytes_to_base64url

APP = "example.com"
PRODUCTION = b"appattest" + bytes(7)


def sha(data):
    return hashlib.sha256(data).digest()


def details(version, category):
    return cbor2.dumps({"apple_bundle_version_01": version, "apple_validation_category_01": bytes([category, 0, 0, 0])})


def cose(point):
    return cbor2.dumps({1: 2, 3: -7, -1: 1, -2: point[1:33], -3: point[33:]})


def new_challenge(sh):
    """The options that name a new challenge, and the hash of the client data."""
    text = sh("hwkey verifier challenge").decode().strip()
    sh.write("data", json.dumps({"type": "webauthn.get", "challenge": text, "origin": f"https://{APP}"}))
    return f"--app {APP} --challenge {text} --json data", sha(sh.read("data"))


class Phone:
    def __init__(self, sh):
        self.sh, self.key = sh, ec.generate_private_key(formats.P256)
        self.point = formats.point(self.key.public_key())
        layout = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        sh.write("phone.key", self.key.private_bytes(*layout))
        sh("openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -keyout root.key -subj /CN=Root -out root.pem")

    def register(self, environment=PRODUCTION, ending=b""):
        options, client = new_challenge(self.sh)
        data = sha(APP.encode()) + b"\x40" + bytes(4) + environment + b"\0\x20" + sha(self.point)
        data += cose(self.point) + ending
        leaf = self.sh(
            "openssl req -x509 -key phone.key -subj /CN=Key -CA root.pem -CAkey root.key -outform der "
            "-addext basicConstraints=CA:FALSE "
            f"-addext 1.2.840.113635.100.8.2=DER:3024a1220420{sha(data + client).hex()}"
        )
        self.sh.write("object", cbor2.dumps({"fmt": "apple-appattest", "attStmt": {"x5c": [leaf]}, "authData": data}))
        return f"hwkey verifier register --roots root.pem --attestation object {options}"

    def check(self, counter, ending=b"", flags=b"\x40", prepare=sha):
        options, client = new_challenge(self.sh)
        data = sha(APP.encode()) + flags + counter.to_bytes(4, "big") + ending
        signature = self.key.sign(prepare(data + client), ec.ECDSA(hashes.SHA256()))
        self.sh.write("object", cbor2.dumps({"signature": signature, "authenticatorData": data}))
        return f"hwkey verifier check --key-id {sha(self.point).hex()} --assertion object {options}"


def app_details(output):
    key = json.loads(output)
    return key.get("bundleVersion"), key.get("validationCategory")


def test_an_iphones_extensions_are_reported(emulated):
    sh, phone = emulated, Phone(emulated)
    for rubbish in (b"\0", details("1", 4) + b"\0", b"\xa1"):
        sh.says(phone.register(ending=rubbish), "hwkey: ", 1)
    assert app_details(sh(phone.register(ending=details("41", 2)))) == ("41", 2)
    assert app_details(sh(phone.check(1, details("42", 4)))) == ("42", 4)
    assert app_details(sh(phone.check(2))) == (None, None)
    sh.says(phone.check(3, b"\0"), "extra bytes", 1)
    sh.says(phone.check(3, flags=b"\x05", prepare=bytes), "not signed by this key", 1)


@pytest.mark.parametrize("environment", [b"appattestdevelop", b"appattestsandbox"])
def test_both_development_environments_must_be_allowed(emulated, environment):
    command = Phone(emulated).register(environment)
    emulated.says(command, "development environment", 1)
    emulated(f"{command} --allow-development")


def test_a_tpm_key_that_registers_passes_check_with_webauthns_assertions(emulated):
    sh = emulated
    sh("hwkey enroll emulator-root -o maker.pem; hwkey authority init authority --ek-roots maker.pem")
    sh("hwkey enroll request | hwkey authority issue authority | hwkey enroll finish; hwkey key create k")
    options, _ = new_challenge(sh)
    attestation = {"response": {"attestationObject": bytes_to_base64url(sh(f"hwkey attest k --app {APP} data"))}}
    register = f"hwkey verifier register --roots authority/root.pem --attestation - {options}"
    key = json.loads(sh(register, json.dumps(attestation).encode()))

    def assertion(counter, flags=b"\x05", ending=b""):
        options, client = new_challenge(sh)
        data = sha(APP.encode()) + flags + counter.to_bytes(4, "big") + ending
        fields = {"authenticatorData": data, "signature": sh("hwkey sign k", data + client)}
        sh.write("cbor", cbor2.dumps(fields))
        response = {name: bytes_to_base64url(value) for name, value in fields.items()}
        response["clientDataJSON"] = bytes_to_base64url(sh.read("data"))
        sh.write("json", json.dumps({"id": "aWQ", "rawId": "aWQ", "type": "public-key", "response": response}))
        return f"hwkey verifier check --key-id {key['keyID']} {options} --assertion"

    for counter, form in [(0, "json"), (0, "cbor"), (4, "json"), (5, "cbor")]:
        assert json.loads(sh(f"{assertion(counter)} {form}"))["counter"] == counter
        webauthn.verify_authentication_response(
            credential=sh.read("json").decode(),
            expected_challenge=base64url_to_bytes(json.loads(sh.read("data"))["challenge"]),
            expected_rp_id=APP,
            expected_origin=f"https://{APP}",
            credential_public_key=cose(base64.b64decode(key["publicKey"])),
            credential_current_sign_count=0,
        )
    sh.says(f"{assertion(0)} json", "a replay", 1)
    sh.says(f"{assertion(6, flags=b'@')} json", "not signed by this key", 1)
    sh.says(f"{assertion(6, ending=details('9', 4))} json", "extra bytes", 1)
    claiming = assertion(6, flags=b"\x85", ending=details("9", 4))
    assert app_details(sh(f"{claiming} json")) == (None, None)
