name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    container:
      # Debian with rustup, run as root, which is what .ci/run needs.
      image: rust:1-trixie
      # The tests call perf_event_open, make namespaces and grant capabilities. Docker's defaults
      # forbid all three. They also leave orphans, which need an init process to reap them.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
      # The checkout belongs to the runner's user, and the scripts ask git about it as root.
      - run: git config --global --add safe.directory '*'
      - run: .ci/run
