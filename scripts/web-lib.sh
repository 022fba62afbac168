# shellcheck shell=bash
# Set-up for the page, its tests and its linters. Source it in place of lib.sh.

# shellcheck source=scripts/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Builds the site in FOLDER, and the npm package as its file wgbench.tgz, with the Cargo profile PROFILE.
build_site() {
  local folder=$1 profile=$2
  need_rust
  have python3 || need_python
  wasm_cargo rustc --manifest-path "$root/Cargo.toml" --locked --lib --no-default-features \
    --crate-type cdylib --profile "$profile" -- --cfg wgbench_page
  mkdir -p "$folder"
  cargo run --quiet --locked --manifest-path "$root/scripts/bindgen/Cargo.toml" --example bindgen \
    --target-dir "$root/target/bindgen" -- \
    "$root/target/wasm/wasm32-unknown-unknown/$profile/wgbench.wasm" "$folder"
  (cd "$root/assets/web" && cp index.html page.css ./*.js "$folder")
  cp "$root/assets/report/style.css" "$folder/report.css"
  python3 "$root/scripts/web_references.py" "$root"/results/reference/*.json >"$folder/references.json"
  python3 "$root/scripts/web_package.py" "$folder" "$(sed -n '0,/^version = /s/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")"
}

# Puts Node 20 or later on the path, and the packages of package-lock.json in node_modules/.
need_node_packages() {
  if ! have npm || ! node -e 'process.exit(+(parseInt(process.versions.node) < 20))'; then
    conda_rig node nodejs=22 || return 1
    PATH=$WGBENCH_RIGS/node/bin:$PATH
  fi
  cmp -s "$root/package-lock.json" "$root/node_modules/.ready" && return 0
  say "installing the packages of package-lock.json from npm into $root/node_modules"
  (cd "$root" && npm ci --silent --ignore-scripts --no-audit --no-fund && cp package-lock.json node_modules/.ready)
}
