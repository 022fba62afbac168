# shellcheck shell=bash
# Set-up that the other scripts share. Source it; do not run it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Drivers and tools for the tests. They live outside the checkout, and change nothing else.
export WGBENCH_RIGS=${WGBENCH_RIGS:-${XDG_CACHE_HOME:-$HOME/.cache}/wgbench/rigs}

say() { echo "wgbench: $*" >&2; }

have() { command -v "$1" >/dev/null 2>&1; }

# Whether this user may install Debian packages.
can_install() {
  have apt-get || return 1
  ((EUID == 0)) && return 0
  have sudo && { [[ -t 2 && " $(id -Gn) " =~ \ (sudo|admin|wheel)\  ]] || sudo -n true 2>/dev/null; }
}

ask_for() {
  if have apt-get; then
    say "ask an administrator to run: apt-get update && apt-get install $*"
  else
    say "this needs your system's equivalent of these Debian packages: $*"
  fi
}

# Installs those of the named Debian packages that are missing, after saying so.
install_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  can_install || { ask_for "${missing[@]}" && return 1; }
  ((EUID == 0)) || as_root=(sudo)
  say "installing ${missing[*]} with apt-get"
  "${as_root[@]}" apt-get -qq update >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# debian_rig NAME SUITES COMMAND PACKAGE...
# Unpacks Debian packages as the rig NAME, with their libraries in NAME/lib. It needs no root, and
# leaves the system as it is. COMMAND is `download` for the packages alone, or `install` for those
# with whatever else the system lacks. They come from the system's own sources, or, if SUITES is not
# empty, from those suites on the system's Debian mirror.
debian_rig() {
  local folder=$WGBENCH_RIGS/$1 suites=$2 command=$3 codename mirror suite file
  shift 3
  [[ -e $folder/.ready ]] && return 0
  have apt-get || return 1
  [[ -z $suites ]] || grep -qx ID=debian /etc/os-release || return 1
  say "unpacking $* into $folder"
  rm -rf "$folder"
  mkdir -p "$folder"/apt/{lists/,}partial || return 1
  local apt=(apt-get -qq -o "Dir::State::Lists=$folder/apt/lists" -o "Dir::Cache=$folder/apt"
    -o "Dir::Cache::Archives=$folder/apt" -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)")
  if [[ -n $suites ]]; then
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    mirror=$(apt-get update --print-uris -o Debug::NoLocking=1 |
      sed -n "s|^'\(.*\)/dists/$codename/InRelease'.*|\1|p" | head -n 1)
    for suite in $suites; do
      echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >"$folder/apt/sources.list"
    apt+=(-o "Dir::Etc::SourceList=$folder/apt/sources.list" -o Dir::Etc::SourceParts=- -o "APT::Default-Release=$suite")
  fi
  # A source that is out of reach may not be one that is needed.
  "${apt[@]}" update >&2 || true
  [[ $command == download ]] || apt+=(--download-only --reinstall --no-install-recommends)
  (cd "$folder/apt" && "${apt[@]}" "$command" "$@" >&2) || return 1
  for file in "$folder"/apt/*.deb; do dpkg -x "$file" "$folder" || return 1; done
  # Older packages keep libraries outside /usr, and name a Vulkan driver by its installed path.
  [[ ! -d $folder/lib || -L $folder/lib ]] || cp -a "$folder/lib" "$folder/usr" || return 1
  rm -rf "${folder:?}"/{apt,lib}
  for file in "$folder"/usr/lib/*-linux-gnu*; do [[ ! -d $file ]] || ln -sfn "$file" "$folder/lib"; done
  for file in "$folder"/usr/share/vulkan/icd.d/*.json; do
    [[ ! -e $file ]] || sed -i 's|"/usr/lib/[^"]*/|"|' "$file"
  done
  touch "$folder/.ready"
}

# The packages that `provide` has failed to get, and does not try again.
unobtainable=

# Installs the Debian package PACKAGE. For a user who may not, it is unpacked as a rig, where this
# shell and its children then find it.
provide() {
  local folder=$WGBENCH_RIGS/$1
  [[ $unobtainable != *" $1 "* ]] || return 1
  [[ ! -e $folder/.ready ]] && can_install && install_packages "$1" && return 0
  if ! debian_rig "$1" "" install "$1"; then
    if have apt-get; then say "could not fetch the package $1"; else ask_for "$1"; fi
    unobtainable+=" $1 "
    return 1
  fi
  [[ :$PATH: != *":$folder/usr/bin:"* ]] || return 0
  export PATH=$PATH:$folder/usr/bin LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder/lib
  export XDG_DATA_DIRS=${XDG_DATA_DIRS:-/usr/local/share:/usr/share}:$folder/usr/share
}

can_link() { echo 'int main(void) { return 0; }' | cc -x c -o /dev/null - 2>/dev/null; }

# The packages here are the only ones that need an administrator, so they are asked for together.
need_rust() {
  local packages=()
  if [[ $(uname) == Linux ]]; then
    # One package brings the linker and the C library, and the compiler that some tests use.
    can_link || packages+=(g++)
    [[ -e /etc/ssl/certs/ca-certificates.crt ]] || ! have apt-get || packages+=(ca-certificates)
  fi
  have cargo || PATH=$PATH:$HOME/.cargo/bin
  if ! have cargo; then
    say "cargo was not found; install Rust from https://rustup.rs"
    ((${#packages[@]} == 0)) || can_install || ask_for "${packages[@]}"
    exit 2
  fi
  ((${#packages[@]} == 0)) || install_packages "${packages[@]}" || can_link || exit 2
}

# Runs `cargo test` with these arguments on all but the examples in the documentation. The unit tests are a second
# build of the whole crate, and spend their time in drivers, so optimising them would cost more than it saves.
cargo_test_targets() {
  local status=0
  cargo test --locked --test '*' --bins --examples "$@" || status=$?
  cargo test --locked --lib --config profile.dev.package.wgbench.opt-level=0 "$@" && return $status
}

need_vulkan_loader() {
  [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) == *libvulkan.so.1* ]] || provide libvulkan1
}

# The distribution's software driver, and the loader.
need_lavapipe() {
  if compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' >/dev/null; then
    need_vulkan_loader
  else
    provide mesa-vulkan-drivers
  fi
}

# The library that makes lavapipe compile faster. The tests are only slower without it.
quick_llvm=$WGBENCH_RIGS/quick_llvm.so
build_quick_llvm() {
  local source=$root/tests/rig/quick_llvm.c
  [[ $quick_llvm -nt $source ]] || cc -shared -fPIC -Wall "$source" -o "$quick_llvm" -ldl
}

need_python() { python3 -c 'import ensurepip' 2>/dev/null || provide python3-venv; }

# Makes the Python environment NAME among the rigs, with the pip packages that follow.
python_rig() {
  local folder=$WGBENCH_RIGS/$1
  shift
  need_python || return 1
  [[ $(cat "$folder/.ready" 2>/dev/null) == "$*" ]] && return 0
  say "installing $* from PyPI into $folder"
  local venv=(python3 -m venv) pip=("$folder/bin/pip")
  # venv finds Debian's pip only where it is installed, but pip also runs from its wheel.
  local wheels=("$WGBENCH_RIGS"/python3-venv/usr/share/python-wheels/pip-*.whl)
  [[ ! -e ${wheels[0]} ]] || { venv+=(--without-pip) && pip=("$folder/bin/python" "${wheels[0]}/pip"); }
  "${venv[@]}" "$folder" && "${pip[@]}" install --quiet --disable-pip-version-check "$@" >&2 && echo "$*" >"$folder/.ready"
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
