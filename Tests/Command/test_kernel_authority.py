"""systemd's signed PCR policies, with systemd-measure as the judge."""

import hashlib
import json

import pytest
from support import MESSAGE
from test_attestation import ENROLL, register

MEASURE = "/usr/lib/systemd/systemd-measure"
SIGN = "hwkey sign k message"
SIGNATURES = "run/systemd/tpm2-pcr-signature.json"


def make_key(sh, name, bits=2048):
    sh(f"openssl genpkey -quiet -algorithm RSA -pkeyopt rsa_keygen_bits:{bits} -out {name}.key")
    sh(f"openssl pkey -in {name}.key -pubout -out {name}.pem")


@pytest.fixture
def host(sh):
    """A shell that has the folder run as its /run."""
    sh("mkdir -p run/systemd")
    make_key(sh, "vendor")
    return sh.with_mounts("mount --bind run /run")


def extend(sh, *measured):
    sh("tpm2_pcrextend " + " ".join(f"11:sha256={hashlib.sha256(data).hexdigest()}" for data in measured))


def boot(sh, tpm, kernel, signer="vendor"):
    """Signs a kernel, and measures it as systemd's stub and initrd do."""
    sh("tpm2_shutdown -c")
    tpm.stop()
    tpm.start()
    sh.write("kernel", kernel)
    keys = f"--private-key={signer}.key --public-key={signer}.pem"
    sh(f"{MEASURE} sign --linux=kernel {keys} --tpm2-device={tpm.tcti} > {SIGNATURES}")
    extend(sh, b".linux\0", kernel, b"enter-initrd")


def test_keys_follow_kernel_updates(host, tpm):
    boot(host, tpm, b"first")
    key = json.loads(host("hwkey key create k --boot-authority vendor.pem --json"))
    assert key["access"].keys() == {"pin", "kernelAuthority"}
    host("hwkey vault create --boot-authority vendor.pem --pcrs 7 --pin-file pin --no-recovery-code")
    host(
        "hwkey key import h pin --type hmac --trim --boot-authority vendor.pem; "
        "hwkey seal message --pin-file pin -o sealed"
    )
    boot(host, tpm, b"second")
    for phase in (b"leave-initrd", b"sysinit", b"ready"):
        extend(host, phase)
        assert host(f"{SIGN} -o sig; hwkey mac h message -o mac; hwkey unseal sealed --pin-file pin") == MESSAGE
    extend(host, b"shutdown")
    host.says(SIGN, "has not signed this kernel, or this phase", 4)
    assert host.run("hwkey unseal sealed --pin-file wrong")[0] == 4 and tpm.failed_tries() == 0


def test_no_other_signature_will_do(host, tpm):
    boot(host, tpm, b"first")
    genuine = json.loads(host.read(SIGNATURES))["sha256"]
    host("hwkey key create k --boot-authority vendor.pem")
    make_key(host, "thief")
    boot(host, tpm, b"evil", signer="thief")
    host.says(SIGN, "no signature by the key's kernel authority", 4)
    forged = [entry | {"pkfp": genuine[0]["pkfp"]} for entry in json.loads(host.read(SIGNATURES))["sha256"]]
    for entries in (genuine, forged, [genuine[0] | {"pcrs": [99, -1]}], [genuine[0] | {"sig": ""}], "text"):
        host.write(SIGNATURES, json.dumps({"sha256": entries}))
        host.says(SIGN, "kernel authority", 4)
    host.says("hwkey key create k --boot-authority thief.pem --if-missing", "a kernel authority other than", 2)


def test_signatures_are_also_found_where_an_administrator_puts_them(host, tpm):
    boot(host, tpm, b"first")
    host(f"mkdir etc; mv {SIGNATURES} etc; hwkey key create k --boot-authority vendor.pem")
    host.says(SIGN, "no signature", 4)
    host.with_mounts("mount --bind etc /etc/systemd")(SIGN)


def test_signatures_may_be_among_the_approvals_and_reach_the_service(host, tpm):
    boot(host, tpm, b"first")
    host(f"mkdir -p home/boot-approvals; mv {SIGNATURES} home/boot-approvals")
    host("hwkey key create direct --boot-authority vendor.pem; hwkey sign direct message")
    served = host.serve_keys()
    served(f"hwkey key create k --boot-authority vendor.pem; {SIGN} | hwkey verify k - message")


def test_a_verifier_can_demand_it(host, tpm):
    boot(host, tpm, b"first")
    make_key(host, "other")
    host("hwkey authority init authority; hwkey enroll endorsement-key | hwkey authority allow authority")
    host(f"{ENROLL.format('')}; hwkey key create k --boot-authority vendor.pem")
    host.says(register(host, options="--boot-authority other.pem"), "a kernel authority", 1)
    host(register(host, options="--boot-authority vendor.pem"))


def test_the_key_is_read_in_each_form_and_one_that_cannot_work_is_refused(sh):
    for name, bits in [("vendor", 2048), ("weak", 1024), ("large", 4096)]:
        make_key(sh, name, bits)
    sh("hwkey key create k --boot-authority vendor.pem")
    for form in [
        "openssl pkey -in vendor.key -pubout -outform DER",
        "openssl rsa -in vendor.key -RSAPublicKey_out",
        "openssl req -x509 -key vendor.key -subj /CN=vendor",
        "sed 's/$/\\r/' vendor.pem | iconv -t UTF-16",
    ]:
        sh(f"{form} | hwkey key create k --if-missing --boot-authority -")
    sh.says("hwkey key create n --boot-authority weak.pem", "1024 bits", 2)
    sh.says("hwkey key create n --boot-authority large.pem", "cannot check signatures", 2)
    sh.says("hwkey key create n --boot-authority vendor.key", "private key", 2)


def test_a_chip_demands_a_register_of_the_firmware_too(chip):
    make_key(chip, "vendor")
    for registers in ["", f"--pcrs 12={'11' * 32}"]:
        chip.says(f"hwkey key create k --boot-authority vendor.pem {registers}", "Add --pcrs 7", 2)
    chip(f"hwkey key create k --boot-authority vendor.pem --pcrs 7={'11' * 32}")
