//! `--load` and the flags that imply it: a model's own weights, and its user's text.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::{Path, PathBuf},
};

use clap::Args;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{files, model_file, tokenizer};
use crate::{Checkpoint, Error, Result, Spec, Stored};

/// The text of a perplexity. WikiText-2's has 1.3 MB.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// An index of the largest models names some 100,000 tensors.
const MAX_INDEX_BYTES: u64 = 64 << 20;

#[derive(Args)]
#[command(next_help_heading = "Stored weights")]
pub struct StoredFlags {
    /// Run on the weights in the GGUF file or the folder, and not on generated ones
    #[arg(long)]
    load: bool,
    /// The prompt, which the model then continues. It implies --load
    #[arg(long, value_name = "STRING", conflicts_with = "tokens", allow_hyphen_values = true)]
    text: Option<String>,
    /// The prompt as the numbers of its tokens. It implies --load
    #[arg(long, value_name = "1,2,…", value_delimiter = ',')]
    tokens: Vec<u32>,
    /// Also give the perplexity of this text, in windows of --prompt tokens. It implies --load
    #[arg(long, value_name = "FILE")]
    perplexity: Option<PathBuf>,
    /// A tokenizer.json, or its folder [default: the model's own]
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,
}

impl StoredFlags {
    /// `spec` on the weights of `model`, if a flag asks for them.
    pub fn apply(&self, spec: Spec, model: &str) -> Result<Spec> {
        let has_prompt = self.text.is_some() || !self.tokens.is_empty();
        if !(self.load || has_prompt || self.perplexity.is_some()) {
            return Ok(spec);
        }
        self.check_prompt(spec.fields().text("prompt").as_deref(), has_prompt)?;
        let path = model_file::find(model)?.ok_or_else(|| {
            Error::Input(format!("{model} has no stored weights; give a GGUF file, or a model's folder"))
        })?;
        let is_gguf = model_file::is_gguf(&path);
        let parts = if is_gguf { model_file::parts_of(&path) } else { safetensors(&path)? };
        let opened =
            parts.iter().map(|part| Ok((part.display().to_string(), open(part)?))).collect::<Result<Vec<_>>>()?;
        let mut stored =
            Stored::new(if is_gguf { Checkpoint::from_gguf(opened) } else { Checkpoint::from_safetensors(opened) }?);
        if !has_prompt && self.perplexity.is_none() {
            return Ok(spec.on_stored(stored));
        }

        let keys =
            is_gguf.then(|| open(&parts[0]).and_then(|file| crate::model::tokenizer_keys(file).map_err(Error::Input)));
        let keys = keys.transpose()?;
        stored.end_tokens = end_tokens(&path, keys.as_ref());
        let found = match (&self.tokenizer, &keys) {
            (Some(folder), _) if folder.is_dir() => tokenizer::from_file(&folder.join("tokenizer.json")),
            (Some(file), _) => tokenizer::from_file(file),
            (None, Some(keys)) => tokenizer::from_gguf(&path, keys),
            (None, None) => tokenizer::from_file(&path.with_file_name("tokenizer.json")),
        };
        let encode = |text: &str| found.as_ref().map_err(Error::clone)?.encode(text);
        stored.prompt = self.text.as_deref().map_or(Ok(self.tokens.clone()), encode)?;
        if let Some(file) = &self.perplexity {
            stored.scored = encode(&files::read_up_to(file, MAX_TEXT_BYTES)?.replace("\r\n", "\n"))?;
        }
        if (has_prompt && stored.prompt.is_empty()) || (self.perplexity.is_some() && stored.scored.is_empty()) {
            return Err(Error::Input("the text has no tokens; give some words".to_owned()));
        }
        // Tokens need no tokenizer, unless one was named.
        let found = if self.tokenizer.is_some() { Some(found?) } else { found.ok() };
        stored.decode = found.map(|it| std::sync::Arc::new(move |tokens: &[u32]| it.decode(tokens)) as _);
        Ok(spec.on_stored(stored))
    }

    /// Refuses a `--prompt` that would have no effect, or would leave nothing to score.
    fn check_prompt(&self, given: Option<&str>, has_prompt: bool) -> Result<()> {
        let why = match (given, self.perplexity.is_some()) {
            (Some(list), true) if list.split(',').any(|count| matches!(count.trim(), "0" | "1")) => {
                "--perplexity reads windows of --prompt tokens, which must be 2 at least"
            }
            (Some(count), false) if has_prompt && count != "0" => {
                "the prompt is as long as --text or --tokens; leave --prompt out, or give 0 to leave its row out"
            }
            _ => return Ok(()),
        };
        Err(Error::Input(why.to_owned()))
    }
}

fn open(path: &Path) -> Result<File> {
    File::open(path).map_err(|why| Error::Input(format!("cannot load {}: {why}", path.display())))
}

/// The files of the weights of the config or the weights at `path`.
fn safetensors(path: &Path) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, PathBuf>,
    }
    let (index, usual) =
        (path.with_file_name("model.safetensors.index.json"), path.with_file_name("model.safetensors"));
    let is_part = |path: &Path| path.to_string_lossy().contains("-of-");
    if path.extension().is_some_and(|it| it == "safetensors") && !(is_part(path) && index.exists()) {
        return Ok(vec![path.to_owned()]);
    }
    if usual.exists() {
        return Ok(vec![usual]);
    }
    if !index.exists() {
        return Err(Error::Input(format!(
            "cannot load {}: there is no model.safetensors beside it, and no index of its parts; download the weights",
            path.display()
        )));
    }
    let read: Index = serde_json::from_str(&files::read_up_to(&index, MAX_INDEX_BYTES)?)
        .map_err(|why| Error::Input(format!("{} is damaged ({why}); download it again", index.display())))?;
    // A part lies beside its index, whatever folder that names.
    let names: BTreeSet<_> = read.weight_map.values().filter_map(|part| part.file_name()).collect();
    Ok(names.into_iter().map(|name| path.with_file_name(name)).collect())
}

/// The tokens with which the model at `path` ends a text or a turn. A GGUF file has them among its `keys`.
fn end_tokens(path: &Path, keys: Option<&Map<String, Value>>) -> Vec<u32> {
    let of_file = |name: &str| {
        let config: Value = serde_json::from_str(&files::read_text(&path.with_file_name(name)).ok()?).ok()?;
        ["/eos_token_id", "/text_config/eos_token_id"].into_iter().find_map(|key| config.pointer(key).cloned())
    };
    let found: Vec<Value> = match keys {
        Some(keys) => {
            let named = ["eos", "eot", "eom"].map(|name| keys.get(&format!("tokenizer.ggml.{name}_token_id")));
            named.into_iter().flatten().cloned().collect()
        }
        None => match of_file("generation_config.json").or_else(|| of_file("config.json")) {
            Some(Value::Array(list)) => list,
            one => one.into_iter().collect(),
        },
    };
    found.iter().filter_map(|token| token.as_u64()?.try_into().ok()).collect()
}
