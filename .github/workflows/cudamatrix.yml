# What `cudamatrix ci --profile nightly --fidelity vendor` writes, called by nightly.yml and installing
# this commit. tests/scaffold/test_workflow.py keeps its jobs equal to the template's.
name: cudamatrix

on:
  workflow_call:
  workflow_dispatch:

permissions:
  contents: read

env:
  REQUIREMENT: .
  MOST_SHARDS: 16

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      count: ${{ steps.plan.outputs.count }}
      shards: ${{ steps.plan.outputs.shards }}
      week: ${{ steps.plan.outputs.week }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install cudamatrix
        run: pip install "$REQUIREMENT"
      - name: List the cells
        run: |
          cudamatrix list -f matrix.toml --profile nightly --fidelity vendor --json > "$RUNNER_TEMP/cells.json"
      - name: Plan a shard for each toolkit, or for each 200 cells
        id: plan
        shell: python
        run: |
          import json, os, time
          with open(os.environ["RUNNER_TEMP"] + "/cells.json") as file:
              cells = json.load(file)
          wanted = max(len({cell["toolkit"] for cell in cells}), len(cells) // 200)
          count = min(wanted, int(os.environ["MOST_SHARDS"]))
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print(f"count={count}", file=output)
              print(f"shards={list(range(1, count + 1))}", file=output)
              print(f"week={time.strftime('%G-%V')}", file=output)

  shard:
    needs: plan
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install cudamatrix
        run: pip install "$REQUIREMENT"
      # NVIDIA's installers need about 20 GB, and would push the baseline out of a 10 GB cache.
      - name: Free disk space
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      # Exit codes 1 and 3 come with results, and the report job judges those.
      - name: Run the shard
        env:
          CUDAMATRIX_CACHE: ${{ runner.temp }}/cache
          INDEX: ${{ matrix.shard }}
          COUNT: ${{ needs.plan.outputs.count }}
        run: |
          unset GITHUB_STEP_SUMMARY
          out="$RUNNER_TEMP/shards/$INDEX"
          cudamatrix run -f matrix.toml --profile nightly --fidelity vendor --shard "$INDEX/$COUNT" --out "$out" || test -f "$out/results.json"
      - uses: actions/upload-artifact@v7
        with:
          name: cudamatrix-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shards
          include-hidden-files: true
          overwrite: true
          retention-days: 3

  report:
    needs: [plan, shard]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install cudamatrix
        run: pip install "$REQUIREMENT"
      - uses: actions/download-artifact@v8
        with:
          pattern: cudamatrix-shard-*
          path: ${{ runner.temp }}/shards
          merge-multiple: true
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/baseline
          key: cudamatrix-baseline-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: cudamatrix-baseline-
      - name: Merge, and compare with the last nightly
        id: merge
        working-directory: ${{ runner.temp }}
        run: |
          compare=()
          if [ -f baseline/results.json ]; then compare=(--baseline baseline); fi
          code=0
          cudamatrix merge shards/* --out report "${compare[@]}" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          # A night with errors is no baseline: it would hide what changed in those cells.
          if [ "$code" -le 1 ]; then
            install -D report/results.json baseline/results.json
            echo "baseline=new" >> "$GITHUB_OUTPUT"
          fi
      - uses: actions/upload-artifact@v7
        with:
          name: cudamatrix-report
          path: ${{ runner.temp }}/report
          include-hidden-files: true
          overwrite: true
      - if: ${{ steps.merge.outputs.baseline == 'new' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/baseline
          key: cudamatrix-baseline-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Verdict
        env:
          CODE: ${{ steps.merge.outputs.code }}
        run: exit "$CODE"
