# Fails when an index has moved on from the catalogue. The summary has the patch, for `git apply`.
name: drift

on:
  schedule:
    - cron: "43 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  catalogue:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install --editable .
      - run: python scripts/refresh_catalogue.py --pytorch-index --headers --spack "$SPACK_RECIPE"
        env:
          SPACK_RECIPE: https://raw.githubusercontent.com/spack/spack-packages/develop/repos/spack_repo/builtin/packages/cuda/package.py
      - name: Show what changed
        run: |
          git diff --quiet && exit
          { echo '```diff' && git diff && echo '```'; } | tee -a "$GITHUB_STEP_SUMMARY"
          exit 1
