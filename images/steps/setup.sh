#!/bin/sh
# usage: setup.sh WORKDIR COMMAND...
# The source stays in the image, so that cells see what setup did to it.
set -eu
here=$(dirname "$0")
. "$here/online.sh"
mkdir -p /src
cp -a /cudamatrix/source/. /src/
cd "/src/$1"
shift
. "$here/build.env"
for command; do
    printf '$ %s\n' "$command"
    /bin/sh -c "$command" || exit 1
done
