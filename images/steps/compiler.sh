#!/bin/sh
# usage: compiler.sh MAJOR
# Makes that GCC the one behind cc, c++, gcc and g++, which is also the one that nvcc calls.
set -eu
here=$(dirname "$0")
. "$here/online.sh"

if has_apt; then
    install_packages "gcc-$1" "g++-$1"
    gcc="/usr/bin/gcc-$1" gxx="/usr/bin/g++-$1"
else
    install_packages "gcc-toolset-$1-gcc-c++"
    gcc="/opt/rh/gcc-toolset-$1/root/usr/bin/gcc" gxx="/opt/rh/gcc-toolset-$1/root/usr/bin/g++"
fi
triplet=$(uname -m)-linux-gnu # the name that Debian's Python gives setuptools
for name in cc gcc "$triplet-gcc"; do ln -sf "$gcc" "/usr/bin/$name"; done
for name in c++ g++ "$triplet-g++"; do ln -sf "$gxx" "/usr/bin/$name"; done
