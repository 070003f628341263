#!/usr/bin/env bash
# Installs what is missing into .env/, and does nothing while its lists stay the same.
#
#   setup.sh             the compiler, the libraries, Python, the test tools and the peers
#   setup.sh --servers   also the object-store servers that the tests run on loopback, and the OME
#                        tool with which they compare `headrace resave`
#   setup.sh --peers     also the peers that only the benchmarks run, and their HTTPS server
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
. scripts/steps.sh
prefix=$HEADRACE_ENV

FAKE_GCS_SERVER=github.com/fsouza/fake-gcs-server@v1.56.1
MINIO=github.com/minio/minio@latest
# It needs an alpha of zarr-python 3, and so an environment of its own. Neither follows its libraries.
OME_TOOL=(ome2024-ngff-challenge==1.0.3 'numcodecs<0.18' 'numpy<2.6' 'tensorstore<=0.1.87')
ZARRS_TOOLS=zarrs_tools@0.8.1

install_conda_packages() {
  local packages=() package
  while read -r package; do packages+=("$package"); done < <(
    sed -n '/^dependencies:/,$ { s/ *#.*//; s/^ *- //p; }' environment.yml
  )
  conda_install "$prefix" "${packages[@]}"
}

install_debian_list() {
  have apt-get ||
    die "found neither a conda client nor apt-get. Install micromamba, then run this again."
  local packages=() package
  while read -r package; do packages+=("$package"); done < <(grep '^[a-z]' scripts/debian-packages.txt)
  install_debian_packages "${packages[@]}" ||
    die "or put micromamba, mamba or conda on PATH: they need no root."
}

pip_install() {
  say "installing $* with pip"
  PIP_ROOT_USER_ACTION=ignore "$prefix/bin/python" -m pip install --quiet \
    --disable-pip-version-check --requirement "$@"
}

go_install() {
  say "building $2, which takes a few minutes once"
  GOBIN=$prefix/bin CGO_ENABLED=0 "$1" install "$2"
}

# install_server PROGRAM MODULE: builds with the machine's Go, else with conda-forge's.
install_server() {
  have "$1" && return
  have go && go_install go "$2" && return
  if conda_client >/dev/null; then
    conda_install "$prefix/go" go-nocgo && go_install "$prefix/go/bin/go" "$2" && return
  fi
  [[ ${CI:-} != true ]] || die "cannot build $1. It needs a recent Go, or a conda client."
  say "cannot build $1, so its tests will skip. With a recent Go: go install $2"
}

install_servers() {
  install_server minio $MINIO
  install_server fake-gcs-server $FAKE_GCS_SERVER
}

install_ome_tool() {
  local folder=$prefix/ome-tool
  say "installing ${OME_TOOL[0]} into $folder with pip"
  "$prefix/bin/python" -m venv --clear "$folder" &&
    "$folder/bin/pip" install --quiet --disable-pip-version-check --no-compile "${OME_TOOL[@]}" &&
    return
  rm -rf "$folder"
  [[ ${CI:-} != true ]] || die "cannot install ${OME_TOOL[0]}."
  say "cannot install ${OME_TOOL[0]}, so the tests that compare with it will skip."
}

install_nginx() {
  if conda_client >/dev/null; then
    # In a folder of its own, so that it cannot change the libraries that headrace is built with.
    conda_install "$prefix/nginx" nginx
  else
    # Unpacked, because installing it would start a public web server.
    say "unpacking Debian's nginx into $prefix/nginx"
    mkdir -p "$prefix/nginx"
    (cd "$prefix/nginx" && apt-get download -qq nginx && dpkg -x nginx_*.deb . && rm nginx_*.deb)
  fi
}

install_zarrs_tools() {
  have cargo || { say "found no cargo, so the benchmarks will leave out zarrs_reencode."; return; }
  say "building $ZARRS_TOOLS, which takes a few minutes once"
  # As its makers advise for speed.
  RUSTFLAGS='-C target-cpu=native' cargo install --quiet --locked --root "$prefix" \
    --bin zarrs_reencode $ZARRS_TOOLS
}

[[ $# == 0 || $* == --servers || $* == --peers ]] || die "usage: setup.sh [--servers | --peers]"

# A folder keeps the kind that it was made as.
if [[ -d $prefix/conda-meta ]] || { [[ ! -f $prefix/pyvenv.cfg ]] && conda_client >/dev/null; }; then
  step conda "$(<environment.yml)" install_conda_packages
  training=scripts/training-requirements.txt
  step training "$(<$training)" pip_install $training
else
  install_debian_list
  [[ -x $prefix/bin/pip ]] || /usr/bin/python3 -m venv "$prefix"
  step debian "$(<scripts/debian-requirements.txt)" pip_install scripts/debian-requirements.txt
fi
step pip "$(<requirements-dev.txt)" pip_install requirements-dev.txt
if [[ $* == --peers ]]; then
  step peers "$(<bench/requirements.txt)" pip_install bench/requirements.txt
  step nginx nginx install_nginx
  step zarrs-tools "$ZARRS_TOOLS $(cargo --version 2>/dev/null || true)" install_zarrs_tools
elif [[ $* == --servers ]]; then
  step servers "$FAKE_GCS_SERVER ${CI:-} $(go version 2>/dev/null || true)" install_servers
  step ome-tool "${OME_TOOL[*]} ${CI:-} $("$prefix/bin/python" --version)" install_ome_tool
fi
