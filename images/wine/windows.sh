#!/bin/sh
# Runs the Windows program that it is named after.
export WINEPREFIX=/opt/wine WINEDEBUG=-all DISTUTILS_USE_SDK=1
export WINEPATH="${WINEPATH:+$WINEPATH;}C:\\Python;C:\\Python\\Scripts;C:\\Python\\Library\\bin;C:\\msvc"
# Python's `platform` module aborts in Wine's WMI unless wbemprox is off.
export WINEDLLOVERRIDES='mscoree,mshtml,wbemprox,winedbg.exe,winemenubuilder.exe='
case ${0##*/} in
python*) exec wine 'C:\Python\python.exe' "$@" ;;
pip*) exec wine 'C:\Python\python.exe' -m pip "$@" ;;
nvcc) echo "$@" | grep -qE '(^| )(--version|-V|--help|-h)( |$)' || { echo 'nvcc needs MSVC' >&2 && exit 1; } ;;
esac
exec wine "${0##*/}.exe" "$@"
