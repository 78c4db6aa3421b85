#!/bin/sh
# usage: cell.sh TAG:VALUE...
# The first process of a cell. Standard output is the log; standard error carries records for `observe`.
#
#   system:DIRECTORY        copied over "/": what an install puts outside its root
#   check-system:DIRECTORY  the same, but only once `run` has passed
#   source:DIRECTORY        copied to /src
#   edits:DIRECTORY         what has changed in the source since that was sent
#   workdir:DIRECTORY       where the commands run
#   online:DIRECTORY        the host's network settings
#   cpus:I/N                this cell's share of the CPUs
#   unset:NAME              a variable to take away
#   run:COMMAND             its compilers and linkers are observed
#   check:COMMAND           the libraries that it loads are observed
#   torch:                  say at the end which PyTorch is installed
#   survey:DIRECTORY        listed after a failure
#   hold:                   stay up afterwards, for `shell`
#   debugger:               `run` uses ptrace itself
#   compile-cache:BYTES:DIRECTORY  reuse code generation
exec 3>&2 2>&1
cell=${0%/*}

# A hint may set any PATH, and must not break our own commands.
ours() { (PATH=/usr/sbin:/usr/bin:/sbin:/bin && "$@"); }

cpus=0/1 compile_cache='' debugger='' hold='' torch='' installed='' for_check=''
for argument; do
    value=${argument#*:}
    case $argument in
    system:*) ours cp -RP --remove-destination "$value/." / && installed=yes || exit ;;
    check-system:*) for_check=$value ;;
    source:*) ours cp -a "$value/." /src/ || exit ;;
    edits:*) ours /bin/sh "$value/apply.sh" || exit ;;
    workdir:*) cd "$value" && printf 'workdir\t%s\n' "$value" >&3 || exit ;;
    debugger:*) debugger=$argument ;;
    online:*) here=$value && . "$here/online.sh" ;;
    cpus:*) cpus=$value ;;
    compile-cache:*) compile_cache=$argument ;;
    unset:*) unset "$value" ;;
    hold:*) hold=yes ;;
    torch:*) torch=yes ;;
    esac
done
[ -z "$installed" ] || ours ldconfig -X || exit

# shellcheck disable=SC2086 # an empty $debugger must be no argument
"$cell/trace" ${compile_cache:+"$compile_cache"} $debugger "$cell/watch" "$cpus" \
    /bin/sh "$cell/commands.sh" run "$@" &&
    { [ -z "$for_check" ] || { ours cp -RP "$for_check/." / && ours ldconfig -X; }; } &&
    "$cell/loads" "$cell/watch" /bin/sh "$cell/commands.sh" check "$@"
status=$?

[ -z "$torch" ] || python -I -c 'from importlib.metadata import version; print("torch", version("torch"), sep="\t")' >&3 2>/dev/null
if [ $status -ne 0 ]; then
    [ "$(ours stat -f -c %a /dev/shm)" != 0 ] || echo shm-full >&3
    for argument; do
        case $argument in survey:*) ours /bin/sh "$cell/survey.sh" "${argument#*:}" >&3 2>/dev/null ;; esac
    done
fi
printf 'end\t%s\n' $status >&3
[ -z "$hold" ] || ours sleep 2147483647
exit $status
