#!/bin/sh
# usage: cell.sh TAG:VALUE...
# The first process of a cell. Standard output is the log; standard error carries records for `observe`.
#
#   mount:FOLDER    a volume, which must not be empty       run:COMMAND      traced
#   system:FOLDER   files that an install puts outside its root   check:COMMAND    untraced
#   source:FOLDER   copied to /src                          survey:FOLDER    listed after a failure
#   workdir:FOLDER  where the commands run                  online:FOLDER    the host's network settings
#   cpus:I/N        this cell's share of the CPUs           hold:            stay up afterwards, for `shell`
#   unset:NAME      a variable of the image's to take away
exec 3>&2 2>&1
cell=${0%/*}

# A hint may set any PATH, and must not break our own commands.
ours() { (PATH=/usr/sbin:/usr/bin:/sbin:/bin && "$@"); }

cpus=0/1 hold='' installed=''
for argument; do
    value=${argument#*:}
    case $argument in
    mount:*)
        # The engine makes an empty volume in place of one that was pruned.
        for file in "$value"/* "$value"/.[!.]*; do [ -e "$file" ] || [ -L "$file" ] && continue 2; done
        echo lost >&3 && exit 1
        ;;
    system:*) ours cp -RP --remove-destination "$value/." / && installed=yes || exit ;;
    source:*) ours cp -a "$value/." /src/ || exit ;;
    workdir:*) cd "$value" || exit ;;
    online:*) here=$value && . "$here/online.sh" ;;
    cpus:*) cpus=$value ;;
    unset:*) unset "$value" ;;
    hold:*) hold=yes ;;
    esac
done
[ -z "$installed" ] || ours ldconfig -X || exit

"$cell/trace" "$cell/watch" "$cpus" /bin/sh "$cell/commands.sh" run "$@" &&
    /bin/sh "$cell/commands.sh" check "$@"
status=$?

if [ $status -ne 0 ]; then
    for argument; do
        case $argument in survey:*) ours /bin/sh "$cell/survey.sh" "${argument#*:}" >&3 2>/dev/null ;; esac
    done
fi
printf 'end\t%s\n' $status >&3
[ -z "$hold" ] || ours sleep 2147483647
exit $status
