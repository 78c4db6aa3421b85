#!/bin/sh
# usage: shell.sh WORKDIR COMMAND...
# A shell in a cell that has stopped, with its commands in the history: the last is one Up away.
cd "$1" || exit
shift
here=/cudamatrix/input
[ ! -f "$here/host.env" ] || . "$here/online.sh"
export HISTFILE=/tmp/.cudamatrix-history HISTTIMEFORMAT='%T '
# The time stamps let bash take a command of several lines for one entry.
printf '#1\n%s\n' "$@" >"$HISTFILE"
[ -x /bin/bash ] || exec /bin/sh
PS1='cell:\w\$ ' exec /bin/bash --norc -O lithist
