#!/bin/sh
# Turns conda-forge's CPython in /opt/python into a plain one, as pyenv would install it.
set -eu
cd /opt/python

# conda's sysconfig gives every extension conda's linker, and the prefix's own headers and libraries.
for file in lib/python3.*/_sysconfigdata_*.py lib/python3.*/_sysconfig_vars_*.json \
    lib/python3.*/config-3*/Makefile bin/python3.*-config; do
    [ -f "$file" ] || continue
    # Long values are split over lines, in the middle of a flag too.
    case $file in *.py) sed -i -z "s/'\n *'//g" "$file" ;; esac
    sed -i -E -e 's# ?-B /opt/python/(share/python_)?compiler_compat##g' -e "s# ?-fdebug-prefix-map=[^ '\"]*##g" \
        -e "s#(-isystem |-I)/opt/python/include([ '\"]|\$)#\\2#g" \
        -e "s#(-L|-Wl,-rpath,|-Wl,-rpath-link,)/opt/python/lib([ '\"]|\$)#\\2#g" "$file"
done
rm -rf conda-meta compiler_compat share/python_compiler_compat ./*-conda-linux-gnu bin/*-conda*-linux-gnu-*
find include -mindepth 1 -maxdepth 1 ! -name 'python*' -exec rm -r {} +

# Scripts tell conda by these words in sys.version. The shorter format takes the place of the longer.
for file in bin/python3.*[0-9t] lib/libpython3.*.so.*; do
    [ ! -f "$file" ] || [ -L "$file" ] ||
        LC_ALL=C sed -i -E 's/ \| packaged by conda-forge \|( \(%\.80s\) %\.80s)/\1\x00| packaged by conda-forge |/' "$file"
done

# The volume is read-only, so no cell could keep its own bytecode.
find lib -name '_sysconfigdata_*.pyc' -delete
bin/python -m compileall -q -x 'test|idlelib|lib2to3|tkinter|turtle' lib/python3.*/ >/dev/null || true
