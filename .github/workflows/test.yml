name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  debian-12:
    runs-on: ubuntu-latest
    container: swift:6.3-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # For the last release.
      - run: git config --global --add safe.directory "$PWD"
      - run: scripts/lint
      - run: scripts/test
      - run: scripts/check-release
      - run: scripts/test-package
      - run: scripts/test-systemd

  debian-13:
    runs-on: ubuntu-latest
    container:
      image: swift:6.3-bookworm
      options: --privileged  # The script mounts this toolchain into a Debian 13 root.
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test-debian-13
