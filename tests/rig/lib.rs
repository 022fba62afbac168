//! The real drivers that stand in for a GPU. `scripts/rigs` sets them up.

pub mod float_instructions;

use std::{
    env,
    ffi::OsString,
    fs,
    io::Write,
    path::{Path, PathBuf},
};

/// The environment under which a process sees one driver and no other.
#[derive(Clone)]
pub struct Rig(pub Vec<(&'static str, OsString)>);

fn among_rigs(name: &str) -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let rigs = env::var_os("WGBENCH_RIGS").map(PathBuf::from).or_else(|| Some(cache?.join("wgbench/rigs")));
    Some(rigs?.join(name))
}

/// The folder of the rig `name`. If it is missing the test must return: it has been reported as skipped.
pub fn folder(name: &str) -> Option<PathBuf> {
    let folder = among_rigs(name).filter(|folder| folder.join(".ready").exists());
    if folder.is_none() {
        let why = format!("the `{name}` rig is missing; scripts/test sets it up");
        assert!(env::var_os("WGBENCH_REQUIRE_RIGS").is_none(), "{why}");
        // Past the test harness, which hides what a passing test prints.
        let line = format!("SKIPPED {}: {why}\n", std::thread::current().name().unwrap_or("a test"));
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    folder
}

fn lavapipe_under(prefix: &Path) -> Option<PathBuf> {
    let files = fs::read_dir(prefix.join("share/vulkan/icd.d")).ok()?.flatten().map(|entry| entry.path());
    let is_ours = |name: &str| name == "lvp_icd.json" || name == format!("lvp_icd.{}.json", env::consts::ARCH);
    files.into_iter().find(|file| is_ours(&file.file_name().unwrap().to_string_lossy()))
}

impl Rig {
    fn of(driver: PathBuf) -> Self {
        // The loader would split a path at a space.
        let quick_llvm = among_rigs("quick_llvm.so").filter(|it| it.exists() && !it.to_string_lossy().contains(' '));
        Self(vec![("VK_ICD_FILENAMES", driver.clone().into()), ("VK_DRIVER_FILES", driver.into())])
            .with("XDG_RUNTIME_DIR", env::temp_dir())
            // Lavapipe would spend far longer on optimising each shader than the tests spend running it.
            .with("GALLIVM_PERF", "nopt")
            .with("LD_PRELOAD", quick_llvm.unwrap_or_default())
            // A panic keeps its backtrace, but libraries need not take one for each allocation.
            .with("RUST_LIB_BACKTRACE", "0")
            .with("CUDA_VISIBLE_DEVICES", "-1")
            .with("HIP_VISIBLE_DEVICES", "-1")
    }

    pub fn with(mut self, key: &'static str, value: impl Into<OsString>) -> Self {
        self.0.push((key, value.into()));
        self
    }

    /// The distribution's lavapipe. For a user who may not install it, `scripts/test` unpacks it, and
    /// adds it to `XDG_DATA_DIRS`.
    pub fn system() -> Self {
        let shares = env::var_os("XDG_DATA_DIRS").unwrap_or_default();
        let unpacked = || env::split_paths(&shares).find_map(|share| lavapipe_under(share.parent()?));
        Self::of(lavapipe_under(Path::new("/usr")).or_else(unpacked).expect("no lavapipe; scripts/test sets it up"))
    }

    /// Lavapipe 26, with cooperative matrices and subgroups of 4, 8 or 16.
    pub fn lavapipe(subgroup: u32) -> Option<Self> {
        let driver = lavapipe_under(&folder("lavapipe")?).unwrap();
        Some(Self::of(driver).with("LP_NATIVE_VECTOR_WIDTH", (32 * subgroup).to_string()))
    }

    /// AMD's driver as a `navi21` or `navi31` that compiles everything and runs nothing.
    pub fn radv(chip: &str) -> Option<Self> {
        let folder = folder("radv")?;
        let rig = Self::of(folder.join("icd.json")).with("AMDGPU_GPU_ID", chip);
        let preloaded =
            env::join_paths(["finished.so", "lib/libamdgpu_noop_drm_shim.so"].map(|file| folder.join(file)));
        Some(rig.with("LD_LIBRARY_PATH", folder.join("lib")).with("LD_PRELOAD", preloaded.unwrap()))
    }

    /// With a stand-in for ROCm from `tests/native/shims`, which lasts as long as the folder.
    pub fn with_shim(self, name: &str) -> Option<(Self, tempfile::TempDir)> {
        folder("rocm-headers")?;
        if name.ends_with("+lt") {
            folder("rocm-headers-new")?;
        }
        let home = tempfile::TempDir::new().unwrap();
        if env::var_os("WGBENCH_IN_RIG").is_none() {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../native/shims/build");
            assert!(std::process::Command::new(script).arg(name).arg(home.path()).status().unwrap().success());
        }
        Some((self.with("ROCM_PATH", home.path()), home))
    }

    /// A machine with no driver.
    pub fn none() -> Self {
        Self::of("/nonexistent.json".into())
    }

    /// For a test that opens a device in its own process. A driver is chosen when a process starts,
    /// so the test runs itself again under this rig. Returns whether this is that second run.
    pub fn enter(&self) -> bool {
        if env::var_os("WGBENCH_IN_RIG").is_some() {
            return true;
        }
        let mut again = std::process::Command::new(env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]).env("WGBENCH_IN_RIG", "1").envs(self.0.clone());
        let output = again.output().unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(
            output.status.success() && said.contains("1 passed"),
            "{}",
            said.replace("test result", "inner result")
        );
        false
    }
}
