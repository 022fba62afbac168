//! The shape of the code, as `docs/architecture.md` gives it.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The files and folders of `src/`. Each may import only those before it.
const LAYERS: &str = "error stop units fields format model workload device shader kernel own_kernel suite backend measure plan \
    verify record probe compare output run web cli";

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The first name of each path that `code` starts with `root`, such as `crate::`.
fn imports(code: &str, root: &str) -> Vec<String> {
    let code: String = code.lines().filter_map(|line| line.split("//").next()).collect();
    let mut names = Vec::new();
    for rest in code.split(root).skip(1) {
        let (mut depth, mut starts) = (0, vec![0]);
        for (at, mark) in rest.match_indices(['{', '}', ',']).take_while(|_| rest.starts_with('{')) {
            depth += i32::from(mark == "{") - i32::from(mark == "}");
            match depth {
                0 => break,
                1 if mark != "}" => starts.push(at + 1),
                _ => {}
            }
        }
        names.extend(
            starts
                .iter()
                .map(|&at| rest[at..].trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()),
        );
    }
    names
}

/// The path below `src/` and the text of each file of the product, without its tests.
fn product() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = sources(&root).into_iter().filter(|file| !file.to_string_lossy().ends_with("tests.rs"));
    let text = |file: &Path| fs::read_to_string(file).unwrap().split("mod tests {").next().unwrap().to_owned();
    files.map(|file| (file.strip_prefix(&root).unwrap().with_extension(""), text(&file))).collect()
}

#[test]
fn imports_run_one_way() {
    assert_eq!(imports("use crate::{a::{x, y}, B}; crate::c_d::z(); // crate::e", "crate::"), ["", "a", "B", "c_d"]);
    let (layers, exports) = (LAYERS.split_whitespace().collect::<Vec<_>>(), include_str!("../../src/lib.rs"));
    let words: Vec<_> =
        exports.rsplit("pub use self::{").next().unwrap().split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    // A name that `lib.rs` exports belongs to the layer that is named last before it.
    let rank = |name: &str| {
        let own = layers.iter().position(|it| *it == name);
        let before = &words[..words.iter().position(|word| *word == name).unwrap_or(0)];
        own.or(before.iter().rev().find_map(|word| layers.iter().position(|it| it == word)))
            .unwrap_or_else(|| panic!("{name}"))
    };
    for (file, text) in product().iter().filter(|(file, _)| !["lib", "main"].map(Path::new).contains(&file.as_path())) {
        let depth = file.iter().filter(|part| *part != "mod").count();
        let all = [imports(text, "crate::"), imports(text, &"super::".repeat(depth))].concat();
        for name in all.iter().filter(|name| !name.is_empty()) {
            let layer = file.iter().next().unwrap().to_str().unwrap();
            assert!(rank(name) <= rank(layer), "{} imports `{name}`, which comes later on the path", file.display());
        }
    }
}

#[test]
fn no_files_of_one_folder_import_each_other_in_a_circle() {
    let mut left: Vec<(PathBuf, Vec<PathBuf>)> = Vec::new();
    for (file, text) in product() {
        let module = if file.ends_with("mod") { file.parent().unwrap().to_owned() } else { file };
        let siblings = imports(&text, "super::")
            .into_iter()
            .filter(|name| !name.is_empty())
            .map(|name| module.with_file_name(name));
        left.push((module.clone(), siblings.collect()));
    }
    assert!(left.iter().any(|(_, imported)| imported.iter().any(|it| left.iter().any(|other| other.0 == *it))));
    // Whatever imports nothing that is left can go. What stays is in a circle, or imports one.
    while let Some(free) = left.iter().position(|(_, imported)| left.iter().all(|other| !imported.contains(&other.0))) {
        left.swap_remove(free);
    }
    assert_eq!(left.iter().map(|it| &it.0).collect::<Vec<_>>(), Vec::<&PathBuf>::new());
}

/// They may take what `lib.rs` exports, and what only shows results. Of the back ends they may take the settings
/// of their own process and the browser's name for its adapter, neither of which runs anything.
#[test]
fn the_command_line_and_the_page_run_workloads_through_a_device() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let clients = [sources(&root.join("cli")), sources(&root.join("web"))].concat();
    for file in clients.iter().filter(|file| !file.to_string_lossy().ends_with("tests.rs")) {
        let text = fs::read_to_string(file).unwrap().replace("backend::process", "").replace("backend::browser", "");
        for name in imports(text.split("mod tests {").next().unwrap(), "crate::") {
            let is_private = ["workload", "kernel", "suite", "backend", "measure", "verify", "run"].contains(&&*name);
            assert!(!is_private, "{} reaches into `{name}`", file.display());
        }
    }
}
