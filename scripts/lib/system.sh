# Shared by the scripts: messages, and finding or installing what gilnun needs on this system.
# Sourced, never run. Keep to bash 3.2, which is what macOS has.
# shellcheck shell=bash

readonly RUST_MINOR_NEEDED=95
# shellcheck disable=SC2034 # Read by local-model and quickstart.
readonly LOCAL_MODEL_PORT=8480

say() { printf '%s\n' "$*" >&2; }

# die CAUSE [REMEDY...]
die() {
  say "${0##*/}: $1"
  shift
  [ $# -eq 0 ] || printf '  %s\n' "$@" >&2
  exit 1
}

die_usage() {
  say "${0##*/}: $1"
  say "  See $0 --help."
  exit 2
}

# need_value OPTION [VALUE...]
need_value() { [ -n "${2:-}" ] || die_usage "$1 needs a value"; }

has() { command -v "$1" >/dev/null 2>&1; }

is_root() { [ "$(id -u)" -eq 0 ]; }

# Prints macos, ubuntu, debian or other. A derivative counts as the system it derives from.
system_family() {
  if [ "$(uname -s)" = Darwin ]; then
    echo macos
    return
  fi
  case $(grep -E '^ID(_LIKE)?=' /etc/os-release 2>/dev/null) in
    *ubuntu*) echo ubuntu ;;
    *debian*) echo debian ;;
    *) echo other ;;
  esac
}

as_root() {
  if is_root; then "$@"; else sudo "$@"; fi
}

apt_install() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  is_root || has sudo || die "installing $* takes root, and there is no sudo" \
    "As root, run: apt-get update && apt-get install $*"
  say "Installing with apt-get: $*"
  # One stale third-party source fails the update, yet seldom matters to the install.
  as_root "${apt[@]}" update >&2 || say "apt-get update failed; trying with the package lists at hand."
  as_root "${apt[@]}" install -y --no-install-recommends "$@" >&2 ||
    die "apt-get could not install $*" "Mend what it reports above, then run this again."
}

brew_install() {
  has brew || die "Homebrew is missing, so 'brew install $*' cannot run" \
    "Install it from https://brew.sh, then run this again."
  say "Installing with Homebrew: $*"
  brew install "$@" >&2 ||
    die "'brew install $*' failed" "Mend what it reports above, then run this again."
}

# ensure_command COMMAND [FORMULA]: the Debian package has the command's name; so has the formula, by default.
ensure_command() {
  has "$1" && return
  case $(system_family) in
    debian | ubuntu) apt_install "$1" ;;
    macos) brew_install "${2:-$1}" ;;
    *) die "$1 is missing" "Install it with your system's package manager, then run this again." ;;
  esac
}

# Looks where gilnun looks.
has_browser() {
  local browser
  for browser in chromium chromium-browser google-chrome google-chrome-stable chromium-headless-shell \
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome" \
    "/Applications/Chromium.app/Contents/MacOS/Chromium"; do
    has "$browser" && return
  done
  return 1
}

# Ubuntu ships Chromium only as a snap, which does not run in most containers and has a /tmp of its
# own, where it cannot see the profile folder that gilnun makes. Google's package has neither fault.
install_ubuntu_browser() {
  local folder package=google-chrome-stable_current_amd64.deb
  [ "$(dpkg --print-architecture)" = amd64 ] ||
    die "no browser was found, and this script can install one on Ubuntu only for amd64" \
      "Install a Chromium or Chrome that is not a snap, and set CHROME to its path."
  ensure_command curl
  say "Downloading Google Chrome from dl.google.com, because Ubuntu's Chromium is a snap."
  say "Its package also adds Google's apt source, for updates."
  folder=$(mktemp -d)
  chmod 755 "$folder" # apt reads the package as the user _apt.
  curl --fail --location --progress-bar --output "$folder/$package" "https://dl.google.com/linux/direct/$package" ||
    die "could not download Google Chrome" "Install Chrome or Chromium yourself, and set CHROME to its path."
  apt_install "$folder/$package"
  rm -r "$folder"
}

ensure_browser() {
  if [ -n "${CHROME:-}" ]; then
    has "$CHROME" || die "CHROME is '$CHROME', which is not a program" \
      "Set it to the path of Chromium or Chrome, or unset it."
    return
  fi
  has_browser && return
  case $(system_family) in
    debian) apt_install chromium ;;
    ubuntu) install_ubuntu_browser ;;
    # Homebrew's Chromium is unsigned, so Gatekeeper refuses to start it.
    macos) brew_install --cask google-chrome ;;
    *) die "no browser was found" "Install Chromium or Google Chrome, and put it on PATH or set CHROME to its path." ;;
  esac
}

has_korean_fonts() { has fc-list && [ -n "$(fc-list :lang=ko family)" ]; }

ensure_korean_fonts() {
  case $(system_family) in
    macos) ;; # They come with the system.
    debian | ubuntu) has_korean_fonts || apt_install fontconfig fonts-noto-cjk ;;
    *) has_korean_fonts || die "fc-list shows no Korean font, so Hangul would be drawn as boxes" \
      "Install fontconfig and Noto Sans CJK (Fedora: google-noto-sans-cjk-fonts; Arch: noto-fonts-cjk)." ;;
  esac
}

require_build_tools() {
  local version minor
  has cargo || die "cargo is missing" \
    "Install Rust 1.$RUST_MINOR_NEEDED or later from https://rustup.rs, then open a new shell."
  version=$(cargo --version) || die "cargo does not start" "Choose a toolchain: rustup default stable"
  minor=${version#cargo 1.}
  [ "${minor%%.*}" -ge "$RUST_MINOR_NEEDED" ] ||
    die "gilnun needs Rust 1.$RUST_MINOR_NEEDED or later, and this is $version" \
      "Run 'rustup update stable', or install Rust from https://rustup.rs."
  # macOS has a cc even without the compiler, so being on PATH is not enough. CC may hold arguments.
  ${CC:-cc} --version >/dev/null 2>&1 || die "there is no working C compiler, which Rust needs to link" \
    "Debian, Ubuntu: sudo apt-get install build-essential" "macOS: xcode-select --install" "Elsewhere: install gcc or clang."
}

ensure_nextest() {
  cargo nextest --version >/dev/null 2>&1 && return
  say "Installing with cargo: cargo-nextest. Building it takes several minutes."
  cargo install --locked cargo-nextest >&2 ||
    die "cargo could not install cargo-nextest" "Install it as https://nexte.st describes, then run this again."
}

core_count() { nproc 2>/dev/null || getconf _NPROCESSORS_ONLN; }

# free_kilobytes FOLDER
free_kilobytes() { df -Pk "$1" | awk 'NR == 2 { print $4 }'; }

cache_folder() { printf '%s\n' "${GILNUN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/gilnun}"; }

check_port_number() {
  [[ $1 =~ ^[1-9][0-9]{0,4}$ && $1 -le 65535 ]] || die_usage "--port takes a number from 1 to 65535, not '$1'"
}
