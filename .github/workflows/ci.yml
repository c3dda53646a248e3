name: CI

on:
  push:
  pull_request:
  schedule:
    - cron: "17 3 * * 0" # The long tests, each Sunday.

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: ${{ github.event_name == 'schedule' && 360 || 90 }}
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/coldbench/*
            !~/.cache/coldbench/snapshot-*
          key: coldbench-${{ hashFiles('emu/**', 'payload/vbe/**') }}
      - run: bash .ci/run
      - if: github.event_name == 'schedule'
        run: make test-long
