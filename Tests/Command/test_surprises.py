"""Nothing else than was asked happens without a word."""

import json

import pytest
from support import MESSAGE


def test_a_pin_or_approver_that_would_guard_nothing_is_refused(sh):
    sh("hwkey vault create; hwkey key create k; hwkey key export k -o k.tss; echo A=b > env")
    sh(
        "hwkey delivery address -o address; "
        "hwkey delivery wrap address pin --type hmac --trim --trust-address -o parcel"
    )
    before = sh("find home -type f | sort")
    stores = ["secret set s message", "secret generate s", "secret import env", "seal message"]
    for use in [*stores, "key adopt again k.tss", "delivery accept sent parcel", "pkcs11 add k"]:
        assert sh.says(f"hwkey {use} --pin-file pin", "has no PIN", 2) == b""
        sh.says(f"hwkey {use} --approver-command false", "has no approver", 2)
    assert sh("find home -type f | sort") == before
    sh.says("hwkey secret set s message --approver-command false --home new", "has no approver", 2)
    assert not sh.exists("new/vault")
    sh.says("hwkey secret set s message --home new", "Created the vault. Access control: none.")


def test_a_pin_or_approver_that_a_reader_does_not_need_gets_a_warning(sh):
    sh("hwkey secret set s message; hwkey key create k; hwkey seal message -o sealed")
    uses = ["secret get s", "secret run --env A=s true", "unseal sealed"]
    for use in [
        *uses,
        "vault recovery-code --replace",
        "sign k message",
        "derive k k",
        "boot approve --key k --pcrs 7",
    ]:
        sh.says(f"hwkey {use} --pin-file pin", "has no PIN")
        sh.says(f"hwkey {use} --approver-command false", "has no approver")
    for use in ["key list", "vault rotate", *uses]:
        assert "Warning" not in sh.run(f"hwkey {use} --pin-file pin")[2]


def test_a_new_pin_of_several_lines_is_refused(sh):
    sh.write("notes", "4711\nnote: for signing\n")
    sh("hwkey key create old --pin-file pin; hwkey vault create --pin-file pin; hwkey delivery address -o address")
    before = sh("cat home/vault home/keys/*")
    for command in [
        "key create k --pin-file notes",
        "key import k pin --type hmac --trim --pin-file notes",
        "delivery wrap address pin --type hmac --trim --trust-address --pin-file notes",
        "key change-pin old --pin-file pin --new-pin-file notes",
        "vault rotate --pin-file pin --new-pin-file notes",
    ]:
        sh.says(f"hwkey {command}", "The new PIN has more than one line", 2)
    assert sh("cat home/vault home/keys/*") == before


def test_a_key_that_has_a_pin_of_several_lines_still_opens(sh):
    sh.write("notes", "4711\nnote: for signing\n")
    generate = "openssl genpkey -provider tpm2 -algorithm EC -pkeyopt group:P-256"
    sh(f"""{generate} -pkeyopt "user-auth:$(<notes)" -out k.tss; hwkey key adopt k k.tss""")
    sh.says("hwkey sign k message --pin-file notes", "more than one line")
    sh("hwkey key change-pin k --pin-file notes --new-pin-file pin; hwkey sign k message --pin-file pin")


@pytest.mark.parametrize("command", ["set", "generate", "rename s"])
def test_an_assignment_is_no_name(sh, command):
    status, _, errors = sh.run(f"hwkey secret set s message; hwkey secret {command} TOKEN=hunter2 < message")
    assert (status, sh("hwkey secret list")) == (2, b"s\n") and "hunter2" not in errors and "cannot hold =" in errors


@pytest.mark.parametrize("command", ["secret set new", "seal -o good", "encrypt k -o good"])
def test_empty_input_is_refused_unless_it_is_allowed(sh, command):
    sh("hwkey key create k; cp message good")
    for script in [f"true | hwkey {command}", f"hwkey {command} <(false)", f"hwkey {command} /dev/null"]:
        sh.says(script, "give --allow-empty", 2)
    assert sh.read("good") == MESSAGE and not sh.exists("home/vault")
    sh(f"true | hwkey {command} --allow-empty")


def test_signing_empty_input_gets_a_warning_unless_it_is_dev_null(sh):
    sh.says("hwkey key create k; true | hwkey sign k", "the input was empty")
    assert sh.run("hwkey sign k /dev/null")[::2] == (0, "")


def test_output_onto_the_input_is_refused_where_the_result_would_be_wrong(sh):
    sh("hwkey key create k; hwkey secret set s message; hwkey seal message -o sealed")
    for script in ["seal f", "seal < f", "unseal f", "encrypt k f", "sign k f", "jwt k f", "secret set s f"]:
        sh.says(f"cp message f; hwkey {script} > f", "the shell empties a file", 2)
    for script in ["seal f >> f", "seal < f >> f", "seal f 1<> f", "seal f -o /dev/fd/3 3>> f", "unseal f >> f"]:
        sh.says(f"cp sealed f; ulimit -f 1000; hwkey {script}", "is also the output", 2)
        assert sh.read("f") == sh.read("sealed")
    sh.says("hwkey sign k -o message < message", "would replace", 2)
    sh.says("cp message f; hwkey sign k f --format raw >> f", "is also the output", 2)
    sh("cmp f message; hwkey seal --allow-empty < /dev/null > /dev/null")
    assert sh("hwkey secret get s") == sh.read("message") == MESSAGE


def test_a_piped_list_keeps_a_names_bytes_and_warns(sh):
    sh("hwkey key create plain; hwkey secret set $'a\\tb' message")
    assert sh.run("hwkey key list; hwkey secret list") == (0, b"plain\na\tb\n", "")
    sh.says("hwkey secret list --all", "--json")
    sh("hwkey key create $'two\\nlines'; hwkey secret set $'two\\nlines' message")
    assert sh.says("hwkey key list", "--json") == b"plain\ntwo\nlines\n"
    assert sh.says("hwkey secret list", "--json") == b"a\tb\ntwo\nlines\n"
    status, output, errors = sh.run("hwkey key list --json")
    assert (status, json.loads(output)[1]["name"], errors) == (0, "two\nlines", "")


def test_a_keyword_string_reaches_postgresql_and_is_no_file(postgres):
    sh = postgres
    for registry in [
        "dbname=postgres",
        " user = postgres dbname='postgres'",
        " postgresql:///postgres",
    ]:
        assert "hunter2" not in sh.run(f'hwkey verifier challenge --registry "{registry}"')[2]
    assert sh("psql -Atc 'SELECT count(*) FROM hwkey_challenges'") == b"3\n"
    for registry, expected in [
        ("host=/nowhere password=hunter2", 2),
        ("postgresql://me:hunter2@/postgres", 2),
        ("host=/nowhere;password=hunter2", 2),
        ("Server=/nowhere;Password=hunter2", 2),
        ("keepalives=x password='hunter2", 2),
        ("postgresql:me:hunter2@db", 2),
        ("me:hunter2@db/keys", 2),
        ("user= password=hunter2", 2),
        ("host=/nowhere&Passwd=hunter2", 2),
        ("client_encoding=utf8 host=/nowhere", 6),
        ("'host=/nowhere dbname=keys'", 2),
    ]:
        status, _, errors = sh.run(f'hwkey verifier challenge --registry "{registry}"')
        assert status == expected and "hunter2" not in errors, errors
    assert sh("find . -maxdepth 1 -name '*[=:]*'") == b""
