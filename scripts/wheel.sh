#!/usr/bin/env bash
# Builds a wheel that holds every library it needs: wheel.sh [SOURCE]
#
# SOURCE is what pip builds, by default this checkout. The wheel goes to dist/, and stays in
# build/wheel/plain/ as it was before its repair. The libraries are the system's, since conda-forge's
# need a newer libstdc++ than most systems have, and a wheel cannot bring its own.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/env.sh
. scripts/steps.sh
tools=$HEADRACE_ENV/wheel-tools
TOOLS=('auditwheel>=6' patchelf wheel 'nanobind>=2.4,<3' 'scikit-build-core>=1.1')

unset CC CXX CFLAGS CXXFLAGS LDFLAGS CMAKE_PREFIX_PATH CONDA_PREFIX PKG_CONFIG_PATH PYTHONPATH
export PATH=$tools/bin:/usr/sbin:/usr/bin:/sbin:/bin

install_tools() {
  /usr/bin/python3 -m venv --clear "$tools"
  pip install --quiet --disable-pip-version-check "${TOOLS[@]}"
}

have apt-get || die "the wheel takes its libraries from Debian or Ubuntu. Build it there."
mapfile -t packages < <(sed '/^# Tests/,$d' scripts/debian-packages.txt | grep '^[a-z]')
install_debian_packages "${packages[@]}" || exit 1
step wheel-tools "${TOOLS[*]} $(/usr/bin/python3 --version)" install_tools

rm -rf build/wheel
pip wheel --quiet --disable-pip-version-check --no-build-isolation --no-deps \
  --config-settings build-dir=build/wheel/cmake --wheel-dir build/wheel/plain "${1:-.}"
python scripts/repair_wheel.py build/wheel/plain/*.whl dist
