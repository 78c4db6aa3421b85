#!/bin/sh
# usage: torch-index.sh CHANNEL DIRECTORY INTERPRETER REQUIREMENT...
# torch.sh, from a directory of PyTorch's own index. The address is no argument, as a mirror's may hold a login.
set -eu
here=$(dirname "$0")
. "$here/online.sh"
channel=$1
shift
exec "$here/torch.sh" "$@" --index-url "$HOST_PYTORCH_INDEX$channel"
