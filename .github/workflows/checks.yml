name: Checks

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  engine:
    name: ${{ matrix.environment }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        environment: [lint, type, test]
    env:
      # The runner's image has Chromium, so a browser test that skips would be hiding something.
      CONFORMANCE_REQUIRE_BROWSER: "1"
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/tox
      - run: tox -e ${{ matrix.environment }}

  cells:
    name: cells ${{ matrix.shard }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/tox
      - run: >-
          tox -e cpu -- --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          --out runs/cpu-${{ matrix.shard }}
      - uses: ./.github/actions/upload-run
        if: failure()
        with:
          name: run-cpu-${{ matrix.shard }}
