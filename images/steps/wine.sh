#!/bin/sh
# Makes the Wine prefix, and puts Windows Python, cl.exe and link.exe on its drive C.
set -eu
here=$(dirname "$0")
tools=/opt/msvc drive=/opt/wine/drive_c mingw=x86_64-w64-mingw32

# In place of the Windows SDK: MinGW's libraries, under the names and capitals that MSVC's objects ask for.
mkdir -p $tools/sdk
cp "$here/wine/msvc.py" "$here/wine/windows.sh" $tools/
cd $tools/sdk
# shellcheck disable=SC2231 # $mingw is one plain word
for archive in /usr/$mingw/lib/lib*.a /usr/lib/gcc/$mingw/*-win32/lib*.a; do
    name=${archive##*/lib}
    ln -sf "$archive" "${name%.a}.lib"
done
for name in Advapi32 Kernel32 Ole32 Shell32 User32; do ln -s "$(echo $name | tr '[:upper:]' '[:lower:]').lib" $name.lib; done
for name in LIBCMT MSVCRT OLDNAMES; do echo '!<arch>' >$name.lib; done
for name in crt2 dllcrt2; do ln -s /usr/$mingw/lib/$name.o $name.obj; done
$mingw-gcc -O1 -c "$here/wine/shim.c" -o shim.obj

export WINEPREFIX=/opt/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,wbemprox,winedbg.exe,winemenubuilder.exe='
wine wineboot --init
wine winecfg -v win10
echo disable >$WINEPREFIX/.update-timestamp # or Wine sets the prefix up again in every cell
mkdir $drive/msvc
for tool in cl link; do $mingw-gcc -O1 -municode -DTOOL="\"$tool\"" "$here/wine/launcher.c" -o $drive/msvc/$tool.exe; done
cp -a "$here/Python" $drive/Python

# From here on, the cell's Python and compilers are Windows ones.
cd /opt/venv/bin
rm -f python* pip* wheel
for name in python python3 pip pip3 nvcc cl link; do ln -s $tools/windows.sh $name; done
for name in cc gcc; do ln -s /usr/bin/$mingw-gcc $name; done
for name in c++ g++; do ln -s /usr/bin/$mingw-g++ $name; done
# Each cell would otherwise compile the same modules again.
python -m compileall -q 'C:\Python\Lib' -x 'idlelib|lib2to3|test|tkinter|turtle' || true
python -c 'import setuptools'
wineserver -k
wineserver -w
