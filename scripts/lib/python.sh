# shellcheck shell=bash
# The Python tools of scripts/lint and scripts/validate. Source it after system.sh, in the repository's root.

PYTHON_TOOLS=$PWD/target/python
# Only its models are used, so it is installed without what it depends on. It needs Python 3.12.
HARBOR=harbor==0.26.0

ensure_python_tools() {
  local requirements=tests/validators/requirements.txt installed=$PYTHON_TOOLS/.installed-from wanted
  wanted=$(cat "$requirements"; echo "$HARBOR")
  [ -f "$installed" ] && [ "$(cat "$installed")" = "$wanted" ] && return
  say "Installing in target/python: the tools in $requirements, and $HARBOR"
  rm -rf "$PYTHON_TOOLS"
  if has micromamba; then
    micromamba create --yes --quiet --prefix "$PYTHON_TOOLS" --channel conda-forge python=3.12 pip >&2
  elif python3 -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then
    python3 -m venv "$PYTHON_TOOLS"
  else
    die "these checks need Python 3.12 or later" "Install it, or micromamba, with which this script installs it."
  fi
  export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
  "$PYTHON_TOOLS/bin/python" -m pip install --quiet --requirement "$requirements" >&2
  "$PYTHON_TOOLS/bin/python" -m pip install --quiet --no-deps "$HARBOR" >&2
  printf '%s\n' "$wanted" >"$installed"
}
