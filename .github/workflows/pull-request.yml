name: pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run

  matrix:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/cache/downloads
          key: downloads-${{ hashFiles('matrix.toml', 'orchestrator/cudamatrix/catalogue/*') }}
          restore-keys: downloads-
      - run: cudamatrix run --profile pull-request --out "$RUNNER_TEMP/report"
        env:
          CUDAMATRIX_CACHE: ${{ runner.temp }}/cache
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: cudamatrix-report
          path: ${{ runner.temp }}/report
          overwrite: true

  action:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0
      - uses: ./
        with:
          checkout: false
          options: --build robust
