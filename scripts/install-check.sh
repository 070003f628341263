#!/usr/bin/env bash
# Installs headrace in each way that the manual gives, and uses it from outside the checkout.
#
#   install-check.sh BUILD [cmake] [conda] [debian]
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
  use conda job
  echo "pip installs from git with the libraries of make setup"
}

check_debian() {
  snapshot
  rm -f "$checkout"/dist/*.whl
  "$checkout/scripts/wheel.sh" "git+file://$folder/repository"
  /usr/bin/python3 -m venv debian
  debian/bin/pip install "$checkout"/build/wheel/plain/*.whl
  use debian job
  echo "pip builds from git with Debian's packages alone"
  debian/bin/pip uninstall --yes headrace
  debian/bin/pip install "$checkout"/dist/*.whl h5py netCDF4 numcodecs
  use debian job bundle neighbours certificates
  echo "the wheel is self-contained"
}

(($#)) || set -- cmake conda debian
for way; do "check_$way"; done
