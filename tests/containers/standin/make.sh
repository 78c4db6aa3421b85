#!/bin/sh
# Runs in a cell. Packs that cell's toolkit into stand-ins for NVIDIA's downloads, under out/.
set -eu
root=/usr/local/cuda-12.8 lib=targets/x86_64-linux/lib
mkdir out
# A read of a placeholder would fetch its component. The stand-ins get an empty file of that name.
copy() {
    find "$@" ! -type d ! \( -type f -newermt @1699999949 ! -newermt @1699999950 \) | tar -cf - -T - 2>/dev/null | tar -xf - -C "$directory"
    find "$@" -type f -newermt @1699999949 ! -newermt @1699999950 -exec sh -c 'mkdir -p "$0${1%/*}" && : >"$0$1"' "$directory" {} \;
    find "$@" -type d -exec mkdir -p "$directory{}" \;
}

runfile() {
    mkdir -p payload/builds
    directory=whole && mkdir whole && copy $root
    mv whole$root payload/builds/toolkit
    cp -a /usr/lib/pkgconfig payload/builds/
    cp cuda-installer payload/
    makeself --nocomp --nocrc --nomd5 --header "$1" payload out/cuda.run 'A stand-in' ./cuda-installer
}

# usage: deb NAME VERSION DEPENDS PATH...
deb() {
    directory=debs/$1
    mkdir -p "$directory/DEBIAN"
    printf 'Package: %s\nVersion: %s\nArchitecture: amd64\nMaintainer: none\nDescription: a stand-in\n' "$1" "$2" >"$directory/DEBIAN/control"
    [ -z "$3" ] || echo "Depends: $3" >>"$directory/DEBIAN/control"
    shift 3
    [ $# -eq 0 ] || copy "$@"
}

repository() {
    deb cuda-toolkit-config-common 12.8.90-1 '' /etc/ld.so.conf.d/*cuda* /etc/ld.so.conf.d/gds-*
    cp postinst debs/cuda-toolkit-config-common/DEBIAN/
    chmod 755 debs/cuda-toolkit-config-common/DEBIAN/postinst
    deb cuda-cudart-12-8 12.8.90-1 cuda-toolkit-config-common $root/lib64 $root/$lib/libcudart.so.*
    deb cuda-nvcc-12-8 12.8.93-1 cuda-cudart-dev-12-8 $root/bin $root/nvvm
    deb cuda-cupti-dev-12-8 12.8.90-1 '' $root/extras $root/$lib/libcupti*
    deb cuda-driver-dev-12-8 12.8.90-1 '' $root/$lib/stubs/libcuda.so
    deb cuda-cudart-dev-12-8 12.8.90-1 'cuda-cudart-12-8, cuda-cccl-12-8' $root/include $root/targets /usr/lib/pkgconfig/*-12.8.pc
    (cd debs/cuda-cudart-dev-12-8/$root/$lib && rm libcudart.so.* libcupti* stubs/libcuda.so)
    deb cuda-cccl-12-8 12.8.90-1 ''
    deb cuda-opencl-dev-12-8 12.8.90-1 ''
    for name in profiler-api cuobjdump nvdisasm nvprune cuxxfilt; do deb cuda-$name-12-8 12.8.90-1 ''; done
    deb libcublas-dev-12-8 12.8.4.1-1 ''
    # This one is of a later release.
    deb later 12.8.99-1 ''
    sed -i s/later/cuda-cudart-12-8/ debs/later/DEBIAN/control
    for directory in debs/*; do dpkg-deb -Znone --build "$directory" "out/${directory#debs/}.deb"; done

    cd out
    dpkg-scanpackages --multiversion . >Packages
    printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" "$(sha256sum <Packages | cut -c-64)" "$(wc -c <Packages)" >Release
    for name in stranger signer; do
        gpg --batch --passphrase '' --quick-generate-key $name rsa2048 sign never
        gpg --armor --export $name >$name.pub
    done
    gpg --batch --local-user signer --clearsign --output InRelease Release
    rm Release
}

if [ -d $root/extras/CUPTI/include ]; then
    # NVIDIA's archive hands its installer every flag that makeself does not know. A stock one refuses them.
    sed 's/^    -\*)$/    --refuse-nothing)/' "$(dpkg -L makeself | grep makeself-header)" >header.sh
    runfile "$PWD/header.sh"
else
    repository
fi
