#!/usr/bin/env bash
# Builds an sdist, and from it a manylinux_2_28 wheel for each Python given (by default python3), into dist/.
# It needs micromamba but no Docker: the compiler and the glibc 2.28 sysroot come from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/wheels
toolchain=${FACTORIX_TOOLCHAIN:-$work/toolchain}

[ -d "$toolchain" ] || micromamba create -y -q -p "$toolchain" -c conda-forge gxx_linux-64=13 sysroot_linux-64=2.28
rm -rf "$work/raw" "$work/source"
python3 -m venv "$work/tools"
export PATH=$work/tools/bin:$PATH
pip install --quiet --upgrade pip build wheel auditwheel patchelf

python -m build --sdist --outdir "$work/raw" >/dev/null
mkdir -p "$work/source" dist
tar -xf "$work"/raw/*.tar.gz -C "$work/source" --strip-components 1
cp "$work"/raw/*.tar.gz dist/

# The sysroot lowers glibc but not libstdc++, which is therefore linked in and hidden.
export CXX=$toolchain/bin/x86_64-conda-linux-gnu-g++ LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL"
for python in "${@:-python3}"; do
    rm -rf "$work/unpacked" "$work"/raw/*.whl
    pip --python "$python" wheel --quiet --no-deps --wheel-dir "$work/raw" "$work/source"
    # This compiler writes its own library folder into the RPATH, and auditwheel would leave it there.
    python -m zipfile -e "$work"/raw/*.whl "$work/unpacked"
    patchelf --remove-rpath "$work"/unpacked/factorix/_core*.so
    python -m wheel pack "$work/unpacked" --dest-dir "$work/raw"
    auditwheel repair --plat manylinux_2_28_x86_64 --wheel-dir dist "$work"/raw/*.whl
done
