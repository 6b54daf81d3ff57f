# shellcheck shell=bash
# Sourced by a guest's script, whose argument is the folder of built programs. It ends in /tmp, with hwkey on the PATH.

export PATH=/usr/sbin:/usr/bin:/sbin:/bin
project=$(cd "$(dirname "$0")/../.." && pwd)
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
ln -s /proc/self/fd /dev/fd
mkdir /dev/shm
mount -t tmpfs shm /dev/shm
exec 9<"$project" 8<"$1"  # The checkout may be under /tmp, which is about to be covered.
mount -t tmpfs tmp /tmp
cd /tmp || exit
mkdir project programs bin
mount --no-canonicalize --bind /proc/self/fd/9 project
mount --no-canonicalize --bind /proc/self/fd/8 programs
cp programs/hwkey bin
PATH=/tmp/bin:$PATH
chgrp tss /dev/tpmrm0  # As udev would.
chmod 660 /dev/tpmrm0
export HWKEY_HOME=/tmp/home

step() { printf '\n== %s\n' "$1"; }

await() { for _ in {1..600}; do [ ! -e "$1" ] || return 0; sleep 0.1; done; false; }
