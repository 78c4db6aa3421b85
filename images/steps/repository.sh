#!/bin/sh
# usage: repository.sh ROOT SYSTEM FINGERPRINT PACKAGE=VERSION...
# Sets up NVIDIA's signed apt or dnf repository and installs from it. An empty FINGERPRINT trusts the whole
# key file, and an empty VERSION takes the newest. A PACKAGE that begins with "?" is left out if the repository
# has none of that name, as it then is no part of NVIDIA's cuda-toolkit either.
set -eu
here=$(dirname "$0")
. "$here/online.sh"
. "$here/collect.sh"
# shellcheck source=/dev/null # written for each install
. "$here/repository.env"
root=$1 system=$2 fingerprint=$3
shift 3

if has_apt; then install_packages gpg; else install_packages gnupg2; fi
export GNUPGHOME="$here/gnupg"
mkdir -m 700 "$GNUPGHOME"
gpg --batch --quiet --no-autostart --import "$here/key" || true
# shellcheck disable=SC2086 # an empty fingerprint must be no argument
gpg --batch --no-autostart --armor --export $fingerprint >/dev/shm/nvidia.asc
[ -s /dev/shm/nvidia.asc ] || { echo "The key file is not the key ${fingerprint:-of a repository}." && exit 1; }

# The packages that come with one, and of which it asks only for "this version or later".
companions() {
    echo "$1" | sed -E 's/-dev(el)?-/-/; s/^cuda-nvcc(.*)/cuda-crt\1 cuda-nvvm\1 libnvvm\1 libnvptxcompiler\1/'
}

names='' pinned=''
if has_apt; then
    # shellcheck disable=SC2154 # repository.env sets it
    echo "deb [signed-by=/dev/shm/nvidia.asc] $repository/ /" >/etc/apt/sources.list.d/cuda.list
    apt-get -q update || exit $UNAVAILABLE
    for package; do
        name=${package%=*} version=${package#*=}
        # shellcheck disable=SC2015 # the assignment cannot fail
        case $name in \?*) name=${name#?} && apt-cache show "$name" 2>/dev/null | grep -q . || continue ;; esac
        names="$names $name${version:+=$version-*}"
        [ -z "$version" ] || printf 'Package: %s\nPin: version %s-*\nPin-Priority: 1001\n\n' "$name $(companions "$name")" "$version"
    done >/etc/apt/preferences.d/cuda
else
    printf '%s\n' '[cuda]' name=cuda "baseurl=$repository" gpgcheck=1 gpgkey=file:///dev/shm/nvidia.asc \
        skip_if_unavailable=0 >/etc/yum.repos.d/cuda.repo
    for package; do
        name=${package%=*} version=${package#*=}
        case $name in \?*) name=${name#?} && [ -n "$(dnf -qy repoquery "$name")" ] || continue ;; esac
        names="$names $name${version:+-$version}"
        for each in ${version:+$(companions "$name")}; do pinned="$pinned $each-$version"; done
    done
    # shellcheck disable=SC2086 # a list of words, of which only some exist in a release
    [ -z "$pinned" ] || names="$names $(dnf -qy repoquery --queryformat '%{name}-%{version} ' $pinned)"
fi

begin_install
set -f
# shellcheck disable=SC2086 # a list of words
install_packages $names
finish_install "$root" "$system"
