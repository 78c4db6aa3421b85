#!/usr/bin/env bash
# Installs the wheel in dist/ and uses it away from the checkout. With a TAG, it must have that version.
set -euo pipefail
tag=${1:-}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet dist/*.whl
unset PYTHONPATH
PATH="$scratch/venv/bin:$PATH"
mkdir "$scratch/project"
cd "$scratch/project"

version=$(cudamatrix --version)
echo "$version"
if [ -n "$tag" ] && [ "$version" != "cudamatrix ${tag#v}" ]; then
    echo "error: that is not the version of $tag. Build a clean checkout of a tag such as v1.2.0 or v1.2.0rc1." >&2
    exit 1
fi
# These read the files that the wheel takes from outside the package.
cudamatrix init --demo
cudamatrix list --cover >/dev/null
cudamatrix ci --pull-request
