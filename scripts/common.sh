# shellcheck shell=bash
# Sourced by the other scripts: moves to the top of the checkout, and installs what they lack.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

# shellcheck disable=SC2034  # For the scripts that source this one.
build_packages=(libtss2-dev libssl-dev libsqlite3-dev libfido2-dev libp11-kit-dev libsystemd-dev pkg-config)

# shellcheck disable=SC2034
library_test_packages=(libpq-dev postgresql swtpm swtpm-tools tpm2-tools procps openssh-client)

# shellcheck disable=SC2034
command_test_packages=(openssl tpm2-openssl libengine-pkcs11-openssl age openssh-server systemd git zsh fish man-db strace)

# shellcheck disable=SC2034
pkcs11_test_packages=(p11-kit p11-kit-modules opensc gnutls-bin libnss3-tools nginx-light curl)

# shellcheck disable=SC2034
desktop_test_packages=(dbus-daemon dbus-bin libsecret-tools libsecret-1-dev libgck-1-0 libgcr-base-3-1)

# shellcheck disable=SC2034
last_release=3f49ab1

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
            nginx-light) as_root systemctl disable --now nginx ;;
            postgresql) as_root systemctl disable --now postgresql ;;
        esac
    done
}

# Installing these would make gnome-keyring this machine's keyring, so they are only unpacked, and put on PATH.
require_desktop_peers() {
    require_packages "${desktop_test_packages[@]}"
    local peers=$PWD/.build/desktop-peers
    if [ ! -d "$peers" ] && command -v apt-get >/dev/null; then
        download_into "$peers.new" gnome-keyring golang-docker-credential-helpers git
        (
            cd "$peers.new" || exit
            for package in gnome-keyring_*.deb golang-*.deb; do dpkg-deb --extract "$package" .; done
            dpkg-deb --extract git_*.deb git
            # shellcheck disable=SC2046  # It prints several words.
            clang -w git/usr/share/doc/git/contrib/credential/libsecret/*.c $(pkg-config --cflags --libs libsecret-1) \
                -o usr/bin/git-credential-libsecret
        )
        mv "$peers.new" "$peers"
    fi
    PATH=$peers/usr/bin:$PATH
}

# The packages of these would start servers, so they are only unpacked too.
require_fleet_peers() {
    local peers=$PWD/.build/fleet-peers
    if [ ! -d "$peers" ] && command -v apt-get >/dev/null; then
        # From Debian 13, promtool is a package of its own.
        download_into "$peers.new" pebble lego "$(apt-cache show promtool 2>/dev/null | grep -q '^Version' && echo promtool || echo prometheus)"
        for package in "$peers.new"/*.deb; do dpkg-deb --extract "$package" "$peers.new"; done
        mv "$peers.new" "$peers"
    fi
    PATH=$peers/usr/bin:$PATH
}

# Empties the folder $1, and puts the packages that follow into it.
download_into() {
    rm -rf "$1"
    mkdir -p "$1"
    (cd "$1" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "${@:2}")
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
    # The loader's work is most of a short run. So the C++ library, which Swift's runtime needs, is linked in too: it is
    # found first in a folder that has no shared one. And relocations are packed, which lld does.
    mkdir -p .build/static-only
    ln -sf "$(clang -print-file-name=libstdc++.a)" .build/static-only/
    local options=(-c release --static-swift-stdlib --traits Postgres --scratch-path .build/static
        -Xswiftc -use-ld=lld -Xswiftc "-L$PWD/.build/static-only" -Xlinker -z -Xlinker pack-relative-relocs)
    swift build "${options[@]}" >&2
    # shellcheck disable=SC2034  # For the caller.
    release=$(swift build "${options[@]}" --show-bin-path)
}

# Builds the package in the present folder, and writes each library's public symbols into a folder of its own in $1.
# Further arguments go to `swift build`.
extract_public_symbols() {
    local graphs=$1 modules target map library reexported includes=()
    shift
    swift build --traits Postgres "$@" >&2
    modules=$(swift build --show-bin-path)/Modules
    target=$(swiftc -print-target-info | sed -n 's/.*"triple": "\(.*\)",/\1/p' | head -n 1)
    for map in Sources/*/C*/module.modulemap "$modules"/../C*.build/module.modulemap; do includes+=(-Xcc "-fmodule-map-file=$map"); done
    rm -rf "$graphs"
    for library in $(swift package describe --type json | python3 -c \
        'import json, sys; print(*(p["name"] for p in json.load(sys.stdin)["products"] if "library" in p["type"]))'); do
        mkdir -p "$graphs/$library"
        # These modules are no products, and users get their symbols from the one that re-exports them.
        case $library in
            HardwareKeys) reexported=(-experimental-allowed-reexported-modules=HardwareKeysErrors) ;;
            HardwareKeysKit) reexported=('-experimental-allowed-reexported-modules=HardwareKeysSSH,HardwareKeysPKCS11,HardwareKeysCredentials') ;;
            *) reexported=() ;;
        esac
        "$(dirname "$(realpath "$(command -v swiftc)")")/swift-symbolgraph-extract" -module-name "$library" -target "$target" \
            -I "$modules" "${includes[@]}" -module-cache-path .build/symbol-cache -minimum-access-level public \
            -emit-extension-block-symbols -skip-synthesized-members "${reexported[@]}" -output-dir "$graphs/$library"
    done
}
