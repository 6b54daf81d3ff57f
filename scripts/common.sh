# shellcheck shell=bash
# Sourced by the other scripts: moves to the top of the checkout, and installs what they lack.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

# shellcheck disable=SC2034  # For the scripts that source this one.
build_packages=(libtss2-dev libssl-dev libsqlite3-dev pkg-config)

# shellcheck disable=SC2034
library_test_packages=(libpq-dev postgresql swtpm swtpm-tools tpm2-tools procps)

export LSAN_OPTIONS=suppressions=$PWD/Tests/leaks.supp:print_suppressions=0:malloc_context_size=80

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

require_packages() {
    if ! command -v swift >/dev/null; then
        echo "Install Swift 6.3 or later first: https://www.swift.org/install/linux/" >&2
        exit 1
    fi
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian. If the next step fails, install your distribution's versions of: $*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
        echo "As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
    echo "Installing ${missing[*]}" >&2
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
    # Debian starts the servers that it installs. The tests start their own, so nobody asked for these.
    [ -d /run/systemd/system ] || return 0
    for package in "${missing[@]}"; do
        case $package in
            openssh-server) as_root systemctl disable --now ssh ;;
            postgresql) as_root systemctl disable --now postgresql ;;
        esac
    done
}

# Puts the Python tools and the peers of the tests on PATH.
require_python() {
    require_packages python3-venv
    local environment=.build/python
    if ! cmp -s Tests/Command/requirements.txt $environment/requirements.txt; then
        python3 -m venv --clear $environment
        $environment/bin/pip install --quiet --disable-pip-version-check -r Tests/Command/requirements.txt
        cp Tests/Command/requirements.txt $environment/
    fi
    PATH=$PWD/$environment/bin:$PATH
}

# Builds with the Swift runtime linked in, and sets `release` to the folder with the programs.
build_release() {
    local options=(-c release --static-swift-stdlib --traits Postgres --scratch-path .build/static)
    swift build "${options[@]}" >&2
    # shellcheck disable=SC2034  # For the caller.
    release=$(swift build "${options[@]}" --show-bin-path)
}
