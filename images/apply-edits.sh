#!/bin/sh
# Brings /src, which holds an earlier version of the source, up to date. The files beside this script say how.
set -eu
edits=$(dirname "$0")
cd /src
xargs -0 -r rm -rf <"$edits/outdated"
cp -a "$edits/files/." .
