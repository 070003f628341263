#!/usr/bin/env bash
# Installs what the Windows cross-build needs, and does nothing while its inputs stay the same.
#
#   windows-setup.sh          MinGW-w64, and in .env/windows/ the libraries, built from Debian's
#                             sources, and conda-forge's Python for Windows
#   windows-setup.sh --wine   also Wine, and the packages that the tests import in that Python
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
. scripts/steps.sh
home=$HEADRACE_ENV/windows

TOOLS=(g++-mingw-w64-x86-64-posix libz-mingw-w64-dev llvm nasm dpkg-dev)
SOURCES=(bzip2 c-blosc cli11 fmtlib googletest highway libdeflate libisal libpng1.6 libzstd lz4
  nlohmann-json3 pugixml snappy xz-utils)
# These come from Debian 13. Debian 12's libcurl cannot match a certificate to an IP address on
# Windows, and its HDF5 runs programs for the target while it builds.
NEWER_RELEASE=trixie
NEWER_SOURCES=(curl hdf5 lerc libaec libjpeg-turbo libwebp openjpeg2 tiff)
# The oldest version whose stable ABI nanobind supports. cmake/windows/FindPython.cmake has it too.
PYTHON=3.12

# With lists of its own, so that it needs neither root nor deb-src lines in the system's.
own_apt() {
  "$1" -o Dir::Etc::SourceList="$home/apt/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$home/apt/lists" -o Dir::Cache="$home/apt" \
    -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# The newest version that the mirror has.
download_source() {
  local version
  for version in $(own_apt apt-cache showsrc --only-source "$1" | sed -n 's/^Version: //p' | sort -urV); do
    rm -f ./*
    own_apt apt-get source -qq --only-source --download-only "$1=$version" >/dev/null 2>&1 && return
    say "the mirror lacks the source of $1 $version"
  done
  die "cannot download the source of $1. Run apt-get update as root, then this again."
}

# fetch_release CODENAME SOURCE...: from the mirrors that apt has for this machine's release.
fetch_release() {
  local name own key=/usr/share/keyrings/debian-archive-keyring.gpg
  own=$(own_release)
  say "fetching the sources of ${*:2}"
  rm -rf "$home/apt"
  mkdir -p "$home"/{apt/lists/partial,apt/download,sources}
  apt-get indextargets --no-release-info --format "deb-src [signed-by=$key] \$(REPO_URI) \$(RELEASE) main" \
    'Created-By: Packages' 'Component: main' |
    grep -E " $own(-security|-updates)? main$" | sed -E "s/ $own(\S* main)$/ $1\1/" |
    sort -u >"$home/apt/sources.list" || die "apt knows no mirror of this release of Debian."
  own_apt apt-get update -qq
  for name in "${@:2}"; do
    (cd "$home/apt/download" && download_source "$name")
    dpkg-source --no-copy --extract "$home"/apt/download/*.dsc "$home/sources/$name" >/dev/null 2>&1 ||
      die "cannot unpack the source of $name."
  done
  rm -rf "$home/apt"
}

own_release() (. /etc/os-release && echo "$VERSION_CODENAME")

fetch_sources() {
  rm -rf "$home/sources"
  fetch_release "$(own_release)" "${SOURCES[@]}"
  fetch_release $NEWER_RELEASE "${NEWER_SOURCES[@]}"
}

build_libraries() {
  local name version
  say "building the libraries for Windows, which takes a few minutes once"
  rm -rf "$home/prefix"
  cmake -S cmake/windows -B "$home/build" -G Ninja --log-level=ERROR -Wno-deprecated \
    --toolchain "$PWD/cmake/windows/toolchain.cmake" --install-prefix "$home/prefix" \
    -DSOURCES="$home/sources" -DCMAKE_{C,CXX}_COMPILER_LAUNCHER="$(command -v ccache)"
  cmake --build "$home/build" -- --quiet -k 0
  cmake --install "$home/build" >/dev/null
  for name in "${SOURCES[@]}" "${NEWER_SOURCES[@]}"; do
    version=$(dpkg-parsechangelog -l "$home/sources/$name/debian/changelog" -S Version)
    install -D -m 644 "$home/sources/$name/debian/copyright" "$home/prefix/licenses/$name-${version#*:}.txt"
  done
  cp /usr/share/doc/libz-mingw-w64-dev/copyright "$home/prefix/licenses/zlib.txt"
  cp /usr/share/doc/mingw-w64-common/copyright "$home/prefix/licenses/mingw-w64.txt"
  rm -rf "$home/build"
}

install_python() {
  rm -rf "$home/python"
  CONDA_SUBDIR=win-64 CONDA_OVERRIDE_WIN=10 conda_install "$home/python" "python=$PYTHON"
}

# With this machine's pip, which needs no network from Wine.
install_test_packages() {
  local folder=$home/python/Lib/site-packages
  say "installing tests/windows/requirements.txt into $folder with pip"
  rm -rf "$folder"
  PIP_ROOT_USER_ACTION=ignore python -m pip install --quiet --disable-pip-version-check --no-compile \
    --no-warn-conflicts --target "$folder" --platform win_amd64 --python-version $PYTHON \
    --only-binary :all: --requirement tests/windows/requirements.txt
}

[[ $# == 0 || $* == --wine ]] || die "usage: windows-setup.sh [--wine]"
have apt-get || die "the cross-build takes its compiler and its libraries from Debian. Run it there."

install_debian_packages "${TOOLS[@]}" ${1:+wine wine64} || exit 1
sources="${SOURCES[*]} $NEWER_RELEASE ${NEWER_SOURCES[*]}"
step windows-sources "$sources" fetch_sources
if [[ -d $home/python ]] || conda_client >/dev/null; then
  step windows-python $PYTHON install_python
  [[ $# == 0 ]] || step windows-packages "$PYTHON $(<tests/windows/requirements.txt)" install_test_packages
else
  say "the wheel needs a Python for Windows. Put micromamba, mamba or conda on PATH to have it built."
  [[ $# == 0 ]] || exit 1
fi
step windows-libraries "$sources $(cat cmake/windows/*)" build_libraries
