name: cudamatrix
description: Build a pull request and its base on a few CUDA installs, and fail on what the pull request broke

inputs:
  matrix:
    description: The matrix, from the top of the repository
    default: matrix.toml
  options:
    description: Options of `cudamatrix list` that choose the cells to cover, such as --profile NAME
    default: ""
  deadline:
    description: Seconds after which to stop, and save the compiles for the next attempt
    default: "19800" # a hosted job is ended at six hours
  checkout:
    description: With false, the job has its own checkout, which needs the whole history
    default: "true"

runs:
  using: composite
  steps:
    # Events such as pull_request_target have the base branch's secrets and cache, even for a fork's code.
    - name: Check the event
      shell: bash
      run: |
        case "$GITHUB_EVENT_NAME" in
        pull_request | merge_group | push | schedule | workflow_dispatch) ;;
        *) echo "::error::cudamatrix does not run on $GITHUB_EVENT_NAME. Use pull_request."; exit 2 ;;
        esac
    - if: ${{ inputs.checkout != 'false' }}
      uses: actions/checkout@v6
      with:
        persist-credentials: false
        fetch-depth: 0
        submodules: recursive
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    # From the action's own files, so that the ref after `uses` pins both. The job's Python stays as it was.
    - name: Install cudamatrix
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home="$RUNNER_TEMP/cudamatrix-install"
        "$PYTHON" -m venv "$home/venv"
        "$home/venv/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
        mkdir -p "$home/bin"
        ln -sf "$home/venv/bin/cudamatrix" "$home/bin"
        echo "$home/bin" >> "$GITHUB_PATH"
    # `cudamatrix ci --pull-request` copies the steps below this line, with a variable for each input.
    - name: Choose the cells
      id: plan
      shell: bash
      env:
        MATRIX: ${{ inputs.matrix }}
        OPTIONS: ${{ inputs.options }}
      run: |
        # xargs knows quotes, and runs nothing that stands in them.
        xargs printf '%s\0' --file "$MATRIX" --cover <<< "$OPTIONS" > "$RUNNER_TEMP/cudamatrix-options"
        mapfile -d '' options < "$RUNNER_TEMP/cudamatrix-options"
        cudamatrix list "${options[@]}"
        gigabytes=$(cudamatrix list "${options[@]}" --count-shards 1 | grep -oP '"gigabytes": \K\d+')
        {
          if [ "$gigabytes" -gt 10 ]; then echo "large=yes"; fi
          echo "id=$(sha256sum < "$RUNNER_TEMP/cudamatrix-options" | head -c 8)"
          echo "day=$(date -u +%Y%m%d)"
        } >> "$GITHUB_OUTPUT"
    # GitHub promises 14 GB. A distro's toolkit needs about 16, and PyTorch 11.
    - name: Free disk space
      if: ${{ steps.plan.outputs.large == 'yes' && runner.environment == 'github-hosted' }}
      shell: bash
      run: >-
        sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
        /usr/lib/jvm /opt/hostedtoolcache/CodeQL
    # A pull request can read its base branch's entries. What it saves, only that pull request can read.
    - id: restore
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/cudamatrix-compiled
        key: cudamatrix-cover-${{ steps.plan.outputs.id }}-${{ steps.plan.outputs.day }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: cudamatrix-cover-${{ steps.plan.outputs.id }}-
    - name: Build the base and the change
      id: run
      shell: bash
      env:
        MATRIX: ${{ inputs.matrix }}
        DEADLINE: ${{ inputs.deadline }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        ACCEPTED: ${{ contains(github.event.pull_request.labels.*.name, 'cudamatrix-accept') }}
        RESTORED: ${{ steps.restore.outputs.cache-matched-key }}
        TODAY: ${{ steps.plan.outputs.day }}
      run: |
        mapfile -d '' options < "$RUNNER_TEMP/cudamatrix-options"
        if [ "$GITHUB_EVENT_NAME" = pull_request ]; then
          options+=(--base "$GITHUB_SHA^1") # GitHub has merged the pull request into this commit
        elif git cat-file -e "$BEFORE^{commit}" 2> /dev/null; then # a new branch has no commit before
          options+=(--base "$BEFORE")
        fi
        # A merge queue has no labels, and each of its pull requests has passed this job on its own.
        if [[ $ACCEPTED == true || $GITHUB_EVENT_NAME == merge_group ]]; then options+=(--accept '*'); fi
        export CUDAMATRIX_CACHE="$RUNNER_TEMP/cudamatrix-cache"
        compiled="$RUNNER_TEMP/cudamatrix-compiled"
        # The compile cache only saves time, so the job goes on without it.
        cudamatrix compile-cache restore "$compiled" --file "$MATRIX" || true
        rm -rf "$compiled"
        code=0
        cudamatrix run "${options[@]}" --deadline "$DEADLINE" --out "$RUNNER_TEMP/cudamatrix-report" || code=$?
        echo "code=$code" >> "$GITHUB_OUTPUT"
        # Once a day, or entries would push the repository's other caches out; and to go on after the deadline.
        if [[ $code == 4 || ($code == [01] && $RESTORED != *-$TODAY-*) ]]; then
          if cudamatrix compile-cache save "$compiled" --file "$MATRIX"; then echo "saved=yes" >> "$GITHUB_OUTPUT"; fi
        fi
    - if: ${{ steps.run.outputs.saved == 'yes' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/cudamatrix-compiled
        key: ${{ steps.restore.outputs.cache-primary-key }}
    - uses: actions/upload-artifact@v7
      with:
        name: cudamatrix-report-${{ steps.plan.outputs.id }}
        path: ${{ runner.temp }}/cudamatrix-report
        include-hidden-files: true
        overwrite: true
    - name: Verdict
      shell: bash
      env:
        CODE: ${{ steps.run.outputs.code }}
      run: exit "$CODE"
