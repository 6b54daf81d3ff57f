"""Endorsement keys and certificates, in the states that makers leave them in."""

import base64
import datetime

import formats
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from test_attestation import ENROLL, register

ATTRIBUTES = "ppwrite|ppread|ownerread|authread|no_da|platformcreate"
# The name that tpm2_createek has for each key, and the index of its certificate.
KEYS = {
    "p256": ("ecc", 0x1C0000A),
    "p384": ("ecc384", 0x1C00016),
    "p521": ("ecc521", 0x1C00018),
    "rsa2048": ("rsa", 0x1C00002),
    "rsa3072": ("rsa3072", 0x1C0001C),
}


def certify(key, issuer, signer, subject, *extensions):
    def name(text):
        return x509.Name.from_rfc4514_string(f"CN={text}") if text else x509.Name([])

    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name(issuer), name(subject), key, x509.random_serial_number())
    builder = builder.not_valid_before(now - datetime.timedelta(1)).not_valid_after(now + datetime.timedelta(1))
    for extension in (x509.BasicConstraints(bool(subject), None), *extensions):
        builder = builder.add_extension(extension, critical=not isinstance(extension, x509.UnrecognizedExtension))
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.DER)


@pytest.mark.parametrize(("kind", "algorithm", "index"), [("p256", "ecc", 0x1C0000A), ("rsa2048", "rsa", 0x1C00002)])
@pytest.mark.parametrize("persisted", [False, True])
def test_a_long_padded_certificate_with_its_intermediate_in_nv(sh, kind, algorithm, index, persisted):
    sh(
        f"tpm2_createek -G {algorithm} -c {'0x81010002' if persisted else 'ek.ctx'} "
        "-u ek.pem -f pem; tpm2_flushcontext -t"
    )
    assert sh(f"hwkey enroll endorsement-key --ek {kind}") == sh.read("ek.pem")
    root, middle = ec.generate_private_key(formats.P256), ec.generate_private_key(formats.P256)
    names = [x509.NameAttribute(x509.ObjectIdentifier(f"2.23.133.2.{number}"), "id:49465800") for number in (1, 2, 3)]
    identity = x509.SubjectAlternativeName([x509.DirectoryName(x509.Name(names))])
    bulk = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.2.3.4"), bytes(1000))
    leaf = certify(serialization.load_pem_public_key(sh.read("ek.pem")), "middle", middle, "", identity, bulk)
    sh.write("root.der", certify(root.public_key(), "root", root, "root"))
    sh("hwkey authority init authority --ek-roots root.der; hwkey setup; tpm2_changeauth -c o secret")

    for place, contents, problem in [
        (index, leaf + b"\xff" * 100, "no endorsement certificate"),
        (0x1C00100, certify(middle.public_key(), "root", root, "middle"), "trusted root"),
    ]:
        sh.says("hwkey enroll request | hwkey authority issue authority", problem, 1)
        sh.write("contents", contents)
        attributes = "ppwrite|ppread|ownerread|authread|no_da|platformcreate"
        sh(f"tpm2_nvdefine -C p {place} -s {len(contents)} -a '{attributes}'; tpm2_nvwrite -C p {place} -i contents")
    sh(f"{ENROLL.format('')}; hwkey key create k")
    sh(register(sh))


class Maker:
    """Certifies endorsement keys as tpm2-tools derives them. The authority trusts the first maker of each test."""

    def __init__(self, sh):
        self.sh, self.key, self.name = sh, ec.generate_private_key(formats.P256), f"maker {id(self)}"
        self.root = certify(self.key.public_key(), self.name, self.key, self.name)
        if not sh.exists("authority"):
            sh.write("root.der", self.root)
            sh("hwkey authority init authority --ek-roots root.der")

    def certificate(self, kind):
        self.sh(f"tpm2_createek -G {KEYS[kind][0]} -c ek.ctx -u {kind}.pem -f pem; tpm2_flushcontext -t")
        key = serialization.load_pem_public_key(self.sh.read(f"{kind}.pem"))
        names = [x509.NameAttribute(x509.ObjectIdentifier(f"2.23.133.2.{n}"), "id:49465800") for n in (1, 2, 3)]
        identity = x509.SubjectAlternativeName([x509.DirectoryName(x509.Name(names))])
        return certify(key, self.name, self.key, "", identity)

    def padded(self, certificate, signer=None):
        """The same certificate with needless zeros in front of its serial number."""
        body, algorithm, _ = formats.der_children(certificate)
        version, serial, *rest = formats.der_children(body)
        body = formats.der(0x30, version + formats.der(2, bytes(2) + serial[2:]) + b"".join(rest))
        signature = (signer or self.key).sign(body, ec.ECDSA(hashes.SHA256()))
        return formats.der(0x30, body + algorithm + formats.der(3, b"\0" + signature))


def store(sh, index, contents, attributes=ATTRIBUTES):
    sh.write("contents", contents)
    sh(f"tpm2_nvdefine -C p {index} -s {len(contents)} -a '{attributes}'; tpm2_nvwrite -C p {index} -i contents")


def enroll_and_attest(sh, options=""):
    sh(f"rm -rf home/attestation home/keys; {ENROLL.format(options)}; hwkey key create k")
    sh(register(sh))
    assert sh("ls home/attestation/pending") == b""


@pytest.mark.parametrize("kind", KEYS)
def test_each_kind_of_key_enrolls_alone_and_behind_an_untrusted_one(sh, kind):
    store(sh, KEYS[kind][1], Maker(sh).certificate(kind))
    assert (
        sh("hwkey enroll endorsement-key") == sh(f"hwkey enroll endorsement-key --ek {kind}") == sh.read(f"{kind}.pem")
    )
    enroll_and_attest(sh)
    if kind != "p256":
        store(sh, KEYS["p256"][1], Maker(sh).certificate("p256"))
        sh.says("hwkey enroll request --ek p256 | hwkey authority issue authority", f"only for {kind}", 1)
        enroll_and_attest(sh)


@pytest.mark.parametrize(
    "fault", ["garbage", "broken PEM", "blank", "unwritten", "another key", "locked", "password", "template"]
)
def test_a_bad_certificate_hides_no_good_one_and_blocks_no_allow_list(sh, tpm, fault):
    maker, index = Maker(sh), KEYS["p256"][1]
    first, good = maker.certificate("p256"), maker.certificate("p384")
    match fault:
        case "garbage":
            store(sh, index, first[:100] + bytes(50) + first[150:])
        case "broken PEM":
            for place in [index, 0x1C00100]:
                store(sh, place, b"-----BEGIN CERTIFICATE-----\nMIIB")
        case "blank":
            store(sh, index, b"\xff" * 600)
        case "unwritten":
            sh(f"tpm2_nvdefine -C p {index} -s 600 -a '{ATTRIBUTES}'")
        case "another key":
            store(sh, index, certify(maker.key.public_key(), maker.name, maker.key, ""))
        case "locked":
            store(sh, index, first, ATTRIBUTES + "|read_stclear")
            sh(f"tpm2_nvreadlock -C p {index}")
        case "password":
            store(sh, index, first, ATTRIBUTES.replace("|no_da", ""))
            sh("hwkey setup; tpm2_changeauth -c o secret")
        case "template":
            store(sh, index, b"\0" * 600)
            store(sh, index + 2, b"no template")
    warning = {"unwritten": "", "another key": "for another TPM", "password": "tpm2_nvread"}.get(fault, "passed over")
    sh.says("hwkey enroll request -o request", warning)
    assert sh.run("hwkey authority issue authority request")[0] == 1

    sh("cp -r authority strict; hwkey enroll endorsement-key | hwkey authority allow authority")
    assert sh("hwkey enroll endorsement-key") == sh.read("p256.pem")
    enroll_and_attest(sh)
    sh("rm -r authority; mv strict authority")
    store(sh, KEYS["p384"][1], good)
    enroll_and_attest(sh)
    assert tpm.failed_tries() == 0


def test_a_host_that_is_allowed_by_its_p256_key_stays_so_beside_a_rarer_certificate(sh):
    Maker(sh)
    sh("hwkey enroll endorsement-key | hwkey authority allow authority")
    store(sh, KEYS["rsa3072"][1], Maker(sh).certificate("rsa3072"))
    enroll_and_attest(sh)


def test_certificates_from_before_a_new_endorsement_seed(sh):
    maker = Maker(sh)
    for kind in ["p256", "rsa2048"]:
        store(sh, KEYS[kind][1], maker.certificate(kind))
    sh("tpm2_changeeps; hwkey enroll request -o request")
    sh.says("hwkey authority issue authority request", "authority allow", 1)
    sh("hwkey enroll endorsement-key | hwkey authority allow authority")
    enroll_and_attest(sh)


def test_a_padded_serial_number_is_taken_but_only_under_the_makers_signature(sh):
    maker = Maker(sh)
    certificate = maker.certificate("p256")
    sh.write("forged.der", maker.padded(certificate, signer=ec.generate_private_key(formats.P256)))
    assert sh.run("openssl x509 -inform der -in forged.der")[0] != 0
    sh("hwkey enroll request --ek-certificate forged.der -o request")
    sh.says("hwkey authority issue authority request", "signature failure", 1)
    store(sh, KEYS["p256"][1], maker.padded(certificate))
    enroll_and_attest(sh)


def test_a_certificate_that_the_maker_hands_out(sh, start_tpm):
    maker, middle = Maker(sh), Maker(sh)

    def needing_no_padding(make):
        """Two such PEM blocks, with their BEGIN and END lines, are also valid Base64url. Signatures vary in length."""
        return next(der for der in (make() for _ in range(100)) if len(der) % 3 == 0)

    issuer = needing_no_padding(lambda: certify(middle.key.public_key(), maker.name, maker.key, middle.name))
    leaf = needing_no_padding(lambda: middle.certificate("rsa2048"))

    def pem(*certificates):
        return b"".join(
            x509.load_der_x509_certificate(der).public_bytes(serialization.Encoding.PEM) for der in certificates
        )

    for contents in [pem(leaf, issuer), pem(issuer, leaf).replace(b"\n", b"\r\n"), leaf + issuer]:
        sh.write("given", contents)
        enroll_and_attest(sh, "--ek-certificate given")
    request = "hwkey enroll request --ek-certificate given"
    sh.on(start_tpm()).says(request, "for another TPM", 5)
    sh.says(f"{request} --ek p256", "for a rsa2048 key", 2)
    sh.says("hwkey enroll request --ek-certificate root.der", "no endorsement certificate", 2)

    # Without its issuer, it can still go on the allow-list.
    sh.write("given", base64.urlsafe_b64encode(leaf))
    sh.says(f"{request} | hwkey authority issue authority", "trusted root", 1)
    sh.says("hwkey authority allow authority root.der", "ek-roots", 2)
    sh("hwkey authority allow authority", pem(leaf, issuer))
    assert len(sh("ls authority/ek-allowed").split()) == 1
    enroll_and_attest(sh, "--ek rsa2048")
    # Put there by hand, it counts under any name.
    sh('cd authority/ek-allowed; file=$(ls); mv "$file" "${file%.pem}.crt"')
    enroll_and_attest(sh, "--ek rsa2048")


def test_a_kind_of_key_that_the_tpm_lacks_is_named(sh):
    if sh.run("tpm2_testparms rsa4096")[0] == 0:
        pytest.skip("this swtpm has RSA-4096")
    sh.says("hwkey enroll request --ek rsa4096", "has no rsa4096 keys", 5)
