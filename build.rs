//! Stamps the binary with the commit that it was built from, and with the versions of wgpu and naga, so that
//! records can name them.

use std::{fs, path::Path, process::Command};

fn git(args: &[&str]) -> Option<String> {
    let output = Command::new("git").args(args).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

/// The commit that `cargo package` noted, and whether the files differed from it.
fn packaged() -> Option<(String, bool)> {
    let note = fs::read_to_string(".cargo_vcs_info.json").ok()?;
    let commit = note.split('"').skip_while(|&word| word != "sha1").nth(2)?.get(..12)?;
    Some((commit.to_owned(), note.contains("\"dirty\": true")))
}

/// The checkout's commit, and whether the sources differ from it.
fn checked_out() -> Option<(String, bool)> {
    // An unpacked crate may lie inside someone else's repository.
    if !Path::new(".git").exists() {
        return None;
    }
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists()) {
        println!("cargo::rerun-if-changed={log}");
    }
    let sources = ["src", "shaders", "assets", "Cargo.toml", "Cargo.lock"];
    for source in sources {
        println!("cargo::rerun-if-changed={source}");
    }
    let commit = git(&["rev-parse", "--short=12", "HEAD"])?;
    let changes = git(&[&["--no-optional-locks", "status", "--porcelain", "--"], &sources[..]].concat());
    Some((commit, changes.is_none_or(|changes| !changes.is_empty())))
}

/// The lock file of the build in progress. For a library that is its user's, which lies above the build folder.
fn lock_file() -> Option<String> {
    let out = std::env::var_os("OUT_DIR")?;
    let folders = Path::new(&out).ancestors().chain([Path::new(".")]);
    let mut files = folders.map(|folder| folder.join("Cargo.lock"));
    let (path, text) = files.find_map(|path| {
        fs::read_to_string(&path).ok().filter(|text| text.contains("name = \"wgbench\"")).map(|text| (path, text))
    })?;
    println!("cargo::rerun-if-changed={}", path.display());
    Some(text)
}

/// The newest version of `name` in the lock file, with the revision of one from git.
fn locked(lock: &str, name: &str) -> Option<String> {
    let field = |package: &str, key: &str| {
        package.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix(" = ")?.trim_matches('"').to_owned()))
    };
    let package = lock.split("[[package]]").filter(|package| field(package, "name").as_deref() == Some(name)).last()?;
    let origin = match field(package, "source") {
        Some(source) => source.split_once('#').map(|(_, revision)| format!(" ({revision:.12})")).unwrap_or_default(),
        None => " (local)".to_owned(),
    };
    Some(field(package, "version")? + &origin)
}

fn main() {
    let lock = lock_file().unwrap_or_default();
    for (name, version) in ["wgpu", "naga"].into_iter().filter_map(|name| Some((name, locked(&lock, name)?))) {
        println!("cargo::rustc-env=WGBENCH_{}={version}", name.to_uppercase());
    }
    println!("cargo::rerun-if-changed=results/reference");
    println!("cargo::rerun-if-changed=build.rs");
    // The shaders are embedded as a folder, so Cargo would not see a file that is added to it.
    println!("cargo::rerun-if-changed=shaders");
    if let Some((commit, dirty)) = checked_out().or_else(packaged) {
        println!("cargo::rustc-env=WGBENCH_COMMIT={commit}{}", if dirty { "-dirty" } else { "" });
    }
}
