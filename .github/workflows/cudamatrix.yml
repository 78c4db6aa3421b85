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
  MOST_SHARDS: 32 # NVIDIA's installers leave room for few toolkits on a runner
  # For all shards together, from one night to the next. GitHub gives a repository 10 GB.
  COMPILE_CACHE_MB: 3000
  # From a shard's start. A hosted job is ended at six hours, and this leaves half an hour to save its work.
  DEADLINE_SECONDS: 19800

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
      - name: Count the shards
        run: |
          cudamatrix list -f matrix.toml --profile nightly --fidelity vendor --count-shards "$MOST_SHARDS" > "$RUNNER_TEMP/shards.json"
      - name: Plan their disks and caches
        id: plan
        shell: python
        run: |
          import json, os, time
          with open(os.environ["RUNNER_TEMP"] + "/shards.json") as file:
              shards = json.load(file)
          count = shards["count"]
          large = shards["gigabytes"] > 10  # GitHub promises 14 GB, and the builds need some
          projects = 1  # each source has a compile cache of its own, in each profile
          megabytes = max(1, int(os.environ["COMPILE_CACHE_MB"]) // (count * projects))
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print(f"count={count}", file=output)
              print(f"shards={list(range(1, count + 1))}", file=output)
              print(f"large={'yes' if large else 'no'}", file=output)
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
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    env: &shard-env
      CUDAMATRIX_COMPILE_CACHE_MB: ${{ needs.plan.outputs.megabytes }}
    steps: &shard-steps
      - name: Start the clock
        id: clock
        run: echo "deadline=$(($(date +%s) + DEADLINE_SECONDS))" >> "$GITHUB_OUTPUT"
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          fetch-depth: 0 # a version may come from the tags
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install cudamatrix
        run: pip install "$REQUIREMENT"
      # NVIDIA's runfile needs about 30 GB, a distro's toolkit 16 and PyTorch 11. Their downloads are too large to keep.
      - name: Free disk space
        if: ${{ needs.plan.outputs.large == 'yes' }}
        run: >-
          sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
          /usr/lib/jvm /opt/hostedtoolcache/CodeQL
      - if: ${{ needs.plan.outputs.large == 'no' }}
        uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/cache/downloads
          key: cudamatrix-downloads-${{ matrix.shard }}-of-${{ needs.plan.outputs.count }}-${{ needs.plan.outputs.week }}
      # Its times decide which cells each shard gets, so all must have the same one.
      - if: ${{ needs.plan.outputs.baseline == 'yes' }}
        uses: actions/download-artifact@v8
        with:
          name: cudamatrix-baseline
          path: ${{ runner.temp }}/baseline
      # An entry cannot be changed, so each attempt saves a new one and starts from the latest.
      - uses: actions/cache/restore@v5
        with:
          path: ${{ runner.temp }}/compiled
          key: &compiled-key cudamatrix-compiled-${{ matrix.shard }}-of-${{ needs.plan.outputs.count }}-${{ github.run_id }}-${{ github.run_attempt }}-${{ github.job }}
          restore-keys: cudamatrix-compiled-${{ matrix.shard }}-of-${{ needs.plan.outputs.count }}-
      # Results and versions pass only between the attempts of one run, so that every night builds afresh.
      - uses: actions/cache/restore@v5
        with:
          path: &finished |
            ${{ runner.temp }}/cache/results
            ${{ runner.temp }}/cache/pins
          key: &finished-key cudamatrix-finished-${{ github.run_id }}-${{ matrix.shard }}-${{ github.run_attempt }}-${{ github.job }}
          restore-keys: cudamatrix-finished-${{ github.run_id }}-${{ matrix.shard }}-
      - name: Restore the compile cache
        continue-on-error: true # it only saves time
        env:
          CUDAMATRIX_CACHE: ${{ runner.temp }}/cache
        run: |
          cudamatrix compile-cache restore "$RUNNER_TEMP/compiled" -f matrix.toml
          rm -rf "$RUNNER_TEMP/compiled"
      # Exit codes 1, 3 and 4 come with results, and the later jobs judge those.
      - name: Run the shard
        id: run
        env:
          CUDAMATRIX_CACHE: ${{ runner.temp }}/cache
          INDEX: ${{ matrix.shard }}
          COUNT: ${{ needs.plan.outputs.count }}
          DEADLINE: ${{ steps.clock.outputs.deadline }}
        run: |
          unset GITHUB_STEP_SUMMARY
          out="$RUNNER_TEMP/shards/$INDEX"
          left=$((DEADLINE - $(date +%s)))
          options=(--shard "$INDEX/$COUNT" --deadline "$((left > 0 ? left : 1))")
          if [ -d "$RUNNER_TEMP/baseline" ]; then options+=(--timings "$RUNNER_TEMP/baseline"); fi
          code=0
          cudamatrix run -f matrix.toml --profile nightly --fidelity vendor "${options[@]}" --out "$out" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          test -f "$out/results.json"
      - name: Save the compile cache
        id: save
        continue-on-error: true
        env:
          CUDAMATRIX_CACHE: ${{ runner.temp }}/cache
        run: |
          cudamatrix compile-cache save "$RUNNER_TEMP/compiled" -f matrix.toml
      - if: ${{ steps.save.outcome == 'success' }}
        uses: actions/cache/save@v5
        with:
          path: ${{ runner.temp }}/compiled
          key: *compiled-key
      - if: ${{ steps.run.outputs.code == '4' }}
        uses: actions/cache/save@v5
        with:
          path: *finished
          key: *finished-key
      - uses: actions/upload-artifact@v7
        with:
          name: cudamatrix-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shards
          include-hidden-files: true
          overwrite: true
          retention-days: 3

  # Shards that met their deadline go on in a new job. For one more attempt, copy the pair before `report`.
  left:
    needs: shard
    if: ${{ !cancelled() && needs.shard.result != 'skipped' }}
    runs-on: ubuntu-24.04
    outputs: &left-outputs
      shards: ${{ steps.left.outputs.shards }}
    steps: &left-steps
      - uses: actions/download-artifact@v8
        with:
          pattern: cudamatrix-shard-*
          path: ${{ runner.temp }}/shards
          merge-multiple: true
      - name: List the shards with unfinished cells
        id: left
        shell: python
        run: |
          import json, os, pathlib
          shards = []
          for file in pathlib.Path(os.environ["RUNNER_TEMP"]).glob("shards/*/results.json"):
              if any(cell["outcome"] == "unfinished" for cell in json.loads(file.read_bytes())["cells"]):
                  shards.append(int(file.parent.name))
          with open(os.environ["GITHUB_OUTPUT"], "a") as output:
              print(f"shards={sorted(shards)}" if shards else "shards=", file=output)

  shard-2:
    needs: [plan, left]
    if: ${{ !cancelled() && needs.left.outputs.shards != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.left.outputs.shards) }}
    env: *shard-env
    steps: *shard-steps

  left-2:
    needs: shard-2
    if: ${{ !cancelled() && needs.shard-2.result != 'skipped' }}
    runs-on: ubuntu-24.04
    outputs: *left-outputs
    steps: *left-steps

  shard-3:
    needs: [plan, left-2]
    if: ${{ !cancelled() && needs.left-2.outputs.shards != '' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.left-2.outputs.shards) }}
    env: *shard-env
    steps: *shard-steps

  report:
    needs: [plan, shard-3]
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

  # Or a week of compile caches would push the repository's other caches out.
  tidy:
    needs: [report]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    permissions:
      actions: write
    steps:
      - name: Delete all but each shard's latest compile cache, and this run's finished cells
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          newest_first() {
            gh cache list --key "$1" --ref "$GITHUB_REF" --sort created_at --limit 1000 --json key --jq '.[].key'
          }
          newest_first cudamatrix-compiled- | awk -F- 'seen[$3]++' | xargs -r -n 1 gh cache delete
          newest_first "cudamatrix-finished-$GITHUB_RUN_ID-" | xargs -r -n 1 gh cache delete
