# shellcheck shell=bash
# Source this to use what `make setup` installed. HEADRACE_ENV names another folder than .env/.

HEADRACE_ENV=${HEADRACE_ENV:-$(cd "$(dirname "${BASH_SOURCE[0]:-$0}")/.." && pwd)/.env}
export HEADRACE_ENV
export PATH=$HEADRACE_ENV/bin:$PATH
export CMAKE_PREFIX_PATH=$HEADRACE_ENV
