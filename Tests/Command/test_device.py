"""A TPM behind a character device. A terminal stands in for it; scripts/test-kernel has the kernel's own."""

import contextlib
import os
import pty
import socket
import threading
import tty

import pytest

SIGN = b"\0\0\x01\x5d"


class Device:
    def __init__(self, tpm):
        self.master, self.slave = pty.openpty()
        tty.setraw(self.slave)
        self.path = os.ttyname(self.slave)
        self.may_sign = threading.Event()
        self.may_sign.set()
        self.tpm = tpm
        threading.Thread(target=self.relay, daemon=True).start()

    def relay(self):
        with contextlib.suppress(OSError):
            while command := os.read(self.master, 8192):
                if command[6:10] == SIGN and not self.may_sign.is_set():
                    continue
                with socket.socket(socket.AF_UNIX) as stream:
                    stream.connect(f"{self.tpm.folder}/socket")
                    stream.sendall(command)
                    os.write(self.master, stream.recv(8192))


@pytest.fixture
def device(tpm):
    device = Device(tpm)
    yield device
    os.close(device.slave)
    os.close(device.master)


def test_a_device_that_stalls_holds_up_neither_a_timeout_nor_a_cancellation(sh, tpm, device):
    sh = sh.using(HWKEY_TPM=device.path)
    sh("hwkey key create k; hwkey sign k message | hwkey verify k - message")
    device.may_sign.clear()
    sh.says("hwkey sign k message --timeout 1", "within 1 second", 5)
    assert sh("host-program cancel $HWKEY_TPM") == b"CancellationError()\n"
    device.may_sign.set()
    sh("hwkey sign k message | hwkey verify k - message")
    assert tpm.leftovers() == 0


def test_another_device_is_refused(emulated):
    emulated.says("hwkey random 1 --hex --tpm /dev/null", "not a device for a TPM", 5)
