//! Where vendors' libraries are looked for: an SDK, the system, conda, and pip's wheels.
#![allow(unsafe_code)]

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use libloading::Library;

use crate::{Error, Result, device::Backend};

/// Libraries that one loads by name alone, which fails in a folder that the system does not search.
const COMPANIONS: [(&str, &str); 2] = [("nvrtc", "nvrtc-builtins"), ("cublas", "cublasLt")];

/// A library that stays loaded until the process ends: runtimes leave threads and exit handlers behind.
#[derive(Debug, Clone)]
pub struct Found {
    pub library: &'static Library,
    pub path: PathBuf,
}

/// Folders in the order of search. The empty path stands for the system's own search.
pub fn folders(runtime: Backend) -> Vec<PathBuf> {
    let (variables, sdk, wheels): (_, _, &[&str]) = if runtime == Backend::Hip {
        (["ROCM_PATH", "HIP_PATH"], "/opt/rocm", &["torch", "_rocm_sdk_core", "_rocm_sdk_libraries"])
    } else {
        (["CUDA_HOME", "CUDA_PATH"], "/usr/local/cuda", &["nvidia/cu", "torch"])
    };
    let set = |names: [&str; 2]| names.into_iter().filter_map(env::var_os).map(PathBuf::from).collect::<Vec<_>>();
    let libs = |roots: Vec<PathBuf>| roots.into_iter().flat_map(|root| library_folders(&root));

    let mut prefixes = set(["VIRTUAL_ENV", "CONDA_PREFIX"]);
    let path = env::var_os("PATH").unwrap_or_default();
    let pythons = env::split_paths(&path).filter(|bin| bin.join("python3").exists());
    prefixes.extend(pythons.filter_map(|bin| Some(bin.parent()?.to_owned())));
    prefixes.extend(env::home_dir().map(|home| home.join(".local")).into_iter().chain(["/usr/local".into()]));
    let versions = prefixes.iter().flat_map(|prefix| starting(&prefix.join("lib"), "python3"));
    let sites = versions.flat_map(|version| [version.join("site-packages"), version.join("dist-packages")]);
    let wheels = sites.flat_map(|site| wheels.iter().flat_map(move |wheel| starting(&site, wheel)));

    let later = starting(Path::new("/"), sdk).into_iter().chain(prefixes.clone()).chain(wheels).collect();
    let mut folders = Vec::new();
    for folder in libs(set(variables)).chain([PathBuf::new()]).chain(libs(later)) {
        if !folders.contains(&folder) && (folder.as_os_str().is_empty() || folder.is_absolute() && folder.is_dir()) {
            folders.push(folder);
        }
    }
    folders
}

/// The folders of an SDK or a prefix that hold libraries. From 7.14 on, ROCm puts each release in a `core-X.Y` of its own.
pub(super) fn library_folders(root: &Path) -> Vec<PathBuf> {
    let release = |core: &PathBuf| -> Vec<u32> {
        let name = core.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // A plain `core` is a link to the release that the administrator chose.
        name.strip_prefix("core-").map_or(vec![u32::MAX], |it| it.split('.').flat_map(str::parse).collect())
    };
    let mut cores = starting(root, "core");
    cores.sort_by_key(|core| std::cmp::Reverse(release(core)));
    [root.join("lib"), root.join("lib64")].into_iter().chain(cores.iter().map(|core| core.join("lib"))).collect()
}

/// The paths that begin with `folder` joined to `start`, shortest first and then newest first.
fn starting(folder: &Path, start: &str) -> Vec<PathBuf> {
    let wanted = folder.join(start);
    let entries = wanted.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten();
    let matches =
        |path: &PathBuf| path.as_os_str().as_encoded_bytes().starts_with(wanted.as_os_str().as_encoded_bytes());
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).filter(matches).collect();
    paths.sort_by(|a, b| a.as_os_str().len().cmp(&b.as_os_str().len()).then(b.cmp(a)));
    paths
}

/// A process has one libstdc++: the first that is loaded. Conda's HIP may need a newer one than a Vulkan
/// driver would bring in, so this loads conda's beforehand, if it is the newer.
pub fn prefer_newer_libstdcxx() {
    let Some(lib) = env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("lib")) else { return };
    let release = |folder: &Path| {
        let files = starting(folder, "libstdc++.so.6.0.");
        files.iter().filter_map(|file| file.extension()?.to_str()?.parse::<u32>().ok()).max()
    };
    let system =
        [&format!("/usr/lib/{}-linux-gnu", env::consts::ARCH), "/usr/lib64", "/usr/lib"].map(|it| release(it.as_ref()));
    if lib.join("libamdhip64.so").exists() && system.iter().all(|&theirs| release(&lib) > theirs) {
        drop(open(&lib.join("libstdc++.so.6")));
    }
}

/// Loads the first `lib{name}.so{suffix}` that will load, or says where it looked.
pub fn load(name: &str, suffixes: &[&str], folders: &[PathBuf]) -> Result<Found> {
    load_suitable(name, suffixes, folders, |_| Ok(()))
}

/// Does the same as [`load`], but passes over a library that `suits` refuses.
pub fn load_suitable(
    name: &str,
    suffixes: &[&str],
    folders: &[PathBuf],
    suits: impl Fn(&Found) -> Result<()>,
) -> Result<Found> {
    if !cfg!(target_os = "linux") {
        return Err(Error::Unsupported("the HIP and CUDA back ends run on Linux only".to_owned()));
    }
    let mut refusal = String::new();
    for folder in folders {
        for path in suffixes.iter().map(|suffix| folder.join(format!("lib{name}.so{suffix}"))) {
            if path.is_absolute() && !path.exists() {
                continue;
            }
            let companions = COMPANIONS.iter().filter(|(owner, _)| *owner == name && path.is_absolute());
            companions
                .flat_map(|(_, other)| starting(folder, &format!("lib{other}.so.")))
                .for_each(|file| drop(open(&file)));
            match open(&path) {
                Ok(library) => {
                    let found = Found { library, path };
                    match suits(&found) {
                        Ok(()) => return Ok(found),
                        Err(why) => refusal = format!(" ({why})"),
                    }
                }
                Err(error) if path.is_absolute() => refusal = format!(" ({error})"),
                Err(_) => {}
            }
        }
    }
    let place = |folder: &PathBuf| {
        if folder.is_absolute() { folder.display().to_string() } else { "the system's library path".to_owned() }
    };
    Err(Error::Unsupported(format!(
        "lib{name}.so could not be loaded{refusal}; looked in {}. Install it, or add its folder to LD_LIBRARY_PATH",
        folders.iter().map(place).collect::<Vec<_>>().join(", ")
    )))
}

fn open(path: &Path) -> Result<&'static Library, libloading::Error> {
    // SAFETY: loading runs the library's initialisers. It is a vendor's runtime that the user installed.
    unsafe { Library::new(path) }.map(|library| &*Box::leak(Box::new(library)))
}
