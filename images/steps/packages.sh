#!/bin/sh
# usage: packages.sh PACKAGE...
set -eu
here=$(dirname "$0")
. "$here/online.sh"
install_packages "$@"
