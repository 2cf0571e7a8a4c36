#!/usr/bin/env bash
# Installs whatever is missing, with apt-get on Debian or Ubuntu (as root, or through sudo) or Homebrew on a Mac.
#   tools/setup.sh [build] [test] [lint] [package] [rust] [cross] [bench] [peer]
# It keeps to bash 3.2, which macOS has, and where -u would fail on an empty array.
set -eo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${SAMEBITS_VENV:-$root/.venv}
system=$(uname -s)

has_clippy() { cargo clippy --version >/dev/null 2>&1; }

apt_packages() {
  case $1 in
    build) echo g++ cmake ninja-build ccache mold git python3-dev python3-venv llvm-19-dev libzstd-dev zlib1g-dev \
      libtbb-dev libxxhash-dev libcli11-dev nlohmann-json3-dev libgtest-dev libgmock-dev libmpfr-dev ;;
    test) echo clang-19 lld-19 mesa-vulkan-drivers libvulkan1 qemu-user ;;
    lint) echo clang-format-19 clang-tidy-19 ;;
    package) echo pkg-config ;;
    rust) echo pkg-config && { has_clippy || echo rustc cargo rust-clippy rustfmt; } ;;
  esac
}

brew_packages() {
  case $1 in
    build) echo cmake ninja ccache python@3.12 llvm@19 zstd tbb xxhash cli11 nlohmann-json googletest mpfr ;;
    package) echo pkgconf ;;
    rust) echo pkgconf && { has_clippy || echo rust; } ;;
  esac
}

python_packages() {
  local mlx='mlx[cpu]' repair='auditwheel patchelf'
  if [ "$system" = Darwin ]; then mlx=mlx repair=delocate; fi
  case $1 in
    build) echo nanobind numpy ml_dtypes ;;
    test) echo pytest pytest-xdist hypothesis mpmath mypy torch jax numba transformers 'wgpu==0.33.*' \
      'array-api-strict==2.6.*' gguf "$mlx" huggingface_hub safetensors tokenizers scipy scikit-learn ;;
    lint) echo ruff mypy ;;
    package) echo scikit-build-core "$repair" ;;
    cross) echo 'ziglang==0.14.*' ;;
    bench) echo matplotlib torch jax "$mlx" ;;
    peer) echo llama-cpp-python ;;  # built from source, which takes minutes
  esac
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_with_apt() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Install the equivalents of: $*" >&2
    return
  fi
  local missing=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_with_brew() {
  if ! command -v brew >/dev/null; then
    echo "Homebrew is not installed. Install it, or the equivalents of: $*" >&2
    return
  fi
  local missing=() prefix
  prefix=$(brew --prefix)
  for package in "$@"; do
    [ -e "$prefix/opt/$package" ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}"
  brew install --quiet "${missing[@]}"
}

install_with_pip() {
  local missing=() python=python3
  # Apple's own is 3.9.
  if [ "$system" = Darwin ] && command -v python3.12 >/dev/null; then python=python3.12; fi
  [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
  for package in "$@"; do
    local name=${package%%[[=]*} version='*'
    [[ $package != *==* ]] || version=${package#*==}
    compgen -G "$venv/lib/python*/site-packages/${name//-/_}-$version.dist-info" >/dev/null || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]} into $venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "${missing[@]}"
}

# install INSTALLER LISTER GROUPS...
install() {
  local packages=() listed=()
  for group in "${@:3}"; do
    read -r -a listed <<<"$("$2" "$group" | tr '\n' ' ')"
    packages+=("${listed[@]}")
  done
  "$1" "${packages[@]}"
}

[ $# -gt 0 ] || set -- build
if [ "$system" = Darwin ]; then
  install install_with_brew brew_packages "$@"
else
  install install_with_apt apt_packages "$@"
fi
install install_with_pip python_packages "$@"
