//! Finds the files of the model that a path names.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use super::files;
use crate::{Error, Result, Spec, Workload};

/// Where GPTQ, AWQ and Model Optimizer write their figures, if not into the config.
const QUANTIZATION_FILES: [&str; 3] = ["quantize_config.json", "quant_config.json", "hf_quant_config.json"];

/// Files of weights, and their indexes. The config beside them describes the model.
const WEIGHT_FILES: [&str; 4] = [".safetensors", ".index.json", ".bin", ".pth"];

/// Of a split GGUF file. The largest models have under a hundred parts.
const MAX_PARTS: u32 = 512;

/// `flags`, over the figures of the file or the folder that `model` names, unless it names a preset.
pub fn with_model(flags: Spec, model: &str) -> Result<Spec> {
    let Some(path) = find(model)? else { return Ok(flags) };
    let figures = if is_gguf(&path) { read_gguf(&path)? } else { read_config(&path)? };
    let named = figures.with("name", model_name(&path));
    Ok(flags.without("model").over_model(&named))
}

/// The file that `model` names, or the one in its folder, unless it names a preset.
pub fn find(model: &str) -> Result<Option<PathBuf>> {
    let (is_preset, given) = (Workload::presets().iter().any(|it| it.eq_ignore_ascii_case(model)), Path::new(model));
    if is_preset || !(files::is_path(model) || given.exists()) {
        return Ok(None);
    }
    if !given.exists() {
        let presets = Workload::presets().join(", ");
        return Err(Error::Input(format!(
            "cannot read {model}: there is no such file, and wgbench downloads nothing; give a config.json, a GGUF file, or one of {presets}"
        )));
    }
    Ok(Some(if given.is_dir() { within(given)? } else { given.into() }))
}

/// What to call the model of the file at `path`: that file's name, or its folder's if every model has such a file.
fn model_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    if !is_weights(path) && stem != "config" {
        return stem
            .rsplit_once("-of-")
            .and_then(|(start, _)| start.rsplit_once('-'))
            .map_or(&*stem, |it| it.0)
            .to_owned();
    }
    let folders: Vec<_> = std::path::absolute(path).unwrap_or_default().ancestors().skip(1).map(name_of).collect();
    match &folders[..] {
        // Hugging Face's cache keeps a model in `models--OWNER--NAME/snapshots/HASH`.
        [_, snapshots, repository, ..] if snapshots == "snapshots" => {
            repository.rsplit("--").next().unwrap_or_default().to_owned()
        }
        // The folder in which wgbench runs may be named after its user.
        [own, ..] if path.parent().is_some_and(|parent| parent.file_name().is_some()) => own.clone(),
        _ => stem.into_owned(),
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The config of `folder`, or else its GGUF models. A projector of images is no model.
fn models_in(folder: &Path) -> Vec<PathBuf> {
    let config = folder.join("config.json");
    let is_model =
        |path: &PathBuf| has_gguf_name(path) && !name_of(path).contains("mmproj") && parts_of(path)[0] == *path;
    let (ggufs, others): (Vec<_>, Vec<_>) = entries(folder).into_iter().partition(is_model);
    // Repositories of GGUF files often keep the original's config, but not its weights.
    let has_weights = others.iter().any(|path| is_weights(path));
    if config.exists() && (ggufs.is_empty() || has_weights) { vec![config] } else { ggufs }
}

/// The one model of `folder`, which may be a repository in Hugging Face's cache.
fn within(folder: &Path) -> Result<PathBuf> {
    let snapshots = entries(&folder.join("snapshots"));
    let found: Vec<_> = [folder.to_owned()].iter().chain(&snapshots).flat_map(|it| models_in(it)).collect();
    let why = match &found[..] {
        [only] => return Ok(only.clone()),
        [] => "has no config.json and no GGUF file; give the folder that has one".to_owned(),
        several => {
            let names = several.iter().map(|path| path.strip_prefix(folder).unwrap_or(path).display().to_string());
            format!("holds several models; give one of {}", names.collect::<Vec<_>>().join(", "))
        }
    };
    Err(Error::Input(format!("{} {why}", folder.display())))
}

fn is_weights(path: &Path) -> bool {
    WEIGHT_FILES.iter().any(|end| name_of(path).to_lowercase().ends_with(end))
}

fn has_gguf_name(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
}

/// By its name, or by its first bytes, since Ollama's files have no extension. A pipe can be read only once.
pub fn is_gguf(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    (is_read && &start == b"GGUF") || has_gguf_name(path)
}

/// Every part of a file with a name such as `model-00002-of-00003.gguf`. Any other file is its own one part.
pub fn parts_of(path: &Path) -> Vec<PathBuf> {
    let name = name_of(path);
    let parts = name.rsplit_once("-of-").and_then(|(start, end)| {
        let ((stem, own), count) = (start.rsplit_once('-')?, end.split('.').next()?.parse().ok()?);
        own.parse().ok().filter(|own| (1..=count).contains(own) && count <= MAX_PARTS)?;
        let width = own.len();
        Some((1..=count).map(|part| path.with_file_name(format!("{stem}-{part:0width$}-of-{end}"))).collect())
    });
    parts.unwrap_or_else(|| vec![path.to_owned()])
}

fn read_gguf(path: &Path) -> Result<Spec> {
    let open =
        |part: PathBuf| File::open(&part).map_err(|why| Error::Input(format!("cannot read {}: {why}", part.display())));
    // The first part has the figures. Another that is missing only leaves some types unknown, which the row says.
    let parts = parts_of(path).into_iter().enumerate().filter(|(index, part)| *index == 0 || part.exists());
    Spec::from_gguf_parts(&path.to_string_lossy(), parts.map(|(_, part)| open(part)).collect::<Result<Vec<_>>>()?)
}

fn read_config(given: &Path) -> Result<Spec> {
    let path = if is_weights(given) { given.with_file_name("config.json") } else { given.into() };
    if !path.exists() {
        let why = "holds weights but not the model's figures; put the model's config.json beside it";
        return Err(Error::Input(format!("{} {why}", given.display())));
    }
    let (name, text) = (path.to_string_lossy(), files::read_text(&path)?);
    // A config under another name may lie among the files of another model.
    let mut beside = QUANTIZATION_FILES.iter().map(|name| path.with_file_name(name));
    match beside.find(|other| other.is_file() && name_of(&path) == "config.json") {
        Some(other) => Spec::from_config_with((&name, &text), (&other.to_string_lossy(), &files::read_text(&other)?)),
        None => Spec::from_config(&name, &text),
    }
}
