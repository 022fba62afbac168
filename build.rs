//! Stamps the binary with the commit that it was built from, so that records can name it.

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

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The shaders are embedded as a folder, so Cargo would not see a file that is added to it.
    println!("cargo::rerun-if-changed=shaders");
    if let Some((commit, dirty)) = checked_out().or_else(packaged) {
        println!("cargo::rustc-env=WGBENCH_COMMIT={commit}{}", if dirty { "-dirty" } else { "" });
    }
}
