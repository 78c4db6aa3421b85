#!/bin/sh
# usage: describe.sh ROOT SYSTEM
# What a detector can see of an install, for `verify`: a path, a tab, and its link's target or its text.
describe() {
    find "$1" -type l -printf "$2/%P\t-> %l\n"
    find "$1" -type f \( -name '*.pc' -o -name nvcc.profile -o -path '*/ld.so.conf.d/*' \) \
        -printf "$2/%P\t" -exec sh -c 'grep -vE "^(#|Description:|\s*$)" "$0" | tr -s " \t\n" " "; echo' {} \; \
        -o -type f -printf "$2/%P\tfile\n"
}
describe "$1" "$1"
describe "$2" ''
