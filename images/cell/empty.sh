#!/bin/sh
# usage: empty.sh DATE FILE...
# Empties each of the files that `setup` has not touched, which is to say that is no newer than DATE.
# Its date stays, since make goes by that.
set -eu
newest=$1
shift
for file; do
    [ -f "$file" ] && date=$(stat -c %Y "$file") && [ "$date" -le "$newest" ] || continue
    : >"$file"
    touch -d "@$date" "$file"
done
