//! What stands for the tokenizer in a build that has none.

use std::path::Path;

use serde_json::{Map, Value};

use crate::{Error, Result};

pub enum Tokenizer {}

pub fn from_file(_: &Path) -> Result<Tokenizer> {
    Err(Error::Input("this build lacks the feature `tokenizer`; give the prompt's numbers with --tokens".to_owned()))
}

pub fn from_gguf(path: &Path, _: &Map<String, Value>) -> Result<Tokenizer> {
    from_file(path)
}

impl Tokenizer {
    pub fn encode(&self, _: &str) -> Result<Vec<u32>> {
        match *self {}
    }

    pub fn decode(&self, _: &[u32]) -> Option<String> {
        match *self {}
    }
}
