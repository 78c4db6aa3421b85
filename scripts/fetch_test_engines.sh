#!/usr/bin/env bash
# usage: fetch_test_engines.sh DIRECTORY
# Unpacks what `nox -s engines` needs there, and installs nothing on the host. For Debian, with micromamba.
#
#   DIRECTORY/tools   a registry, sshd, and what a rootless engine needs, from the host's own release
#   DIRECTORY/docker  the newest Docker that Debian has
#   DIRECTORY/podman  the newest Podman that conda-forge has
set -euo pipefail
mkdir -p "$1" && cd "$1"
[ ! -e complete ] || exit 0
# shellcheck disable=SC2016 # apt fills these in
mirror=$(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' | awk '$2 !~ /-/ { print $1; exit }')

# usage: unpack DIRECTORY SUITE PACKAGE...
unpack() {
    local directory=$PWD/$1 suite=$2
    shift 2
    mkdir -p "$directory"/apt/lists/partial
    # The host's keyring may not have the key of a later release, and these programs only run in tests.
    echo "deb [trusted=yes] $mirror $suite main" >"$directory/apt/sources.list"
    local apt=(apt-get -qq -oDir::Etc::sourcelist="$directory/apt/sources.list" -oDir::Etc::sourceparts=/dev/null
        -oDir::State::Lists="$directory/apt/lists" -oDir::State::status=/dev/null
        -oDir::Cache="$directory/apt" -oAPT::Sandbox::User=root)
    "${apt[@]}" update
    (cd "$directory/apt" && "${apt[@]}" download "$@")
    for package in "$directory"/apt/*.deb; do dpkg-deb --extract "$package" "$directory"; done
    rm -r "$directory/apt"
}

# shellcheck source=/dev/null
. /etc/os-release
unpack tools "$VERSION_CODENAME" docker-registry openssh-server libwrap0 rootlesskit slirp4netns libslirp0 \
    uidmap libsubid4 patchelf
unpack docker testing docker.io containerd runc libc6 libseccomp2 libsystemd0

# They were built against a newer C library than the host has.
libraries=$PWD/docker/usr/lib/$(uname -m)-linux-gnu
for program in docker/usr/{sbin,bin}/*; do
    if tools/usr/bin/patchelf --print-interpreter "$program" >/dev/null 2>&1; then
        tools/usr/bin/patchelf --set-interpreter "$(echo "$libraries"/ld-linux-*)" --force-rpath \
            --set-rpath "$libraries" "$program"
    fi
done

micromamba create --quiet --yes --prefix "$PWD/podman" --channel conda-forge podman
touch complete
