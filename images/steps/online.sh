# shellcheck shell=sh disable=SC2154 # $here
# Sourced by whatever needs the network: takes on the host's mirror, proxy and certificate settings.
# They live in variables and in /dev/shm, so that no image keeps them. The caller sets $here.

# The status with which a step says that the infrastructure failed, not the project.
UNAVAILABLE=75

# shellcheck source=/dev/null # written for each run
if [ -f "$here/host.env" ]; then . "$here/host.env"; else eval "${CUDAMATRIX_HOST:-}"; fi
unset CUDAMATRIX_HOST
export DEBIAN_FRONTEND=noninteractive PIP_NO_CACHE_DIR=1 APT_CONFIG=/dev/shm/apt.conf
printf '%s\n' "${HOST_APT_CONF:-}" 'Acquire::Retries "3";' 'Acquire::Languages "none";' \
    'APT::Update::Error-Mode "any";' 'DPkg::Options:: "--force-unsafe-io";' >"$APT_CONFIG"

if [ -f "$here/ca.pem" ]; then
    export SSL_CERT_FILE="$here/ca.pem" REQUESTS_CA_BUNDLE="$here/ca.pem" CURL_CA_BUNDLE="$here/ca.pem" \
        GIT_SSL_CAINFO="$here/ca.pem" PIP_CERT="$here/ca.pem"
    echo "Acquire::https::CaInfo \"$here/ca.pem\";" >>"$APT_CONFIG"
fi
if [ -n "${HOST_APT_AUTH:-}" ]; then
    printf '%s\n' "$HOST_APT_AUTH" >/dev/shm/auth.conf
    echo 'Dir::Etc::netrc "/dev/shm/auth.conf";' >>"$APT_CONFIG"
fi
if [ -n "${HOST_APT_SOURCES:-}" ]; then
    printf '%s\n' "$HOST_APT_SOURCES" >/dev/shm/sources.list
    echo 'Dir::Etc::sourcelist "/dev/shm/sources.list";' >>"$APT_CONFIG"
    # The image's own entries would name a mirror that the host may not reach.
    rm -f /etc/apt/sources.list.d/debian.sources /etc/apt/sources.list.d/ubuntu.sources
fi
unset HOST_APT_CONF HOST_APT_AUTH HOST_APT_SOURCES

has_apt() { command -v apt-get >/dev/null; }

# Fails with 1 when a package does not exist, and with $UNAVAILABLE when it cannot be fetched.
install_packages() {
    if has_apt; then
        apt-get -q update || return $UNAVAILABLE
        apt-get -qq install --simulate --no-install-recommends "$@" >/dev/null || return 1
        apt-get -q install --yes --no-install-recommends "$@" || return $UNAVAILABLE
        apt-get clean
        rm -rf /var/lib/apt/lists/*
    else
        set -- --assumeyes --setopt=install_weak_deps=False \
            ${SSL_CERT_FILE:+"--setopt=sslcacert=$SSL_CERT_FILE"} "$@"
        dnf makecache ${SSL_CERT_FILE:+"--setopt=sslcacert=$SSL_CERT_FILE"} || return $UNAVAILABLE
        dnf install "$@" || return 1
        dnf clean all
    fi
}
