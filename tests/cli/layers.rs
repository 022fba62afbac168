//! The shape of the code, as `docs/architecture.md` gives it.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Each may import only those before it. With each are the names that `lib.rs` exports from it.
const LAYERS: [(&str, &[&str]); 19] = [
    ("format", &[]),
    ("model", &[]),
    ("workload", &["Spec", "Workload"]),
    ("device", &["Backend", "DeviceInfo", "DeviceKind", "Resources", "Sensors", "Subgroup"]),
    ("shader", &["ShaderLanguage"]),
    ("kernel", &["Origin"]),
    ("own_kernel", &[]),
    ("suite", &["Kernels", "Suite"]),
    ("backend", &[]),
    ("measure", &[]),
    ("plan", &["Fit", "Memory"]),
    ("verify", &[]),
    ("record", &["Accuracy", "Cache", "Note", "Record", "Row", "Status", "StepResult"]),
    ("probe", &[]),
    ("compare", &[]),
    ("output", &["Changes", "ReportFormat", "report"]),
    ("run", &["Control", "Device", "Event", "Options", "Outcome", "Phase", "Schedule", "Shader", "Tuned"]),
    ("web", &[]),
    ("cli", &["main"]),
];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// The first name of each path that `code` takes from the crate's root.
fn imports(code: &str) -> Vec<String> {
    let code: String = code.lines().filter_map(|line| line.split("//").next()).collect();
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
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
            starts.iter().map(|&at| rest[at..].trim_start().chars().take_while(|c| c.is_alphanumeric()).collect()),
        );
    }
    names
}

#[test]
fn imports_run_one_way() {
    assert_eq!(imports("use crate::{a::{x, y}, B}; crate::c::z(); // crate::d"), ["", "a", "B", "c"]);
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    assert_eq!(
        fs::read_dir(&root).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir()).count(),
        LAYERS.len()
    );
    for (index, (layer, _)) in LAYERS.iter().enumerate() {
        for file in sources(&root.join(layer)).iter().filter(|file| !file.to_string_lossy().ends_with("tests.rs")) {
            let text = fs::read_to_string(file).unwrap();
            for name in imports(text.split("mod tests {").next().unwrap()) {
                let is_later =
                    LAYERS[index + 1..].iter().any(|(later, names)| *later == name || names.contains(&&*name));
                assert!(!is_later, "{} imports `{name}`, which comes later on the path", file.display());
            }
        }
    }
}

/// They may take what `lib.rs` exports, and what only shows results. Of the back ends they may take the settings
/// of their own process and the browser's name for its adapter, neither of which runs anything.
#[test]
fn the_command_line_and_the_page_run_workloads_through_the_public_api() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let clients = [sources(&root.join("cli")), sources(&root.join("web"))].concat();
    for file in clients.iter().filter(|file| !file.to_string_lossy().ends_with("tests.rs")) {
        let text = fs::read_to_string(file).unwrap().replace("backend::process", "").replace("backend::browser", "");
        for name in imports(text.split("mod tests {").next().unwrap()) {
            let is_private = ["workload", "kernel", "suite", "backend", "measure", "verify", "run"].contains(&&*name);
            assert!(!is_private, "{} reaches into `{name}`", file.display());
        }
    }
    // A method that is visible to the crate would be a way round the exports.
    for file in sources(&root.join("run")) {
        let text = fs::read_to_string(&file).unwrap();
        assert!(!text.contains("pub(crate) fn") && !text.contains("pub(crate) async fn"), "{}", file.display());
    }
}
