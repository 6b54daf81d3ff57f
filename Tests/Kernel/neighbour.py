"""Another user of the TPM device in the argument. The kernel saves its session after each of its 300 commands."""

import os
import struct
import sys

START_SESSION, GET_RANDOM, NULL = 0x176, 0x17B, 0x40000007
device = os.open(sys.argv[1], os.O_RDWR)


def send(code, parameters):
    os.write(device, struct.pack(">HII", 0x8001, 10 + len(parameters), code) + parameters)
    assert os.read(device, 4096)[6:10] == bytes(4)


send(START_SESSION, struct.pack(">IIH16xHBHH", NULL, NULL, 16, 0, 0, 0x10, 0xB))
for _ in range(300):
    send(GET_RANDOM, struct.pack(">H", 8))
