#!/bin/bash
# usage: conda.sh PREFIX
# Does what `conda activate` does, and hands the resulting environment to the image. The scripts need bash.
set -e
export CONDA_PREFIX="$1" CONDA_DEFAULT_ENV="$1" CONDA_SHLVL=1 PATH="$1/bin:$PATH"
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do
    [ -f "$script" ] || continue
    # shellcheck source=/dev/null
    . "$script" || true # conda ignores their status too
done
env -0 -u PWD -u OLDPWD -u SHLVL -u HOSTNAME -u HOME -u _ >"$(dirname "$0")/environment"
