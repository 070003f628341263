#!/usr/bin/env bash
# Installs headrace in each way that the manual gives, and uses it from outside the checkout.
#
#   install-check.sh BUILD [cmake] [conda] [debian] [wheels]
#
# BUILD is a finished build folder. pip gets the working tree's files through a git repository.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
shift
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

snapshot() {
  [[ -d repository ]] && return
  git init --quiet repository
  git -C repository --work-tree "$checkout" add --all
  git -C repository -c user.name=check -c user.email=check@localhost commit --quiet --message check
}

# use VENV CHECK...: only a build sees the compiler and the libraries, so not this.
use() {
  env -i PATH="$folder/$1/bin:/usr/bin:/bin" HOME="$folder" \
    python "$checkout/tests/install/installed.py" "${@:2}"
}

# run_manual_example LANGUAGE FILE: builds and runs the first example of docs/LANGUAGE.md.
run_manual_example() (
  cp -r "$checkout/tests/install/project" "$1"
  cd "$1"
  sed -n '/^```'"$1"'$/,/^```$/ { /^```$/q; /^```/!p; }' "$checkout/docs/$1.md" >"$2"
  CMAKE_PREFIX_PATH=$folder/moved cmake -S . -B build -G Ninja >/dev/null
  cmake --build build >/dev/null
  build/example
  "$folder/moved/bin/headrace" verify --quiet a.zarr b.zarr
)

check_cmake() (
  . "$checkout/scripts/env.sh"
  cmake --install "$build" --prefix installed >/dev/null
  mv installed moved
  run_manual_example cpp main.cc
  run_manual_example c main.c
  echo "cmake --install gives a package that projects in C++ and in C link"
)

check_conda() {
  snapshot
  (
    . "$checkout/scripts/env.sh"
    python -m venv conda
    conda/bin/pip install "git+file://$folder/repository"
  )
  use conda job certificates
  echo "pip installs from git with the libraries of make setup"
}

check_debian() (
  . "$checkout/scripts/steps.sh"
  mapfile -t packages < <(sed '/^# Tests/,$d' "$checkout/scripts/debian-packages.txt" | grep '^[a-z]')
  install_debian_packages "${packages[@]}"
  snapshot
  unset CC CXX CFLAGS CXXFLAGS LDFLAGS CMAKE_PREFIX_PATH CONDA_PREFIX PKG_CONFIG_PATH
  export PATH=/usr/bin:/bin
  python3 -m venv debian
  debian/bin/pip install "git+file://$folder/repository"
  use debian job certificates
  echo "pip installs from git with Debian's packages alone"
)

# install_wheel VENV PYTHON WHEEL PACKAGE...: into a new venv of that conda package of Python.
install_wheel() {
  conda_install "$folder/$1-base" "$2"
  "$1-base/bin/python" -m venv "$1"
  "$1/bin/pip" install "${@:3}"
}

# use_on_old_system VENV: with the loader and the libraries of the oldest system that the tag allows.
use_on_old_system() {
  conda_install "$folder/old" sysroot_linux-64=2.28 libstdcxx-ng=8 libgcc-ng=8 zlib=1.2.11
  local glibc=$folder/old/x86_64-conda-linux-gnu/sysroot/lib64 gcc=$folder/old/lib
  # Without the preload, conda's Python would find its own, newer ones.
  local old=(env -i PATH="$folder/$1/bin" HOME="$folder" LD_BIND_NOW=1
    LD_PRELOAD="$gcc/libstdc++.so.6 $gcc/libgcc_s.so.1"
    "$glibc/ld-linux-x86-64.so.2" --inhibit-cache --library-path "$glibc:$gcc")
  "${old[@]}" "$folder/$1/bin/python" "$checkout/tests/install/installed.py" old_glibc job
  "${old[@]}" "$folder/$1"/lib/python3.*/site-packages/headrace.scripts/headrace --version >/dev/null
}

check_wheels() (
  . "$checkout/scripts/env.sh"
  . "$checkout/scripts/steps.sh"
  "$checkout/scripts/wheel.sh"
  cp311=("$checkout"/dist/headrace-*-cp311-cp311-manylinux_2_28_x86_64.whl)
  abi3=("$checkout"/dist/headrace-*-cp312-abi3-manylinux_2_28_x86_64.whl)

  install_wheel 3.11 python=3.11 "${cp311[@]}" h5py netCDF4 numcodecs
  use 3.11 job bundle neighbours certificates
  install_wheel 3.12 python=3.12 "${abi3[@]}" h5py netCDF4 numcodecs abi3audit
  use 3.12 job bundle neighbours certificates
  install_wheel newest 'python>3.12' "${abi3[@]}"
  use newest job
  3.12-base/bin/python -m pip install --no-deps --ignore-installed --no-warn-script-location \
    --root-user-action ignore --prefix prefix "${abi3[@]}"
  PYTHONPATH=$(echo prefix/lib/*/site-packages) prefix/bin/headrace --version >/dev/null
  echo "the wheels are self-contained, and work on Python 3.11, Python 3.12 and $(newest/bin/python -V)"

  for wheel in "${cp311[@]}" "${abi3[@]}"; do
    report=$("$HEADRACE_ENV/wheel/build/bin/auditwheel" show "$wheel" | tr '\n' ' ')
    [[ $report =~ platform\ tag:\ +\"manylinux_2_([0-9]+) ]] && ((BASH_REMATCH[1] <= 28)) ||
      die "$report"
  done
  3.12/bin/abi3audit --strict --assume-minimum-abi3 3.12 3.12/lib/*/site-packages/headrace/_native.abi3.so
  use_on_old_system 3.12
  echo "their tags are true: they need only glibc 2.28, and one only the stable ABI"
)

(($#)) || set -- cmake conda debian wheels
for way; do "check_$way"; done
