#!/usr/bin/env bash
# Installs whatever is missing on Debian or Ubuntu. Run it as root, or as a user who may use sudo.
#   tools/setup.sh [build] [test] [lint] [package] [rust] [bench] [peer]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${SAMEBITS_VENV:-$root/.venv}

apt_build=(g++ cmake ninja-build ccache mold git python3-dev python3-venv llvm-19-dev libzstd-dev zlib1g-dev
  libtbb-dev libxxhash-dev libcli11-dev nlohmann-json3-dev libgtest-dev libgmock-dev libmpfr-dev)
apt_test=(clang-19 lld-19 mesa-vulkan-drivers libvulkan1 qemu-user)
apt_lint=(clang-format-19 clang-tidy-19)
apt_package=(pkg-config)
apt_rust=(pkg-config)
if ! cargo clippy --version >/dev/null 2>&1; then apt_rust+=(rustc cargo rust-clippy rustfmt); fi
apt_bench=()
apt_peer=()

pip_build=(nanobind numpy ml_dtypes)
pip_test=(pytest pytest-xdist hypothesis mpmath mypy torch jax numba transformers "wgpu==0.33.*"
          "array-api-strict==2.6.*" gguf "mlx[cpu]" huggingface_hub safetensors tokenizers scipy scikit-learn)
pip_lint=(ruff mypy)
pip_package=(scikit-build-core auditwheel patchelf)
pip_rust=()
pip_bench=(matplotlib torch jax "mlx[cpu]")
pip_peer=(llama-cpp-python)  # built from source, which takes minutes

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_system_packages() {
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

install_python_packages() {
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  local missing=()
  for package in "$@"; do
    local name=${package%%[[=]*} version='*'
    [[ $package != *==* ]] || version=${package#*==}
    compgen -G "$venv/lib/python*/site-packages/${name//-/_}-$version.dist-info" >/dev/null || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]} into $venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "${missing[@]}"
}

system=()
python=()
for group in "${@:-build}"; do
  declare -n apt_group=apt_$group pip_group=pip_$group
  system+=("${apt_group[@]}")
  python+=("${pip_group[@]}")
done
install_system_packages "${system[@]}"
install_python_packages "${python[@]}"
