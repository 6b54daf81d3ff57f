"""Writes firmware event logs, after the TCG's PC Client Platform Firmware Profile."""

import hashlib
import struct
import uuid

GLOBAL = uuid.UUID("8be4df61-93ca-11d2-aa0d-00e098032b8c")
DATABASE = uuid.UUID("d719b2cb-3d3a-4596-a3bc-dad00e67656f")
OWNER = bytes(range(16))
NO_ACTION, SEPARATOR, VERSION, IPL = 3, 4, 8, 0xD
SETTING, APPLICATION, ACTION, AUTHORITY = 0x80000001, 0x80000003, 0x80000007, 0x800000E0


def event(pcr, kind, data, measured=None):
    return {"pcr": pcr, "kind": kind, "data": data, "measured": data if measured is None else measured}


def variable(name, value, vendor=None, kind=SETTING):
    vendor = vendor or (DATABASE if name.startswith("db") else GLOBAL)
    return event(7, kind, vendor.bytes_le + struct.pack("<QQ", len(name), len(value)) + name.encode("utf-16le") + value)


def signature_list(entry):
    return bytes(16) + struct.pack("<III", 28 + 16 + len(entry), 0, 16 + len(entry)) + OWNER + entry


def program(path, contents):
    name = (path + "\0").encode("utf-16le")
    device_path = struct.pack("<BBH", 4, 4, 4 + len(name)) + name + b"\x7f\xff\4\0"
    return event(4, APPLICATION, struct.pack("<4Q", 0, 0, 0, len(device_path)) + device_path, contents)


def grub(prefix, line):
    return event(8, IPL, f"{prefix}: {line}\0".encode(), line.encode())


def boot(secure=b"\1", certificate=b"allowed", forbidden=b"forbidden", line="/vmlinuz ro", kernel=b"kernel"):
    """A whole boot, by name, so that a test can change one event."""
    return {
        "version": event(0, VERSION, "Firmware 1.0\0".encode("utf-16le")),
        "SecureBoot": variable("SecureBoot", secure),
        "PK": variable("PK", signature_list(b"platform")),
        "KEK": variable("KEK", signature_list(b"exchange")),
        "db": variable("db", signature_list(certificate)),
        "dbx": variable("dbx", signature_list(forbidden)),
        "action": event(4, ACTION, b"Calling EFI Application from Boot Option"),
        **{f"separator {pcr}": event(pcr, SEPARATOR, bytes(4)) for pcr in range(8)},
        "authority": variable("db", OWNER + certificate, kind=AUTHORITY),
        "loader": program("\\EFI\\debian\\grubx64.efi", b"loader"),
        "command": grub("grub_cmd", "linux " + line),
        "kernel": program("\\vmlinuz", kernel),
        "line": grub("kernel_cmdline", line),
    }


def encode(events):
    header = b"Spec ID Event03\0" + bytes(8) + struct.pack("<I4HB", 2, 4, 20, 11, 32, 0)
    log = struct.pack("<II20xI", 0, NO_ACTION, len(header)) + header
    for item in events.values():
        # A forger is free to make the bank that nobody checks fit the data.
        digests = b"\4\0" + hashlib.sha1(item["data"]).digest() + b"\x0b\0" + hashlib.sha256(item["measured"]).digest()
        log += struct.pack("<III", item["pcr"], item["kind"], 2) + digests
        log += struct.pack("<I", len(item["data"])) + item["data"]
    return log


def reboot(sh, tpm, events):
    """Restarts the TPM, and measures into it as firmware would. Returns a shell whose machine has that log."""
    sh("tpm2_shutdown -c")
    tpm.stop()
    tpm.start()
    extensions = [f"{item['pcr']}:sha256={hashlib.sha256(item['measured']).hexdigest()}" for item in events.values()]
    sh("tpm2_pcrextend " + " ".join(extensions))
    sh.write("log", encode(events))
    return sh.using(HWKEY_EVENT_LOG=str(sh.folder / "log"))
