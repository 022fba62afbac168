//! Text into tokens and back, by Hugging Face's `tokenizers`.

mod gguf;

use std::path::Path;

use serde_json::{Map, Value};
use tokenizers::{DecodeOptions, EncodeOptions, Override};

use super::files;
use crate::{Error, Result};

/// Gemma's has 32 MB.
const MAX_BYTES: u64 = 256 << 20;

const REMEDY: &str = "give the model's tokenizer.json with --tokenizer, or the prompt's numbers with --tokens";

pub struct Tokenizer(tokenizers::Tokenizer);

pub fn from_file(path: &Path) -> Result<Tokenizer> {
    let text = files::read_up_to(path, MAX_BYTES).map_err(|error| Error::Input(format!("{error}; {REMEDY}")))?;
    let refuse = |why| Error::Input(format!("{} is no tokenizer ({why}); {REMEDY}", path.display()));
    tokenizers::from_str(&text).map(Tokenizer).map_err(refuse)
}

/// The tokenizer of the GGUF file at `path`, whose header has these `keys`.
pub fn from_gguf(path: &Path, keys: &Map<String, Value>) -> Result<Tokenizer> {
    let built =
        gguf::describe(keys).and_then(|json| tokenizers::from_str(&json.to_string()).map_err(|why| why.to_string()));
    built
        .map(Tokenizer)
        .map_err(|why| Error::Input(format!("cannot build the tokenizer of {}: {why}; {REMEDY}", path.display())))
}

impl Tokenizer {
    /// The tokens of all of `text`, with those that the model wants around it.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut options = EncodeOptions::default();
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let encoded = self.0.encode(text, &options).wait();
        let encoded = encoded.map_err(|why| Error::Input(format!("the text cannot be tokenised: {why}")))?;
        Ok(encoded.iter().flat_map(|it| it.ids()).copied().collect())
    }

    pub fn decode(&self, tokens: &[u32]) -> Option<String> {
        self.0.decode(tokens, &DecodeOptions::default()).ok()
    }
}
