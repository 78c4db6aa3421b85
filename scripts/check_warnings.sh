#!/bin/sh
# Fails on any warning in the C. `nox -s warnings` runs it, with CUDA's headers in Python's environment.
# For Debian or Ubuntu, with clang, libc6-dev-arm64-cross and mingw-w64-x86-64-dev.
set -eu
cd "$(dirname "$0")/.."

strictly() { "$@" -Wall -Wextra -Werror; }

# usage: for_linux DIRECTORY OPTION...
for_linux() {
    directory=$1
    shift
    for source in "$directory"/*.c; do
        strictly gcc -O2 -S -o /dev/null "$@" "$source" # GCC finds some faults only as it optimises
        strictly clang -fsyntax-only --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include "$@" "$source"
    done
}

# Each with the macros that its script in images/steps defines.
for_linux images/cell
for_linux images/compile-cache -DSOURCE_DIGEST='"0"'
for_linux images/device -DNAME='"GPU"' -DMAJOR=8 -DMINOR=6 -DMEBIBYTES=24576 -DDRIVER='"580.65.06"' -DCUDA=13000 \
    -DUUID='"GPU-0"' -DBUS='"01:00.0"'
strictly clang -fsyntax-only --target=x86_64-w64-mingw32 -DTOOL='"cl"' images/wine/*.c

python_headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
cuda_headers=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia/cu13/include
# Python decides which parameters a method has, and fills in the rest of a module's definition.
strictly gcc -O2 -S -o /dev/null -Wno-unused-parameter -Wno-missing-field-initializers -DWITH_CUPTI -DWITH_KERNEL \
    -isystem "$python_headers" -isystem "$cuda_headers" bindings/src/module.c
