//! Runs the command in an empty folder, as a user would.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use rig::Rig;

const WGBENCH: &str = env!("CARGO_BIN_EXE_wgbench");

pub struct Sandbox {
    folder: TempDir,
    rig: Rig,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self::on(Rig::system())
    }

    pub fn on(rig: Rig) -> Self {
        Self { folder: TempDir::new().unwrap(), rig }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn prepared(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).envs(self.rig.0.clone()).env_remove("COLUMNS");
        // Away from the user's own tuning files, but with the drivers' caches of compiled shaders.
        command.env("XDG_CACHE_HOME", self.path("cache")).env("MESA_SHADER_CACHE_DIR", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    /// `args` are split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.prepared(WGBENCH);
        command.args(args.split_whitespace());
        command
    }

    pub fn run(&self, args: &str) -> Ran {
        finished(&mut self.command(args), args)
    }

    /// Runs a line of `sh`, with wgbench on its path.
    pub fn shell(&self, line: &str) -> Ran {
        let folder = Path::new(WGBENCH).parent().unwrap().display();
        let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
        finished(self.prepared("sh").env("PATH", path).args(["-c", line]), line)
    }

    /// What a script of this folder prints in the Python of a rig, if that is there. `line` is split at spaces.
    pub fn python(&self, rig: &str, line: &str) -> Option<String> {
        let (root, line) = (env!("CARGO_MANIFEST_DIR"), line.split_once(' ').unwrap_or((line, "")));
        let mut python = Command::new(rig::folder(rig)?.join("bin/python"));
        python.arg(format!("{root}/tests/cli/{}", line.0)).args(line.1.split_whitespace()).current_dir(&self.folder);
        python.env("OMP_NUM_THREADS", "1");
        let ran = finished(python.env("PYTHONPATH", format!("{root}/scripts")), line.0);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        Some(ran.stdout)
    }

    /// What a command that must succeed prints.
    pub fn stdout(&self, args: &str) -> String {
        let ran = self.run(args);
        assert_eq!(ran.code, 0, "wgbench {args}\n{}{}", ran.stdout, ran.stderr);
        ran.stdout
    }

    /// The rows of a run that must exit with `code`. One sample each: tests do not judge speed.
    pub fn rows(&self, args: &str, code: i32) -> Vec<Value> {
        let ran = self.run(&format!("{args} --iters 1 --json"));
        assert_eq!(ran.code, code, "wgbench {args}\n{}", ran.stderr);
        serde_json::from_str::<Value>(&ran.stdout).unwrap()["results"].as_array().unwrap().clone()
    }

    /// The only row of a run, which must be `ok`.
    pub fn ok_row(&self, args: &str) -> Value {
        let [row] = <[Value; 1]>::try_from(self.rows(args, 0)).unwrap();
        assert_eq!(row["status"], "ok", "wgbench {args}\n{row:#}");
        row
    }

    /// What `--fit` says of the model and the flags in `args`, in more memory than any needs.
    pub fn fit(&self, args: &str) -> Value {
        serde_json::from_str(&self.stdout(&format!("model {args} --fit --memory 64T --json"))).unwrap()
    }

    /// With the files of `tests/fixtures/models`.
    pub fn with_models(self) -> Self {
        assert_eq!(self.shell(concat!("cp -r '", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/models/.' .")).code, 0);
        self
    }

    /// A command must exit with `code`, print no result, and say each of `words`.
    pub fn refuses(&self, args: &str, code: i32, words: &[&str]) {
        let ran = self.run(args);
        assert_eq!((ran.code, ran.stdout.as_str()), (code, ""), "wgbench {args}\n{}", ran.stderr);
        for word in words {
            assert!(ran.stderr.contains(word), "wgbench {args} should say `{word}`, but said\n{}", ran.stderr);
        }
    }
}

fn finished(command: &mut Command, what: &str) -> Ran {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!stderr.contains("panicked"), "{what}\n{stderr}");
    Ran { code: output.status.code().unwrap_or_else(|| panic!("{what}: {}\n{stderr}", output.status)), stdout, stderr }
}

/// A suite file with a row for each of `rows`, which are TOML keys separated by semicolons.
pub fn suite<S: AsRef<str>>(rows: impl IntoIterator<Item = S>) -> String {
    let rows = rows.into_iter().map(|row| format!("[[row]]\n{}\n", row.as_ref().replace(';', "\n")));
    "row_budget_s = 1e9\n".to_owned() + &rows.collect::<String>()
}

pub fn assert_no_rate(row: &Value) {
    for key in ["tflops", "gbps", "median_ms", "mean_ms", "min_ms", "samples_ms", "ci95_ms", "wall_ms"] {
        assert!(row.get(key).is_none(), "a {} row has {key}: {row:#}", row["status"]);
    }
}
