# shellcheck shell=bash
# Installs tools for ./dev and .ci/run, which source this file from the repository's root.

TOOLS=$PWD/.toolkit/python/bin

install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so these are taken to be installed, under whatever name: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# Into an environment of the checkout's own.
pip_install() {
  [[ -x $TOOLS/pip ]] || python3 -m venv "${TOOLS%/bin}"
  "$TOOLS/pip" install --quiet --disable-pip-version-check "$@" >&2
}
