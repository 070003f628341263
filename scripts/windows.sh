#!/usr/bin/env bash
# Cross-builds for Windows, after windows-setup.sh.
#
#   windows.sh build [CMAKE_ARG...]   makes dist/windows/
#   windows.sh test [CMAKE_ARG...]    that, then the tests under Wine and clang-tidy
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
. scripts/steps.sh
build=$PWD/build/windows
dist=$PWD/dist/windows
libraries=$HEADRACE_ENV/windows/prefix
MINGW=x86_64-w64-mingw32

make_dist() {
  # Without the variable, which names libraries for this machine.
  env -u CMAKE_PREFIX_PATH cmake -S . -B "$build" -G Ninja --log-level=WARNING \
    --toolchain "$PWD/cmake/windows/toolchain.cmake" -DCMAKE_UNITY_BUILD=ON -DHEADRACE_TESTS=ON \
    -DHEADRACE_HDF5=OFF -DHEADRACE_LIBTIFF=OFF -DHEADRACE_NETWORK=OFF \
    -DCMAKE_CROSSCOMPILING_EMULATOR=wine "$@"
  cmake --build "$build" --target headrace_cli

  rm -rf "$dist"
  mkdir -p "$dist"/{include,lib}
  $MINGW-strip -o "$dist/headrace.exe" "$build/headrace.exe"
  cp -r include/headrace "$dist/include/"
  cp -r "$libraries/licenses" "$dist/"
  cp LICENSE "$dist/licenses/headrace.txt"
  merge_libraries
}

# Into one archive, so that a program needs only -lheadrace. ar's scripts cannot quote a path.
merge_libraries() (
  cd "$dist/lib"
  cp "$build/libheadrace.a" "$libraries"/lib/*.a "$($MINGW-g++-posix -print-file-name=libcrypt32.a)" .
  rm libgtest* libgmock*
  parts=(*.a)
  printf '%s\n' "create merged" "${parts[@]/#/addlib }" save end | $MINGW-ar -M
  rm "${parts[@]}"
  mv merged libheadrace.a
)

# A prefix of our own, without the add-ons that Wine would offer to download.
start_wine() {
  export WINEPREFIX=$PWD/build/wine WINEDEBUG=-all WINEARCH=win64 LC_ALL=C.UTF-8
  export WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe,winedbg.exe="
  unset DISPLAY WAYLAND_DISPLAY
  mkdir -p "$WINEPREFIX"
  trap 'wineserver --kill || true' EXIT
  # Started here, Wine's services do not hold a test's pipes open.
  wineserver --persistent </dev/null >/dev/null 2>&1 || true
  wine wineboot </dev/null >"$WINEPREFIX/boot.log" 2>&1 || die "Wine does not start. See $WINEPREFIX/boot.log."
}

run_tests() {
  cmake --build "$build"
  # The example, built as a user would, from dist/ alone.
  $MINGW-g++-posix -std=c++20 -static examples/camera.cc -I "$dist/include" -L "$dist/lib" \
    -lheadrace -lbcrypt -o "$build/camera.exe"
  start_wine
  ctest --test-dir "$build" --output-on-failure --no-tests=error --timeout 900 --parallel "${JOBS:-2}"
  HEADRACE_WINDOWS_BUILD=$build python -m pytest tests/windows --basetemp "$build/pytest"
  python scripts/lint.py --build "$build" --jobs "${JOBS:-2}" src/base/os/windows tests/windows
}

[[ ${1:-} == build || ${1:-} == test ]] || die "usage: windows.sh build|test [CMAKE_ARG...]"
make_dist "${@:2}"
if [[ $1 == test ]]; then run_tests; fi
