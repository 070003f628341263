# shellcheck shell=bash
# What the scripts that install things share. Source it after env.sh.

say() { printf 'setup: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# step NAME INPUT COMMAND...: runs the command unless it has succeeded with the same input.
step() {
  local stamp=$HEADRACE_ENV/.stamps/$1 sum
  sum=$(cksum <<<"$2")
  shift 2
  [[ -f $stamp && $(<"$stamp") == "$sum" ]] && return
  "$@"
  mkdir -p "${stamp%/*}"
  echo "$sum" >"$stamp"
}

# install_debian_packages PACKAGE...: without a way to become root, prints the command and fails.
install_debian_packages() {
  local missing=() package sudo=()
  for package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    sudo=(sudo)
    # Without a terminal, nobody can type a password.
    if ! have sudo || ! { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
      say "Debian packages are missing, and installing them takes root. Have this run as root:"
      printf '\n    apt-get update && apt-get install --no-install-recommends %s\n\n' "${missing[*]}" >&2
      return 1
    fi
  fi
  say "installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq || exit
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes -qq --option Dpkg::Use-Pty=0 --no-install-recommends "${missing[@]}" || exit
}

conda_client() {
  local client
  for client in micromamba mamba conda; do
    have $client && echo $client && return
  done
  return 1
}

# conda_install FOLDER PACKAGE...: the clients agree on these flags, but not on how to take a file.
conda_install() {
  local client verb=create folder=$1
  shift
  client=$(conda_client) ||
    die "$folder is a conda environment. Put micromamba, mamba or conda on PATH, or remove it."
  [[ -d $folder/conda-meta ]] && verb=install
  say "installing into $folder with $client"
  $client $verb --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
}
