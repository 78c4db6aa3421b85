name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Cells that changed on purpose, as ids or globs with spaces between them

permissions:
  contents: read

jobs:
  matrix:
    uses: ./.github/workflows/cudamatrix.yml
    with:
      accept: ${{ inputs.accept }}
    permissions:
      contents: read
      actions: read

  verify:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        toolkit: [package-12.8, runfile-12.8, package-13.0, runfile-13.0]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - name: Free the 20 GB that a runfile needs
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      - run: cudamatrix verify ${{ matrix.toolkit }}

  platforms:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: docker/setup-qemu-action@v4
        with:
          platforms: arm64
      - run: pip install nox
      - run: nox -s platforms

  slow:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install nox
      - name: Free disk for the toolkits
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      # Three releases of PyTorch do not fit on a hosted runner.
      - run: nox -s slow -- --ignore tests/containers/test_pytorch.py
