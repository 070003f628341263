#!/usr/bin/env bash
# Builds the Linux wheels into dist/: one for Python 3.11, and one for the stable ABI of 3.12 and later.
#
# The compiler and the libraries are those of environment.yml, in an environment of their own,
# .env/wheel/, where they are limited to what PLATFORM allows.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
. scripts/steps.sh
home=$HEADRACE_ENV/wheel
prefix=$home/build

PLATFORM=manylinux_2_28_x86_64
PACKAGES=(
  'auditwheel>=6' patchelf wheel
  'sysroot_linux-64=2.28'
  # Later builds need a newer libstdc++ than the platform has: LERC itself, and libcurl through
  # libpsl and ICU, which would also add 35 MB.
  'lerc=4.0.0=h27087fc_0'
  'libcurl=8.21.0=hcf29cc6_1'
)
mapfile -t -O ${#PACKAGES[@]} PACKAGES < <(
  sed -n '/# Build/,/# Tests/ { s/ *#.*//; s/^ *- //p; }' environment.yml
)

# libhwy needs one function that the platform's libgcc_s lacks, so it gets a copy of conda-forge's.
# All else, including the unwinder, still binds to the system's, which loads first. The function's
# symbol version is renamed in both files, or auditwheel would count it as needed from the system.
give_highway_its_libgcc() (
  cd "$prefix/lib"
  # Not in place, since these are hard links into conda's package cache.
  LC_ALL=C sed s/GCC_12.0.0/HWY_12.0.0/ libgcc_s.so.1 >libgcc_hwy.so.1
  LC_ALL=C sed s/GCC_12.0.0/HWY_12.0.0/ libhwy.so >patched
  patchelf --set-soname libgcc_hwy.so.1 libgcc_hwy.so.1
  patchelf --replace-needed libgcc_s.so.1 libgcc_hwy.so.1 patched
  mv patched "$(realpath libhwy.so)"
)

install_environments() {
  rm -rf "$home" build/wheel
  conda_install "$prefix" "${PACKAGES[@]}"
  conda_install "$home/python3.11" 'python=3.11'
  give_highway_its_libgcc
}

conda_client >/dev/null || die "the wheels need conda-forge. Put micromamba, mamba or conda on PATH."
unset CONDA_PREFIX LD_LIBRARY_PATH PKG_CONFIG_PATH PYTHONPATH
export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix CXX=$prefix/bin/c++
# The stamp is inside the folder, so that removing the folder updates the libraries.
HEADRACE_ENV=$home step environments "${PACKAGES[*]} $(declare -f give_highway_its_libgcc)" \
  install_environments

# Our code needs a newer libstdc++ than the platform has, so it has its own, hidden from whatever
# else is in the process. fmt is compiled in, since it throws. libgcc_s stays the system's: a second
# unwinder would abort when Python ends a thread with pthread_exit().
link_flags="-static-libstdc++ -Wl,--as-needed,--version-script='$PWD/cmake/wheel_exports.map'"
settings=(
  cmake.define.CMAKE_CXX_FLAGS=-DFMT_HEADER_ONLY
  cmake.define.CMAKE_{EXE,MODULE}_LINKER_FLAGS="$link_flags"
  build-dir=build/wheel/cmake
  wheel.py-api=cp312 # Python 3.11 ignores it.
)
# With the same build tools and build folder for both versions, only the bindings compile twice.
PYTHONPATH=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
export PYTHONPATH

rm -rf build/wheel/plain
for python in "$home/python3.11/bin/python" "$prefix/bin/python"; do
  "$python" -B -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps \
    "${settings[@]/#/--config-settings=}" --wheel-dir build/wheel/plain .
done
rm -f dist/headrace-*-manylinux*.whl
python scripts/repair_wheel.py $PLATFORM dist build/wheel/plain/*.whl
