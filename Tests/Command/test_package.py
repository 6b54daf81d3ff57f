"""The Debian package. scripts/test-package runs these."""

import re
import subprocess

import pytest
from support import ROOT


@pytest.fixture(scope="module")
def package():
    return subprocess.check_output(ROOT / "scripts/package", text=True).strip()


def test_lintian_misses_only_a_licence_and_an_address(emulated, package):
    errors = re.findall(r"^E: hwkey: (\S+)", emulated(f"lintian --fail-on none {package}").decode(), re.M)
    assert "no-copyright-file" in errors and set(errors) <= {"no-copyright-file", "malformed-contact"}


def test_the_debian_package_runs_without_swift(emulated, package):
    emulated(f"dpkg-deb --extract {package} root")
    depends = emulated(f"dpkg-deb --field {package} Depends").decode()
    assert all(name in depends for name in ("libssl3", "libsqlite3-0", "libtss2-esys", "libtss2-tctildr"))
    sh = emulated.using(PATH=f"{emulated.folder}/root/usr/bin:/usr/bin:/bin")
    assert b"swift" not in sh("ldd root/usr/bin/*")
    assert b"The demo passed" in sh(f"HWKEY=$(command -v hwkey) {ROOT}/scripts/demo")
    assert sh("hwkey key create k; hwkey age-identity k > id; age -e -i id message | age -d -i id") == sh.read(
        "message"
    )
    module = "root/usr/share/p11-kit/modules/hwkey.module"
    assert b"p11-kit starts" in sh(f"root$(sed -n 's/^remote: *|//p' {module}) --help")
    assert not re.search(b"p11-kit|tss2", sh("ldd root/usr/bin/*"))
    programs = sh("ls root/usr/bin").decode().split()
    assert programs == ["age-plugin-hwkey", "hwkey", "hwkey-pkcs11"]
    for program in programs:
        status, page, warnings = sh.run(f"man --warnings -l root/usr/share/man/man1/{program}.1.gz")
        assert (status, warnings) == (0, "") and b"HWKEY_HOME" in page
    sh(
        'sed -i "s|/usr/bin|$PWD/root&|" root/usr/lib/systemd/*/*.service; '
        "XDG_RUNTIME_DIR=$PWD systemd-analyze --user --man=no verify root/usr/lib/systemd/user/*; "
        "systemd-analyze --man=no verify root/usr/lib/systemd/system/*"
    )
