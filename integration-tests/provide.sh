# Installs tools once, under ~/.cache/noctua. `check` and `bench` source this.

cache=$HOME/.cache/noctua

step() {
  printf '\n== %s\n' "$*"
  "$@"
}

# provide FOLDER WANTED INSTALLER...: fills the folder, unless it was last filled with what is wanted.
provide() {
  local stamp=$1/installed
  [[ -f $stamp && $(<"$stamp") == "$2" ]] && return
  rm -rf "$1"
  hash -r
  step "${@:3}"
  printf '%s' "$2" >"$stamp"
}

# provide_python FOLDER REQUIREMENTS...
provide_python() {
  provide "$1" "$(python3 --version && cat "${@:2}")" install_python_packages "$@"
}

install_python_packages() {
  local requirements=("${@:2}")
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check "${requirements[@]/#/--requirement=}"
}

# install_programs FOLDER PACKAGES...
install_programs() {
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed, to install ${*:2}" >&2
    return 1
  fi
  micromamba create --yes --quiet --prefix "$1" --channel conda-forge "${@:2}"
}

# provide_programs NAME PACKAGES...
provide_programs() {
  provide "$cache/$1" "${*:2}" install_programs "$cache/$1" "${@:2}"
}

provide_tools() {
  provide_programs tools buf=1.66.0 grpcurl=1.9.3
}
