# shellcheck shell=bash
# Set-up that the other scripts share. Source it; do not run it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Drivers and tools for the tests. They live outside the checkout, and change nothing else.
export WGBENCH_RIGS=${WGBENCH_RIGS:-${XDG_CACHE_HOME:-$HOME/.cache}/wgbench/rigs}

say() { echo "wgbench: $*" >&2; }

have() { command -v "$1" >/dev/null 2>&1; }

# Installs those of the named Debian packages that are missing, after saying so.
install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! have apt-get; then
    say "this needs your system's equivalent of these Debian packages: ${missing[*]}"
    return 1
  fi
  if ((EUID != 0)); then
    if ! have sudo; then
      say "ask an administrator to run: apt-get install ${missing[*]}"
      return 1
    fi
    as_root=(sudo)
  fi
  say "installing ${missing[*]} with apt-get"
  "${as_root[@]}" apt-get -qq update >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >&2
}

need_rust() {
  have cargo || PATH=$PATH:$HOME/.cargo/bin
  if ! have cargo; then
    say "cargo was not found; install Rust from https://rustup.rs"
    exit 2
  fi
  have cc || install_packages gcc libc6-dev
}

need_vulkan_loader() {
  [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) == *libvulkan.so.1* ]] || install_packages libvulkan1
}

# Makes the Python environment NAME among the rigs, with the pip packages that follow.
python_rig() {
  local folder=$WGBENCH_RIGS/$1
  shift
  [[ $(cat "$folder/.ready" 2>/dev/null) == "$*" ]] && return 0
  python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv ca-certificates || return 1
  say "installing $* from PyPI into $folder"
  python3 -m venv "$folder" && "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" >&2 &&
    echo "$*" >"$folder/.ready"
}

# Makes the conda environment NAME among the rigs, with the conda-forge packages that follow.
conda_rig() {
  local folder=$WGBENCH_RIGS/$1
  shift
  [[ $(cat "$folder/.ready" 2>/dev/null) == "$*" ]] && return 0
  say "installing $* from conda-forge into $folder"
  rm -rf "$folder"
  if have micromamba; then
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2
  else
    python_rig rattler py-rattler && "$WGBENCH_RIGS/rattler/bin/python" "$root/scripts/conda_create.py" "$folder" "$@"
  fi && echo "$*" >"$folder/.ready"
}

# Runs cargo with a toolchain that has the wasm32 target: rustup's if it can get it, else conda-forge's.
wasm_cargo() {
  local target=wasm32-unknown-unknown
  if [[ ! -d $(rustc --print sysroot)/lib/rustlib/$target && ! -e $WGBENCH_RIGS/rust-wasm/.ready ]] && have rustup; then
    say "adding the $target target with rustup"
    rustup target add $target >&2 || true
  fi
  if [[ -d $(rustc --print sysroot)/lib/rustlib/$target ]]; then
    CARGO_TARGET_DIR=$root/target/wasm cargo "$1" --target $target "${@:2}"
  else
    conda_rig rust-wasm rust=1.96 rust-std-$target=1.96 &&
      CARGO_TARGET_DIR=$root/target/wasm PATH=$WGBENCH_RIGS/rust-wasm/bin:$PATH cargo "$1" --target $target "${@:2}"
  fi
}
