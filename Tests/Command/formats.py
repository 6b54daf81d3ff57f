"""Readers and writers of the formats, written from docs/reference/formats.md with the `cryptography` package alone."""

import base64
import hashlib
import hmac
import io
import sqlite3
import struct

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.x963kdf import X963KDF

P256 = ec.SECP256R1()
ECIES_NAMES = {
    f"eciesEncryption{family}{'VariableIV' * variable}X963SHA{bits}AESGCM": (getattr(hashes, f"SHA{bits}")(), variable)
    for family in ("Standard", "Cofactor")
    for variable in (False, True)
    for bits in (1, 224, 256, 384, 512)
    if not (variable and bits == 1)
}


def point(key):
    return key.public_bytes(serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint)


def from_point(encoded):
    return ec.EllipticCurvePublicKey.from_encoded_point(P256, encoded)


def pem(key):
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def der_signature(raw):
    return utils.encode_dss_signature(int.from_bytes(raw[:32], "big"), int.from_bytes(raw[32:], "big"))


def ecies_cipher(name, secret, ephemeral):
    algorithm, variable = ECIES_NAMES[name]
    size = 16 if len(secret) == 32 else 32
    derived = X963KDF(algorithm, size + 16, ephemeral).derive(secret)
    return AESGCM(derived[:size]), derived[size:] if variable else bytes(16)


def ecies_encrypt(name, recipient, plaintext):
    key = ec.generate_private_key(P256)
    cipher, nonce = ecies_cipher(name, key.exchange(ec.ECDH(), recipient), point(key.public_key()))
    return point(key.public_key()) + cipher.encrypt(nonce, plaintext, None)


def ecies_decrypt(name, key, box):
    size = len(point(key.public_key()))
    sender = ec.EllipticCurvePublicKey.from_encoded_point(key.curve, box[:size])
    cipher, nonce = ecies_cipher(name, key.exchange(ec.ECDH(), sender), box[:size])
    return cipher.decrypt(nonce, box[size:], None)


def hkdf(secret, salt, info):
    return HKDF(hashes.SHA256(), 32, salt, info).derive(secret)


class Reader(io.BytesIO):
    def number(self, size):
        return int.from_bytes(self.read(size), "big")

    def field(self, size):
        return self.read(self.number(size))

    def access_control(self):
        conditions = self.number(1)
        if conditions & 128:
            conditions = conditions & 127 | self.number(1) << 7
        self.read(33 * self.number(1) if conditions & 2 else 0)
        self.read(65 * bool(conditions & 4) + 65 * bool(conditions & 8))
        self.read(self.number(2) if conditions & 32 else 0)
        if conditions & 64:
            self.read(4)
            self.read(self.number(2))
        self.read(self.number(2) if conditions & 128 else 0)


def frame(magic, body, version=1):
    content = magic + bytes([version]) + body
    return content + hashlib.sha256(content).digest()


def sized(data, width=4):
    return len(data).to_bytes(width) + data


def from_pem(text):
    return base64.b64decode(b"".join(text.splitlines()[1:-1]))


def unframe(data, magic, version=1):
    assert data[:5] == magic + bytes([version]) and hashlib.sha256(data[:-32]).digest() == data[-32:]
    return data[5:-32]


def key_areas(key_file):
    """The TPM2B_PUBLIC and TPM2B_PRIVATE of a key file."""
    reader = Reader(unframe(key_file, b"HWKT", key_file[4]))
    reader.read(4), reader.field(2)
    if key_file[4] >= 3 and reader.number(4):
        reader.field(2)
    return [struct.pack(">H", len(area)) + area for area in (reader.field(2), reader.field(2))]


class Vault:
    """A vault opened with its recovery code."""

    def __init__(self, record, code):
        body = unframe(record, b"HWKV", 3)
        reader = Reader(body)
        self.id, generation = reader.read(16), reader.number(4)
        reader.access_control()
        self.is_sealed, self.wrapped_key = reader.number(1) == 1, reader.field(4)
        self.salt, self.box = reader.read(32), reader.field(4)
        assert reader.number(1) == 1
        self.is_exposed = reader.number(1) == 1
        digest, hidden, proof, ephemeral, salt = (reader.read(size) for size in (32, 81, 32, 65, 32))
        box = reader.field(4)

        alphabet = str.maketrans("0123456789ABCDEFGHJKMNPQRSTVWXYZ", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567")
        decoded = base64.b32decode(code.strip()[4:].replace("-", "").translate(alphabet))
        secret = decoded[:17]
        assert hashlib.sha256(secret).digest()[:3] == decoded[17:]
        key = ec.derive_private_key(int.from_bytes(hkdf(secret, self.id, b"hwkey recovery key v1\0"), "big"), P256)
        self.recipient = point(key.public_key())
        assert hashlib.sha256(b"hwkey recovery point v1" + self.recipient).digest() == digest
        wrapping_key = hkdf(key.exchange(ec.ECDH(), from_point(ephemeral)), salt, b"hwkey keyring v1" + self.id)
        self.keys = AESGCM(wrapping_key).decrypt(bytes(12), box, None)
        assert hmac.digest(hkdf(secret, self.id, b"hwkey recovery proof v1\0"), self.keys[:32], "sha256") == proof
        hiding = AESGCM(self.derive("recovery point", generation, ephemeral))
        assert hiding.decrypt(bytes(12), hidden, None) == self.recipient
        self.retired_key = reader.field(4) if reader.number(1) else None
        assert hmac.digest(self.derive("vault record", generation, self.id), body[:-32], "sha256") == reader.read()

    def keys_under(self, secret):
        """The data keys, by the hardware's secret."""
        return AESGCM(hkdf(secret, self.salt, b"hwkey keyring v1" + self.id)).decrypt(bytes(12), self.box, None)

    def derive(self, purpose, generation, salt, detail=b""):
        return hkdf(self.keys[32 * (generation - 1) :][:32], salt, f"hwkey {purpose} v1".encode() + detail)

    def unseal(self, sealed, context=b""):
        assert sealed[:21] == b"HWKS\1" + self.id
        generation = int.from_bytes(sealed[21:25], "big")
        cipher = AESGCM(self.derive("sealed data", generation, sealed[:57], hashlib.sha256(context).digest()))
        chunks = [sealed[start : start + 65552] for start in range(57, len(sealed), 65552)]
        return b"".join(
            cipher.decrypt(number.to_bytes(11, "big") + bytes([len(chunk) < 65552]), chunk, None)
            for number, chunk in enumerate(chunks)
        )

    def keychain(self, path, previous=False):
        """Every value, by service and name."""
        table, purpose = ("previous_items", "keychain previous item") if previous else ("items", "keychain item")
        database = sqlite3.connect(path)
        ((generation,),) = database.execute("SELECT generation FROM keychain")
        items = {}
        for tag, alias, salt, label, value in database.execute(f"SELECT id, alias, salt, label, value FROM {table}"):
            cipher = AESGCM(self.derive(purpose, generation, salt, tag + alias))
            names = Reader(Reader(cipher.decrypt(bytes(12), label, None)).field(4))
            items[names.field(1).decode(), names.field(1).decode()] = Reader(
                cipher.decrypt(bytes(11) + b"\1", value, None)
            ).field(4)
        database.close()
        return items


def der(tag, contents):
    size = len(contents).to_bytes(2, "big").lstrip(b"\0")
    return bytes([tag]) + (bytes([0x80 + len(size)]) if len(contents) > 0x7F else b"") + size + contents


def der_children(element):
    """The encoded elements inside one."""

    def bounds(data):
        start = 2 + (data[1] & 0x7F if data[1] > 0x7F else 0)
        return start, start + (int.from_bytes(data[2:start], "big") if start > 2 else data[1])

    rest, children = element[bounds(element)[0] :], []
    while rest:
        children.append(rest[: bounds(rest)[1]])
        rest = rest[len(children[-1]) :]
    return children


def service_key(key_file):
    """The label and the sealed TPM key of a client's key."""
    body = unframe(key_file, b"HWKC", 2)
    reader = Reader(body)
    reader.read(4) if reader.number(1) == 1 else reader.field(1)
    if reader.number(1):
        reader.read(66), reader.access_control(), reader.read(1)
    return body[: reader.tell()], reader.field(4)


def ask_service(stream, kind=None, *fields):
    """Sends a request, if there is one, and returns the kind and the fields of the next reply."""
    if kind is not None:
        body = bytes([1, kind]) + b"".join(struct.pack(">I", len(field)) + field for field in fields)
        stream.write(struct.pack(">I", len(body)) + body)
        stream.flush()
    reply = stream.read(int.from_bytes(stream.read(4)))
    reader, found = Reader(reply[2:]), []
    while reader.tell() < len(reply) - 2:
        found.append(reader.field(4))
    assert reply[0] == 1
    return reply[1], found
