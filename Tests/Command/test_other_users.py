"""Root working in a user's home."""

import os

import pytest
from support import MESSAGE

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
USER = 54321
AS_USER = f"setpriv --reuid {USER} --regid {USER} --clear-groups ./hwkey"


@pytest.fixture
def root(emulated):
    emulated(f"cp $(command -v hwkey) .; chmod 755 .; install -d -o {USER} -g {USER} user")
    return emulated.using(HWKEY_HOME=str(emulated.folder / "user/.local/hwkey"))


@pytest.mark.parametrize("user_is_first", [False, True])
def test_what_root_stores_in_a_users_home_is_the_users(root, user_is_first):
    if user_is_first:
        root(f"{AS_USER} vault create")
    assert (f"belongs to user {USER}" in root.run("hwkey random 1")[2]) != user_is_first
    root(f"hwkey key create k --pin-file pin; hwkey key create {'x' * 250}; hwkey key create signer")
    root(
        "hwkey secret set s message; hwkey vault rotate; hwkey verifier challenge; hwkey assert signer --app a message"
    )
    root(
        "hwkey boot approve --key signer --pcrs 7 --install; hwkey enroll request; hwkey sign k message --pin-file pin"
    )
    assert root(f"find user -not -uid {USER}") == b""
    assert (
        root(f"{AS_USER} secret set t message; {AS_USER} sign k --pin-file pin >sig; {AS_USER} secret get s") == MESSAGE
    )


def test_output_authorities_and_homes_in_shared_folders_stay_roots(root):
    root(f"install -d -o {USER} -m 1777 user/shared; hwkey secret set s message --home user/shared/home")
    root("hwkey secret get s --home user/shared/home -o user/out; hwkey authority init user/authority")
    root(f"install -d -o {USER} user/theirs; hwkey authority init user/theirs")
    assert root("find user -not -uid 0 | sort") == b"user\nuser/shared\nuser/theirs\n"


def test_root_that_may_not_change_user_still_works_and_the_user_is_told_the_remedy(root):
    root(f"{AS_USER} key create k; setpriv --bounding-set -setuid,-setgid hwkey sign k message")
    root.says(f"{AS_USER} sign k message", "chown -R", 5)


def test_a_users_links_get_no_file_of_roots_given_away_or_emptied(root):
    root(
        f"{AS_USER} key create k; mkdir private; cp message private/file; ln -s $PWD/private $HWKEY_HOME/boot-approvals"
    )
    root("hwkey boot approve --key k --pcrs 7 --install; ln -sf $PWD/private/file $HWKEY_HOME/emulator/swtpm.log")
    root.says("hwkey random 1", "swtpm.log", 6)
    assert root("find private -not -uid 0") == b"" and root.read("private/file") == MESSAGE
