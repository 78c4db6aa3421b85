#!/bin/sh
# device.sh SYSTEM ARCHITECTURE [LIBRARY_DIRECTORY [DRIVER CUDA]]
# Fills SYSTEM with a stand-in for NVIDIA's driver, laid out as its installer does under "/".
set -eu
export LC_ALL=C
here=$(cd "$(dirname "$0")" && pwd)
system=$1 architecture=$2 libraries=$1/${3:-usr/lib/$(cc -print-multiarch)}

digits=$(echo "$architecture" | tr -cd 0-9)
major=$((digits / 10)) minor=$((digits % 10))
name="NVIDIA Simulated GPU $architecture"
mebibytes=24576 bus=01:00.0 uuid=GPU-51515151-5151-5151-5151-515151515151
driver=${4:-580.65.06} cuda=${5:-13.0}

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
mkdir -p "$libraries" "$system/usr/bin"

compile() {
    cc -O2 -Wall -Wextra -fPIC -DNAME="\"$name\"" -DMAJOR=$major -DMINOR=$minor -DMEBIBYTES=$mebibytes \
        -DDRIVER="\"$driver\"" -DCUDA=$((${cuda%.*} * 1000 + ${cuda#*.} * 10)) -DUUID="\"$uuid\"" -DBUS="\"$bus\"" "$@"
}

# readelf, unlike nm, reads a file made for another processor.
functions() {
    readelf --wide --syms "$@" | awk '$4 == "FUNC" && $5 == "GLOBAL" && $7 != "UND" && $8 ~ /^(cu|nvml)/ { print $8 }'
}

# library NAME SOURCE STATUS: each function of NVIDIA's stub that SOURCE does not define returns STATUS.
library() {
    compile -c -o "$scratch/answers.o" "$here/device/$2"
    functions "$here/stubs/$1.so" "$scratch/answers.o" | sort -u >"$scratch/names"
    {
        echo "static int refuse(void) { return $3; }"
        sed 's/.*/int &(void) __attribute__((weak, alias("refuse")));/' "$scratch/names"
        echo '__attribute__((visibility("hidden"))) const struct { const char *name; void *address; } entry_points[] = {'
        sed 's/.*/{"&", &},/' "$scratch/names"
        echo '{0, 0}};'
    } >"$scratch/refusals.c"
    # -Bsymbolic: cuGetProcAddress must not hand out a program's own wrapper of the same name.
    compile -shared -s -Wl,-Bsymbolic,-soname,"$1.so.1" -o "$libraries/$1.so.$driver" "$scratch/answers.o" "$scratch/refusals.c"
    ln -sf "$1.so.$driver" "$libraries/$1.so.1"
    ln -sf "$1.so.1" "$libraries/$1.so"
}

library libcuda cuda.c 801    # CUDA_ERROR_NOT_SUPPORTED
library libnvidia-ml nvml.c 3 # NVML_ERROR_NOT_SUPPORTED

sed "s/@NAME@/$name/; s/@CAPABILITY@/$major.$minor/; s/@MEBIBYTES@/$mebibytes/; s/@DRIVER@/$driver/
     s/@CUDA@/$cuda/; s/@UUID@/$uuid/; s/@BUS@/$bus/" "$here/device/nvidia-smi" >"$system/usr/bin/nvidia-smi"
chmod 755 "$system/usr/bin/nvidia-smi"
