#!/bin/sh
# usage: commands.sh PHASE TAG:VALUE...
# Runs the commands of one phase, each in its own shell, until one fails.
phase=$1 index=0
shift
for argument; do
    case $argument in "$phase":*) ;; *) continue ;; esac
    printf 'command\t%s\t%s\n' "$phase" $index >&3
    printf '$ %s\n' "${argument#*:}"
    /bin/sh -c "${argument#*:}" 3>&- || exit
    index=$((index + 1))
done
