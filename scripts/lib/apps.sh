# shellcheck shell=bash
# The web applications and widget libraries that the slow tier plays tasks on. Source it after system.sh, in the
# repository's root.

# shellcheck source=scripts/lib/python.sh
. scripts/lib/python.sh

ensure_apps() {
  local folder=target/apps wanted
  wanted=$(cat tests/apps/package-lock.json tests/apps/requirements.txt | cksum)
  [ -f "$folder/.installed-from" ] && [ "$(cat "$folder/.installed-from")" = "$wanted" ] && return
  ensure_command npm node
  ensure_python_tools
  say "Installing in $folder: the packages in tests/apps/package.json and tests/apps/requirements.txt"
  rm -rf "$folder"
  mkdir -p "$folder"
  cp tests/apps/package.json tests/apps/package-lock.json "$folder"
  npm ci --prefix "$folder" --ignore-scripts --no-audit --no-fund --legacy-peer-deps >&2 ||
    die "npm could not install the widget libraries" "Mend what it reports above, then run this again."
  "$PYTHON_TOOLS/bin/python" -m venv "$folder/python"
  "$folder/python/bin/python" -m pip install --quiet --disable-pip-version-check \
    --requirement tests/apps/requirements.txt >&2
  printf '%s\n' "$wanted" >"$folder/.installed-from"
}
