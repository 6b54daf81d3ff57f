"""Stands in for swtpm, and signals its parent just after the TPM has answered a signing command.

The variables are SWTPM, the real one; SIGNAL, a number; and NTH, which of those answers to stop at.
"""

import os
import signal
import socket
import subprocess
import sys

SIGN = b"\0\0\x01\x5d"

client, (ours, theirs) = socket.socket(fileno=3), socket.socketpair()
arguments = sys.argv[1:]
arguments[arguments.index("--fd") + 1] = str(theirs.fileno())
swtpm = subprocess.Popen([os.environ["SWTPM"], *arguments], pass_fds=[theirs.fileno(), 4, 5])
answers = 0
while command := client.recv(4096):
    ours.sendall(command)
    response = ours.recv(4096)
    answers += command[6:10] == SIGN
    if answers == int(os.environ["NTH"]):
        os.kill(os.getppid(), int(os.environ["SIGNAL"]))
        signal.pause()
    client.sendall(response)
