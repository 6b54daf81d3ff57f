"""Has the key service activate a credential with an endorsement key that the TPM lacks, which it takes for a fault."""

import socket


def ask(kind, *fields):
    body = bytes([1, kind]) + b"".join(len(field).to_bytes(4) + field for field in fields)
    connection.sendall(len(body).to_bytes(4) + body)
    return connection.recv(65536)


connection = socket.socket(socket.AF_UNIX)
connection.connect("/run/hwkey/service")
connection.recv(65536)
reply = ask(11)[6:]
size = int.from_bytes(reply[:4])
key, public_area = reply[4 : 4 + size], reply[8 + size :]
assert b"hardwareFailure" in ask(12, key, bytes(68), bytes(68), public_area)
