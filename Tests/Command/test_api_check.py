"""scripts/check-release sees each kind of break."""

import pytest
from support import ROOT

RELEASE = """
public protocol Store { func sign() }
public struct Key: Hashable {
    public var name: String
    public var size: Int { 0 }
    public func use(times: Int = 1) {}
}
"""


def compare(sh, source):
    for name, text in {"old": RELEASE, "new": source}.items():
        sh(f"mkdir -p {name}/Library")
        sh.write(f"{name}.swift", text)
        sh(
            f"swiftc -emit-module -module-name Library -package-name p {name}.swift -o {name}.swiftmodule "
            f"-emit-symbol-graph -emit-symbol-graph-dir {name}/Library"
        )
    status, output, _ = sh.run(f"python3 {ROOT}/scripts/public_api.py old new")
    return status, output.decode()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("public func use", "package func use", "no longer has Key.use(times:)"),
        ("public var name", "public package(set) var name", "Key.name can be set"),
        ("= 1", "", "no longer has Key.use(times:)"),
        ("= 1)", "= 1) throws", "no longer has Key.use(times:)"),
        (": Hashable", "", "conforms to Swift.Hashable"),
        ("func sign()", "func sign(); func delete()", "Store now requires func delete()"),
    ],
)
def test_a_break_is_found(emulated, old, new, complaint):
    status, output = compare(emulated, RELEASE.replace(old, new))
    assert status == 1 and complaint in output


def test_additions_are_no_break(emulated):
    source = RELEASE.replace("func sign()", "func sign(); func delete()").replace(
        "var size: Int { 0 }", "let size: Int"
    )
    status, output = compare(emulated, source + "extension Store { public func delete() {} }\npublic struct More {}")
    assert status == 0, output
