# shellcheck shell=sh disable=SC2154 # $here
# Sourced by the scripts that run NVIDIA's installers. The caller sets $here.

# Call this once the installer's own needs are installed.
begin_install() {
    touch "$here/stamp"
    sleep 1 # some file systems keep whole seconds
}

# usage: finish_install ROOT SYSTEM
# Copies what the installer left outside ROOT into SYSTEM, from where each cell puts it back.
finish_install() {
    [ -n "$(ls -A "$1")" ] || { echo "The installer left nothing in $1." && exit 1; }
    find /etc /opt /usr \( -path "$1" -o -path /etc/apt -o -path /etc/pki -o -path /etc/yum.repos.d \
        -o -path /usr/share -o -path /usr/lib/sysimage -o -name __pycache__ -o -name ld.so.cache \) -prune \
        -o ! -type d -cnewer "$here/stamp" -print0 | tar --null -T - -cf - | tar -xf - -C "$2"
    mkdir -p "$2/etc"
}
