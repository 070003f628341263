#!/usr/bin/env bash
# Cross-builds for Windows, after windows-setup.sh.
#
#   windows.sh build [CMAKE_ARG...]   makes dist/windows/
#   windows.sh test [CMAKE_ARG...]    that, then the tests under Wine and clang-tidy
#   windows.sh pytest ARG...          installs the wheel that was built, and runs pytest under Wine
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
. scripts/steps.sh
build=$PWD/build/windows
dist=$PWD/dist/windows
libraries=$HEADRACE_ENV/windows/prefix
windows_python=$HEADRACE_ENV/windows/python
MINGW=x86_64-w64-mingw32
WHEEL_TESTS=(copy node python store stream)
SYSTEM_LIBRARIES=(bcrypt crypt32 shlwapi ws2_32)

make_dist() {
  local python=OFF targets=(headrace_cli headrace_c)
  if [[ -d $windows_python ]]; then python=ON targets+=(headrace_python); fi
  # Without the variable, which names libraries for this machine.
  env -u CMAKE_PREFIX_PATH cmake -S . -B "$build" -G Ninja --log-level=WARNING \
    --toolchain "$PWD/cmake/windows/toolchain.cmake" -DCMAKE_UNITY_BUILD=ON -DHEADRACE_TESTS=ON \
    -DHEADRACE_{HDF5,LIBTIFF,NETWORK}=ON -DHEADRACE_PYTHON=$python \
    -DCMAKE_CROSSCOMPILING_EMULATOR=wine "$@"
  cmake --build "$build" --target "${targets[@]}"

  rm -rf "$dist"
  mkdir -p "$dist"/{include,lib}
  $MINGW-strip -o "$dist/headrace.exe" "$build/headrace.exe"
  $MINGW-strip -o "$dist/headrace_c.dll" "$build/headrace_c.dll"
  # Unlike GNU's dlltool, LLVM's writes the format of MSVC's own import libraries.
  llvm-dlltool -m i386:x86-64 -d "$build/headrace_c.def" -D headrace_c.dll -l "$dist/lib/headrace_c.lib"
  cp -r include/headrace "$dist/include/"
  cp -r "$libraries/licenses" "$dist/"
  cp LICENSE "$dist/licenses/headrace.txt"
  merge_libraries
  if [[ $python == ON ]]; then make_wheel; fi
}

# The usual backend takes the metadata and the Python files from pyproject.toml, and adds what has
# been built.
make_wheel() {
  local parts=$build/wheel included
  rm -rf "$parts"
  mkdir -p "$parts"
  $MINGW-strip -o "$parts/_native.pyd" "$build/python/headrace/_native.pyd"
  cp -r "$libraries/licenses" "$parts/"
  python - >"$parts/licenses/nanobind.txt" <<'EOF'
from importlib.metadata import files
print(next(file for file in files("nanobind") if file.name == "LICENSE").read_text(), end="")
EOF
  included="$parts/_native.pyd=headrace/_native.pyd"
  included+=";$dist/headrace.exe=\${SKBUILD_SCRIPTS_DIR}/headrace.exe"
  included+=";$parts/licenses=\${SKBUILD_METADATA_DIR}/licenses/bundled"
  SKBUILD_WHEEL_FORCE_INCLUDE=$included SKBUILD_WHEEL_CMAKE=false SKBUILD_WHEEL_PLATLIB=true \
    SKBUILD_WHEEL_TAGS=cp312-abi3-win_amd64 \
    python -m pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps \
    --wheel-dir "$dist" .
}

# Into one archive, so that a program needs only -lheadrace. ar's scripts cannot quote a path.
merge_libraries() (
  cd "$dist/lib"
  cp "$build/libheadrace.a" "$libraries"/lib/*.a .
  for name in "${SYSTEM_LIBRARIES[@]}"; do cp "$($MINGW-g++-posix -print-file-name="lib$name.a")" .; done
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
  # Wine 8's own C runtime lacks functions that NumPy calls.
  WINEDLLOVERRIDES+=";ucrtbase=n,b"
  unset DISPLAY WAYLAND_DISPLAY
  mkdir -p "$WINEPREFIX"
  trap 'wineserver --kill || true' EXIT
  # Started here, Wine's services do not hold a test's pipes open.
  wineserver --persistent </dev/null >/dev/null 2>&1 || true
  wine wineboot </dev/null >"$WINEPREFIX/boot.log" 2>&1 || die "Wine does not start. See $WINEPREFIX/boot.log."
  # Wine 8 claims to be Windows 7, for which Python's multiprocessing expects other pipes.
  wine winecfg -v win10 </dev/null
}

# As a user would, from dist/ alone.
build_examples() {
  $MINGW-g++-posix -std=c++20 -static examples/camera.cc -I "$dist/include" -L "$dist/lib" \
    -lheadrace -o "$build/camera.exe"
  $MINGW-gcc-posix -std=c99 examples/camera.c -I "$dist/include" "$dist/lib/headrace_c.lib" \
    -o "$build/camera_c.exe"
}

# Under Wine, Python cannot start with its output in a file, hence the pipes below.

# Into the user's folder of the Wine prefix, which leaves .env/ as it is.
install_wheel() {
  export PYTHONUSERBASE='C:\wheel' PYTHONPYCACHEPREFIX='C:\pycache'
  export WINEPATH="C:\\wheel\\Python312\\Scripts;Z:$windows_python/Library/bin"
  unset PYTHONPATH
  rm -rf "$WINEPREFIX/drive_c/wheel"
  $MINGW-gcc-posix -shared tests/windows/bcryptprimitives.def \
    -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
  install -D tests/windows/usercustomize.py -t "$WINEPREFIX/drive_c/wheel/Python312/site-packages"
  wine "$windows_python/python.exe" -m pip install --quiet --disable-pip-version-check --no-index \
    --user "$dist"/*.whl 2>&1 | cat
}

# The ordinary Python tests, in the Windows Python, with this machine's MinIO and fake-gcs-server.
# A test that hangs fails after five minutes, with the stacks of its threads.
test_wheel() {
  # conda-forge's openssl.exe, which makes the tests' certificates, comes without settings.
  OPENSSL_CONF=nul python tests/store/with_servers.py wine "$windows_python/python.exe" -m pytest \
    --numprocesses "${JOBS:-2}" -p no:cacheprovider --color=no \
    -o faulthandler_timeout=300 -o faulthandler_exit_on_timeout=true "$@" 2>&1 | cat
}

run_tests() {
  cmake --build "$build"
  build_examples
  start_wine
  install_wheel
  ctest --test-dir "$build" --output-on-failure --no-tests=error --timeout 900 --parallel "${JOBS:-2}"
  HEADRACE_WINDOWS_BUILD=$build python -m pytest tests/windows --basetemp "$build/pytest"
  test_wheel "${WHEEL_TESTS[@]/#/tests/}"
  python scripts/lint.py --build "$build" --jobs "${JOBS:-2}" src/{base/os,store/net}/windows tests/windows
}

case ${1:-} in
  build) make_dist "${@:2}" ;;
  test)
    make_dist "${@:2}"
    run_tests
    ;;
  pytest)
    start_wine
    install_wheel
    test_wheel "${@:2}"
    ;;
  *) die "usage: windows.sh build|test [CMAKE_ARG...], or windows.sh pytest ARG..." ;;
esac
