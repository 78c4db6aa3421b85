#!/bin/sh
# usage: distro.sh PACKAGE...
# The platform's own toolkit. Debian keeps it in non-free; Ubuntu's multiverse is on already.
set -eu
here=$(dirname "$0")
. "$here/online.sh"

if [ -f /etc/apt/sources.list.d/debian.sources ]; then
    sed -i 's/^Components: main$/Components: main contrib non-free/' /etc/apt/sources.list.d/debian.sources
elif grep -qx ID=debian /etc/os-release; then
    sed -i 's/ main$/ main contrib non-free/' /dev/shm/sources.list
fi
install_packages "$@"
