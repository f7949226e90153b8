#!/usr/bin/env bash
# Runs a decomposition outside the checkout, from a wheel in an environment of its own, and from an install by
# git URL. It needs the packages that .ci/run installs.
# usage: check_python.sh WHEEL
set -euo pipefail
wheel=$(realpath "$1")
checkout=$(realpath "$(dirname "$0")/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

decompose='
import os, orthon
assert orthon.__file__.startswith(os.getcwd()), orthon.__file__
for route in "lanes", "lapack":
    assert abs(orthon.eigvalsh([[2, 1], [1, 2]], route=route) - [1, 3]).max() < 1e-14'

python -m venv --without-pip bare
python -m pip --python bare/bin/python install --quiet --no-compile "$wheel"
bare/bin/python -c "$decompose"

# Without a GPU nothing loads cuBLAS. So a copy of the library is made to need it, and must then find the one of
# NVIDIA's wheel, which came with PyTorch.
site=$(echo "$work"/bare/lib/*/site-packages)
ln -s "$(python -c 'import nvidia; print(nvidia.__path__[0])')" "$site/nvidia"
patchelf --add-needed libcublas.so.13 --output "$site/orthon/probe.so" "$site/orthon/liborthon.so"
env -u LD_LIBRARY_PATH ldd "$site/orthon/probe.so" > needed
grep -q "libcublas.so.13 => $site/" needed || { cat needed; exit 1; }

# The wheel has shown that the build requirements suffice, so this build is made short. With ccache, it gets
# the objects of the checkout's.
TMPDIR=$work CCACHE_BASEDIR=$work python -m pip install --quiet --no-deps --no-build-isolation --target from_git "git+file://$checkout" \
    --config-settings cmake.define.ORTHON_CUDA=OFF --config-settings build-dir=build \
    --config-settings cmake.define.CMAKE_COMPILE_WARNING_AS_ERROR=ON
PYTHONPATH=$work/from_git python -c "$decompose"
