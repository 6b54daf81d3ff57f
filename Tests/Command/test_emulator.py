"""What goes wrong only with swtpm, embedded or standalone."""

import json
import shutil
import signal
import sys

import pytest
from support import ROOT


def failed_tries(sh):
    return json.loads(sh("hwkey doctor --json"))["tpm"]["failedTries"]


# The TPM first asks to be sent the command again, so there are two answers.
@pytest.mark.parametrize("answer", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_interrupting_the_right_pin_costs_no_try(emulated, number, answer):
    emulated("hwkey key create k --pin-file pin; hwkey setup; mkdir bin")
    emulated.says("hwkey sign k message --pin-file wrong", "2 tries left", 4)
    emulated.script("bin/swtpm", f'exec {sys.executable} {ROOT}/Tests/Command/interrupting_swtpm.py "$@"')
    interrupted = emulated.using(SWTPM=shutil.which("swtpm"), SIGNAL=str(int(number)), NTH=str(answer))
    for _ in range(3):
        assert interrupted.run("PATH=$PWD/bin:$PATH exec hwkey sign k message --pin-file pin")[0] == -number
    assert failed_tries(emulated) == 1
    emulated.says("hwkey sign k message --pin-file pin -o sig; hwkey setup", "already at")
