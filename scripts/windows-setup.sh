#!/usr/bin/env bash
# Installs what the Windows cross-build needs, and does nothing while its inputs stay the same.
#
#   windows-setup.sh          MinGW-w64, and the libraries, built from Debian's sources into .env/windows/
#   windows-setup.sh --wine   also Wine, which runs the tests
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
. scripts/steps.sh
home=$HEADRACE_ENV/windows

TOOLS=(g++-mingw-w64-x86-64-posix libz-mingw-w64-dev nasm dpkg-dev)
SOURCES=(bzip2 c-blosc cli11 fmtlib googletest highway libdeflate libisal libpng1.6 libzstd lz4
  nlohmann-json3 pugixml snappy xz-utils)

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

fetch_sources() {
  local name key=/usr/share/keyrings/debian-archive-keyring.gpg
  say "fetching the sources of ${SOURCES[*]}"
  rm -rf "$home/apt" "$home/sources"
  mkdir -p "$home"/{apt/lists/partial,apt/download,sources}
  apt-get indextargets --no-release-info --format "deb-src [signed-by=$key] \$(REPO_URI) \$(RELEASE) main" \
    'Created-By: Packages' 'Component: main' |
    grep -E " $(. /etc/os-release && echo "$VERSION_CODENAME")(-security|-updates)? main$" |
    sort -u >"$home/apt/sources.list" || die "apt knows no mirror of this release of Debian."
  own_apt apt-get update -qq
  for name in "${SOURCES[@]}"; do
    (cd "$home/apt/download" && download_source "$name")
    dpkg-source --no-copy --extract "$home"/apt/download/*.dsc "$home/sources/$name" >/dev/null 2>&1 ||
      die "cannot unpack the source of $name."
  done
  rm -rf "$home/apt"
}

build_libraries() {
  local name version
  say "building the libraries for Windows, which takes a few minutes once"
  rm -rf "$home/prefix"
  cmake -S cmake/windows -B "$home/build" -G Ninja --log-level=ERROR -Wno-deprecated \
    --toolchain "$PWD/cmake/windows/toolchain.cmake" --install-prefix "$home/prefix" \
    -DSOURCES="$home/sources"
  cmake --build "$home/build" -- --quiet -k 0
  cmake --install "$home/build" >/dev/null
  for name in "${SOURCES[@]}"; do
    version=$(dpkg-parsechangelog -l "$home/sources/$name/debian/changelog" -S Version)
    install -D -m 644 "$home/sources/$name/debian/copyright" "$home/prefix/licenses/$name-${version#*:}.txt"
  done
  cp /usr/share/doc/libz-mingw-w64-dev/copyright "$home/prefix/licenses/zlib.txt"
  cp /usr/share/doc/mingw-w64-common/copyright "$home/prefix/licenses/mingw-w64.txt"
  rm -rf "$home/build"
}

[[ $# == 0 || $* == --wine ]] || die "usage: windows-setup.sh [--wine]"
have apt-get || die "the cross-build takes its compiler and its libraries from Debian. Run it there."

install_debian_packages "${TOOLS[@]}" ${1:+wine wine64} || exit 1
step windows-sources "${SOURCES[*]}" fetch_sources
step windows-libraries "${SOURCES[*]} $(cat cmake/windows/*)" build_libraries
