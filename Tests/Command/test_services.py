"""Handing secrets to programs: `secret run` and `secret serve`."""

import json
import sys


def test_all_passes_a_whole_service_and_no_other(sh):
    sh("hwkey secret import --service app", b"A=1\nB='two\nlines'\nC=3\n")
    sh("hwkey secret import", b"OTHER=1\n")
    show = f"{sys.executable} -c 'import os, json; print(json.dumps(dict(os.environ)))'"
    found = json.loads(sh(f"A=old hwkey secret run --all --service app --env C=A -- {show}"))
    assert [found.get(name) for name in ["A", "B", "C", "OTHER"]] == ["1", "two\nlines", "1", None]
    sh.says("hwkey secret run --all --service typo -- touch ran", "no secrets", 3)
    sh.says("hwkey secret run -- touch ran", "--all", 2)
    sh("hwkey secret set a=b message")
    sh.says("hwkey secret run --all -- touch ran", "No variable can be named", 2)
    assert not sh.exists("ran")
    _, _, errors = sh.run("hwkey secret run --all --service app --error-format json -- no-such-program")
    assert json.loads(errors)["error"]["code"] == "notFound"


def test_a_file_is_in_memory_read_only_and_gone_with_the_program(sh):
    value = bytes(range(256)) * 1024
    sh("hwkey secret set KEY", value)
    sh("hwkey secret set TOKEN message")
    child = f"{sys.executable} -c 'import subprocess, sys; subprocess.run([\"cat\", sys.argv[1]])'"
    script = sh.script(
        "program",
        f'set -e; exec 3</dev/null 4</dev/null; cat "$F" > first; {child} "$F" > second; echo "$F" > path\n'
        'readlink "$F"; stat -Lc %a "$F"; echo "${KEY-unset} $TOKEN"; if echo x >> "$F"; then echo written; fi',
    )
    assert sh(f"hwkey secret run --all --file F=KEY -- {script}") == b"/memfd:hwkey (deleted)\n400\nunset A message\n\n"
    assert sh.read("first") == sh.read("second") == value
    sh('! test -e "$(cat path)"')
