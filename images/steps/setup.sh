#!/bin/sh
# usage: setup.sh WORKDIR COMMAND...
# The source stays in the image, so that cells see what setup did to it.
set -eu
here=$(dirname "$0")
. "$here/online.sh"
export CARGO_HTTP_CAINFO="$here/ca.pem" NODE_EXTRA_CA_CERTS="$here/ca.pem" # they do not read SSL_CERT_FILE
mkdir -p /src
cp -a /cudamatrix/source/. /src/
[ ! -f /cudamatrix/edits/apply.sh ] || sh /cudamatrix/edits/apply.sh
cd "/src/$1"
shift
# shellcheck source=/dev/null # written for each build
. "$here/build.env"
newline='
'
for command; do
    printf '$ %s\n' "$command"
    # As in images/cell/commands.sh, a command of several lines stops at the first that fails.
    case $command in *"$newline"*) options=-ec ;; *) options=-c ;; esac
    /bin/sh $options "$command" || exit 1
done
