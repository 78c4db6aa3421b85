#!/bin/sh
# usage: union.sh TARGET LAYER...
# For an engine that cannot mount an overlay: copies each layer over those before it.
set -eu
target=$1
shift
for layer; do cp -a --remove-destination "$layer/." "$target/"; done
