#!/bin/sh
# usage: platform.sh PYTHON_VERSION
set -eu
here=$(dirname "$0")
. "$here/online.sh"

if has_apt; then
    install_packages build-essential ca-certificates git ninja-build pkg-config python3-dev python3-venv
    python=python3
else
    # Ninja is in the CRB repository, which is off by default.
    install_packages --enablerepo=crb ca-certificates diffutils findutils gcc gcc-c++ git-core make \
        ninja-build patch pkgconf-pkg-config "python$1-devel" tar which
    python="python$1"
fi

# The system's Python refuses to install, and a fresh environment's setuptools is too old to build wheels.
"$python" -m venv /opt/venv
/opt/venv/bin/pip install --upgrade pip setuptools wheel
