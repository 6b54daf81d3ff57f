# shellcheck shell=bash
# Sourced after common.sh by the scripts that need another Debian system in a folder.

debian_mirror() {
    # shellcheck disable=SC2016  # These are apt's variables.
    apt-get indextargets --format '$(LABEL) $(REPO_URI)' | awk '$1 == "Debian" && !found++ { print $2 }'
}

# make_root FOLDER RELEASE PACKAGE...
make_root() {
    local root=$1 suite=$2 mirror
    shift 2
    require_packages debootstrap debian-archive-keyring
    mirror=$(debian_mirror)
    if [ -z "$mirror" ]; then
        as_root apt-get update -qq
        mirror=$(debian_mirror)
    fi
    [ -n "$mirror" ] || { echo "apt knows no Debian mirror. Run this on Debian." >&2; exit 1; }
    echo "Making a root of Debian $suite in $root" >&2
    mkdir -p .build
    as_root rm -rf --one-file-system "$root"
    as_root unshare --mount debootstrap --variant=minbase --include="$(IFS=,; echo "$*")" \
        "$suite" "$root" "$mirror" >.build/debootstrap.log || { tail .build/debootstrap.log >&2; exit 1; }
    # Packages must not start their servers.
    printf '#!/bin/sh\nexit 101\n' | as_root install -m 755 /dev/stdin "$root/usr/sbin/policy-rc.d"
    as_root touch "$root/.complete"
}

# Whatever this machine needs to reach its mirrors, the root needs too.
share_network_settings() {
    local root=$1 file
    apt-config dump | { grep -i '^Acquire::\(https\?::\|Check-\)' || true; } |
        as_root tee "$root/etc/apt/apt.conf.d/99host" >/dev/null
    for file in /etc/resolv.conf /etc/hosts /etc/pip.conf /etc/ssl/certs/ca-certificates.crt; do
        [ ! -e $file ] || as_root cp --dereference --remove-destination $file "$root$file"
    done
}
