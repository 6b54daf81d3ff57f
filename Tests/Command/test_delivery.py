"""Parcels, and tpm2-tools' attempts to get their keys out again."""

import hmac
import json

import formats
import pytest
from formats import frame, from_pem, sized
from support import MESSAGE, PIN
from test_attestation import ENROLL
from test_enforcement import FLUSH, refused

SECRET = b"a webhook's secret, 32 bytes.\x00\x01\x02"
PARENT = "0x81000100"
START = "tpm2_startauthsession --policy-session -S s.ctx"
END = f"tpm2_flushcontext s.ctx; {FLUSH}"
WRAP = "hwkey delivery wrap --tpm device:/nonexistent"


@pytest.fixture
def sender(sh):
    sh.write("secret", SECRET)
    sh("openssl genpkey -algorithm ec -pkeyopt group:P-256 -out key.pem; hwkey delivery address -o address")
    return sh


def trial(sh, name, steps):
    sh(f"tpm2_startauthsession -S s.ctx; {steps}; tpm2_getpolicydigest -S s.ctx -o {name}; {END}")


def naming(command):
    return f"tpm2_policycommandcode -S s.ctx TPM2_CC_{command}"


@pytest.fixture
def tools(sender):
    """The delivery parent is stored, and its policy's branches are in the files Import and Load."""
    sender("hwkey setup --imports")
    for command in ("Import", "Load"):
        trial(sender, command, naming(command))
    return sender


def as_parent(command):
    return f"{START}; {naming(command)}; tpm2_policyor -S s.ctx -l sha256:Import,Load"


def unpack(sh, parcel):
    reader = formats.Reader(formats.unframe(from_pem(parcel), b"HWKD", 2))
    reader.read(1), reader.access_control()
    for name in ("public", "duplicate", "seed"):
        sh.write(name, sized(reader.field(2), 2))


def load(sh, options=""):
    unpack(sh, sh(f"{WRAP} address key.pem --trust-address {options}"))
    sh(as_parent("Import"))
    sh(f"tpm2_import -C {PARENT} -P session:s.ctx -u public -i duplicate -s seed -r private; {END}")
    sh(f"{as_parent('Load')}; tpm2_load -C {PARENT} -P session:s.ctx -u public -r private -c k.ctx -n name; {END}")


def test_two_tpms_compute_the_same_code_and_a_third_refuses(emulated, start_tpm):
    tpms = [start_tpm() for _ in range(3)]
    hosts = [emulated.on(tpm).using(HWKEY_HOME=f"home{number}") for number, tpm in enumerate(tpms)]
    emulated.write("secret", SECRET)
    for number, host in enumerate(hosts[:2]):
        host.says("hwkey delivery address -o address", "not certified")
        wrap = f"{WRAP} address secret --type hmac -o parcel{number}"
        emulated.says(wrap, "nothing has checked it", 2)
        assert emulated(f"test ! -e parcel{number}; {wrap} --trust-address; stat -c %a parcel{number}") == b"600\n"
        host.says(f"hwkey delivery accept hook parcel{number}", "A kept parcel is a copy")
        assert host("hwkey mac hook message") == hmac.digest(SECRET, MESSAGE, "sha256")
        hosts[2].says(f"hwkey delivery accept hook parcel{number}", "wrapped to another address", 5)
    assert sum(message[6:10] == bytes.fromhex("000003df") for _, message in tpms[2].messages()) == 2
    assert not any(tpm.saw(SECRET) for tpm in tpms)
    hosts[0]("sed 's/^/> /; s/$/\\r/' parcel0 | hwkey delivery accept again --home elsewhere")
    hosts[0].says("hwkey delivery accept hook parcel0", "exists already", 2)


def test_the_sender_chooses_usage_and_conditions(sender, tpm):
    sender.says(f"{WRAP} address key.pem --trust-address --pcrs 7", "needs each PCR's value", 2)
    sender(f"{WRAP} address key.pem --trust-address --usage sign --pcrs 16={'0' * 64} --pin-file pin -o parcel")
    report = json.loads(sender("hwkey delivery accept k parcel --json"))
    assert (report["usage"], report["origin"], report["access"]["pin"]) == ("sign", "imported", True)
    sender("hwkey sign k message --pin-file pin -o sig; openssl dgst -sha256 -prverify key.pem -signature sig message")
    sender.says("hwkey sign k message --pin-file wrong", "Wrong PIN", 4)
    sender.says(f"tpm2_pcrextend 16:sha256={'1' * 64}; hwkey sign k message --pin-file pin", "boot state", 4)
    assert not tpm.saw(PIN)
    sender.says("hwkey delivery accept other address", "it is no parcel", 2)
    sender.says(f"{WRAP} address key.pem --trust-address -o key.pem", "would replace", 2)


def test_tpm2_tools_take_our_parcel_and_we_take_theirs(tools):
    load(tools)
    tools(f"tpm2_sign -c k.ctx -g sha256 -f plain -o sig message; {FLUSH}")
    tools("openssl dgst -sha256 -prverify key.pem -signature sig message")
    tools(f"tpm2_readpublic -c {PARENT} -o parent")
    duplicate = "tpm2_duplicate -U parent -G ecc -k key.pem -u public -r duplicate -s seed -p 'right PIN 4711'"
    # With a policy of the sender's choosing, the key might be let out again.
    for policy, status in [("", 0), ("-L Load", 2)]:
        tools(f"{duplicate} {policy}")
        tools.write("parcel", frame(b"HWKD", b"\3\1" + b"".join(map(tools.read, ("public", "duplicate", "seed")))))
        script = f"hwkey delivery accept k{status} parcel && hwkey sign k{status} message --pin-file pin"
        assert tools.run(script)[0] == status


def test_the_tpm_refuses_to_rewrap_a_parcel(tools):
    load(tools)
    session = int.from_bytes(b"\x40\0\0\x09")

    def rewrap(handle):
        """The response code of TPM2_Rewrap to no parent, which would give the key in clear."""
        body = bytes.fromhex(f"00000152{PARENT[2:]}40000007") + sized(handle.to_bytes(4) + b"\0\0\1\0\0")
        body += tools.read("duplicate") + sized(tools.read("name"), 2) + tools.read("seed")
        return send(b"\x80\2" + (len(body) + 6).to_bytes(4) + body)[6:10].hex()

    def send(command):
        return tools("tpm2_send", command)

    def command(code, parameters):
        response = send(b"\x80\1" + (len(parameters) + 10).to_bytes(4) + code.to_bytes(4) + parameters)
        assert response[6:10] == bytes(4)
        return response[10:]

    assert rewrap(session) == "0000012f"
    handle = command(0x176, bytes.fromhex("4000000740000007") + sized(bytes(32), 2) + bytes.fromhex("0000010010000b"))[
        :4
    ]
    command(0x16C, handle + (0x156).to_bytes(4))
    command(0x171, handle + (2).to_bytes(4) + sized(tools.read("Import"), 2) + sized(tools.read("Load"), 2))
    assert rewrap(int.from_bytes(handle)) == "000009a4"
    refused(tools, f"tpm2_ecdhkeygen -c {PARENT} -u point -o z; tpm2_ecdhzgen -c {PARENT} -u point -o z", 0x12F)


DUPLICATE = "tpm2_duplicate -C null -c k.ctx -G null -p session:s.ctx -r out.priv -s out.seed"


def test_the_tpm_refuses_to_duplicate_a_delivered_key(tools):
    load(tools)
    refused(tools, f"{START}; {naming('Duplicate')}; {DUPLICATE}", 0x99D)


def test_not_even_its_boot_authority_can_have_a_delivered_key_duplicated(tools):
    tools("openssl ecparam -name prime256v1 -genkey -out boss.key; openssl pkey -in boss.key -pubout -out boss.pem")
    tools(f"tpm2_loadexternal -C o -G ecc -a 'sign|userwithauth' -u boss.pem -c boss.ctx -n boss.name; {FLUSH}")
    tools("printf 'hwkey boot approval v1' > reference")
    load(tools, "--boot-authority boss.pem")
    for command in ("Sign", "ECDH_ZGen", "ObjectChangeAuth"):
        trial(tools, command, f"tpm2_policyauthorize -S s.ctx -n boss.name -q reference; {naming(command)}")
    either = "tpm2_policyor -S s.ctx -l sha256:Sign,ECDH_ZGen,ObjectChangeAuth"

    def approved(steps):
        trial(tools, "policy", steps)
        tools("cat policy reference > approval; openssl dgst -sha256 -sign boss.key -out sig approval")
        tools(f"tpm2_verifysignature -c boss.ctx -g sha256 -m approval -s sig -f ecdsa -t ticket; {FLUSH}")
        return f"{START}; {steps}; tpm2_policyauthorize -S s.ctx -i policy -n boss.name -q reference -t ticket"

    use = "tpm2_sign -c k.ctx -p session:s.ctx -g sha256 -o signature message"
    tools(f"{approved('tpm2_policypcr -S s.ctx -l sha256:7')}; {naming('Sign')}; {either}; {use}; {END}")
    forged = approved(naming("Duplicate"))
    refused(tools, f"{forged}; {DUPLICATE}", 0x99D)
    refused(tools, f"{forged}; {either}", 0x1C4)
    refused(tools, f"{forged}; {naming('Sign')}", 0x1C4)


def test_roots_demand_a_certified_address_with_the_whole_template(emulated, start_tpm):
    tpm = start_tpm(certificates=True)
    sh = emulated.on(tpm)
    sh.write("secret", SECRET)
    wrap = f"{WRAP} address secret --type hmac --roots authority/root.pem"
    sh(f"cat {tpm.folder}/ca/*cert.pem > makers")
    sh("for name in authority other; do hwkey authority init $name --ek-roots makers; done")
    sh.says(f"hwkey delivery address -o address; {wrap}", "is not certified", 1)
    sh(f"{ENROLL.format('')}; hwkey delivery address -o address")
    assert "Warning" not in sh.run(f"{wrap} -o parcel")[2]
    sh("hwkey delivery accept hook parcel; hwkey setup")
    sh.says(wrap.replace("authority/", "other/"), "does not lead to a trusted root", 1)

    # A dishonest host has its real attestation key certify a parent that anyone may use.
    reader = formats.Reader(formats.unframe(from_pem(sh.read("address")), b"HWKA"))
    point, certificate, statement, signature = (reader.field(4) for _ in range(4))
    signer = formats.Reader(formats.unframe(sh.read("home/attestation/enrollment"), b"HWKE")).field(4)
    for name, area in zip(("u", "r"), formats.key_areas(signer), strict=True):
        sh.write(name, area)
    sh(f"tpm2_load -C 0x81000001 -u u -r r -c ak; {FLUSH}")
    sh(f"tpm2_certify -c 0x81000001 -C ak -g sha256 -o statement -s signature -f plain; {FLUSH}")
    open_point = sh("tpm2_readpublic -c 0x81000001 -f der -o der >/dev/null; tail -c 65 der")
    for fields, complaint in [
        ((open_point, certificate, sh.read("statement"), sh.read("signature")), "not a delivery key"),
        ((open_point, certificate, statement, signature), "not a delivery key"),
        ((point, certificate, statement[:-1] + b"x", signature), "not signed by"),
    ]:
        sh.write("address", frame(b"HWKA", b"".join(map(sized, fields))))
        assert sh.says(wrap, complaint, 1) == b""


def test_through_the_key_service(emulated):
    emulated(
        "hwkey enroll emulator-root --home service-home -o makers; hwkey authority init authority --ek-roots makers"
    )
    emulated.write("secret", SECRET)
    host = emulated.serve_keys()
    host(ENROLL.format(""))
    host(f"hwkey delivery address | {WRAP} - secret --type hmac --roots authority/root.pem -o parcel")
    host("hwkey delivery accept sent parcel; hwkey key import brought secret --type hmac")
    assert host("hwkey mac sent message") == host("hwkey mac brought message") == hmac.digest(SECRET, MESSAGE, "sha256")
    assert json.loads(host("hwkey key show sent --json"))["origin"] == "imported"
    host.says("head -c 300000 /dev/zero | hwkey mac sent", "limit of 256 KiB", 2)
