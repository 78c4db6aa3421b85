# What `cudamatrix ci --profile nightly --fidelity vendor` writes, called by nightly.yml and installing
# this commit. tests/ci/test_workflow.py keeps its jobs equal to the template's.
name: cudamatrix

on:
  workflow_call:
    inputs:
      accept:
        type: string
  workflow_dispatch:
    inputs:
      accept:
        description: Cells that changed on purpose, as ids or globs with spaces between them

permissions:
  contents: read

env:
  REQUIREMENT: "."
  MOST_SHARDS: 16
  # For all shards together. Two nights' worth is kept at once, and GitHub gives a repository 10 GB.
  COMPILE_CACHE_MB: 3000

jobs:
  plan:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      actions: read # for an earlier night's report
    outputs:
      count: ${{ steps.plan.outputs.count }}
      shards: ${{ steps.plan.outputs.shards }}
      large: ${{ steps.plan.outputs.large }}
      megabytes: ${{ steps.plan.outputs.megabytes }}
      baseline: ${{ steps.baseline.outputs.found }}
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
      - name: Plan a shard for each toolkit, each 200 cells, or each 2 installs of PyTorch
        id: plan
        shell: python
        run: |
          import json, math, os, time
          with open(os.environ["RUNNER_TEMP"] + "/cells.json") as file:
              cells = [cell for cell in json.load(file) if "reason" not in cell]
          toolkits = {cell["toolkit"] for cell in cells}
          torches = set()
          for cell in cells:
              axes = cell.get("axes", {})
              if axes.get("torch", "-") != "-":
                  torches.add((cell["toolkit"], cell["platform"], axes.get("python"), axes["torch"]))
          wanted = max(1, len(toolkits), len(cells) // 200, math.ceil(len(torches) / 2))
          count = min(wanted, int(os.environ["MOST_SHARDS"]))
          vendor = True
          projects = 1  # each source has a compile cache of its own
          megabytes = max(1, int(os.environ["COMPILE_CACHE_MB"]) // (count * projects))
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print(f"count={count}", file=output)
              print(f"shards={list(range(1, count + 1))}", file=output)
              print(f"large={'yes' if vendor or torches else 'no'}", file=output)
              print(f"megabytes={megabytes}", file=output)
              print(f"week={time.strftime('%G-%V')}", file=output)
      # A full cache drops what was used longest ago, so the baseline is taken out before the shards add to it.
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/baseline
          key: cudamatrix-baseline-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: cudamatrix-baseline-
      # To go on without a baseline would end every regression that has not been accepted.
      - name: Take the baseline from the last report, if the cache has dropped it
        id: baseline
        working-directory: ${{ runner.temp }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ ! -f baseline/results.json ] && [ "${GITHUB_RUN_NUMBER:-1}" -gt 1 ]; then
            export GH_REPO="$GITHUB_REPOSITORY"
            runs=$(gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" --status completed \
              --json databaseId --jq '.[].databaseId')
            for run in $runs; do
              if gh run download "$run" --name cudamatrix-report --dir "report-$run"; then
                install -D "report-$run/results.json" baseline/results.json
                break
              fi
            done
          fi
          if [ -f baseline/results.json ]; then echo "found=yes" >> "$GITHUB_OUTPUT"; fi
      - if: ${{ steps.baseline.outputs.found == 'yes' }}
        uses: actions/upload-artifact@v7
        with:
          name: cudamatrix-baseline
          path: ${{ runner.temp }}/baseline
          overwrite: true
          retention-days: 3

  shard:
    needs: plan
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    env:
      CUDAMATRIX_COMPILE_CACHE_MB: ${{ needs.plan.outputs.megabytes }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0 # a version may come from the tags
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install cudamatrix
        run: pip install "$REQUIREMENT"
      # NVIDIA's installers need about 20 GB, and each PyTorch 7 GB. Their downloads are too large to keep.
      - name: Free disk space
        if: ${{ needs.plan.outputs.large == 'yes' }}
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      # No result is kept, so that every night resolves versions and builds afresh.
      - if: ${{ needs.plan.outputs.large == 'no' }}
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/cache/downloads
          key: cudamatrix-downloads-${{ matrix.shard }}-of-${{ needs.plan.outputs.count }}-${{ needs.plan.outputs.week }}
      # An entry cannot be changed, so each night saves a new one and starts from the latest.
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/compiled
          key: cudamatrix-compiled-${{ matrix.shard }}-of-${{ needs.plan.outputs.count }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: cudamatrix-compiled-${{ matrix.shard }}-of-${{ needs.plan.outputs.count }}-
      - name: Restore the compile cache
        continue-on-error: true # it only saves time
        env:
          CUDAMATRIX_CACHE: ${{ runner.temp }}/cache
        run: |
          cudamatrix compile-cache restore "$RUNNER_TEMP/compiled" -f matrix.toml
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
      - name: Save the compile cache
        continue-on-error: true
        env:
          CUDAMATRIX_CACHE: ${{ runner.temp }}/cache
        run: |
          cudamatrix compile-cache save "$RUNNER_TEMP/compiled" -f matrix.toml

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
      - if: ${{ needs.plan.outputs.baseline == 'yes' }}
        uses: actions/download-artifact@v8
        with:
          name: cudamatrix-baseline
          path: ${{ runner.temp }}/baseline
      - name: Merge, and compare with the last nightly
        id: merge
        working-directory: ${{ runner.temp }}
        env:
          CUDAMATRIX_ACCEPT: ${{ inputs.accept }}
        run: |
          compare=()
          if [ -f baseline/results.json ]; then compare=(--baseline baseline); fi
          code=0
          cudamatrix merge shards/* --out report "${compare[@]}" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          # Results carry forward what is still broken, so a red night is the next one's baseline too.
          if [ -f report/results.json ]; then install -D report/results.json baseline/results.json; fi
          if [ -f baseline/results.json ]; then echo "baseline=yes" >> "$GITHUB_OUTPUT"; fi
      - uses: actions/upload-artifact@v7
        with:
          name: cudamatrix-report
          path: ${{ runner.temp }}/report
          include-hidden-files: true
          overwrite: true
      # Saved last, even when unchanged, so that it is the last entry that a full cache would drop.
      - if: ${{ steps.merge.outputs.baseline == 'yes' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/baseline
          key: cudamatrix-baseline-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Verdict
        env:
          CODE: ${{ steps.merge.outputs.code }}
        run: exit "$CODE"
