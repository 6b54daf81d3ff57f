"""The library is a guest in someone else's process."""


def test_refusals_print_nothing_and_the_environment_stays(sh):
    status, output, errors = sh.run("host-program refusals $HWKEY_TPM")
    expected = ["bootStateMismatch"] * 8 + ["ok"] + ["wrongPIN"] * 3 + ["lockedOut", "hardwareUnavailable", "unchanged"]
    assert (status, output.decode().split(), errors) == (0, expected, "")


def test_one_call_silences_the_rest_of_the_log(emulated):
    status, output, errors = emulated.run("host-program connect nonesuch")
    assert (status, output) == (0, b"hardwareUnavailable\n") and "tctildr" in errors
    assert emulated.run("host-program silenced nonesuch") == (0, b"hardwareUnavailable\n", "")
