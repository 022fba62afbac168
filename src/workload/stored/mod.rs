//! A model that runs on its own weights, and on its user's tokens.

mod find;
mod source;

use std::{fmt, sync::Arc};

pub(crate) use self::source::Sources;
use crate::{
    fields::SpecError,
    model::{Checkpoint, Model},
};

/// The key of an id that holds the hash of the weights.
pub(crate) const SOURCE: &str = "source";

/// What a whole model runs on, in place of generated weights and tokens. [`crate::Spec::on_stored`] takes it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Stored {
    /// The weights.
    pub checkpoint: Checkpoint,
    /// The tokens that the model reads, and then continues. If there are none, they are generated.
    pub prompt: Vec<u32>,
    /// The continuation of a prompt stops at any of these.
    pub end_tokens: Vec<u32>,
    /// The tokens whose perplexity the prompt's row gets, if there are any.
    pub scored: Vec<u32>,
    /// Turns a continuation into text.
    pub decode: Option<Decode>,
}

type Decode = Arc<dyn Fn(&[u32]) -> Option<String> + Send + Sync>;

impl Stored {
    /// These weights, with generated tokens.
    pub fn new(checkpoint: Checkpoint) -> Self {
        Self { checkpoint, prompt: Vec::new(), end_tokens: Vec::new(), scored: Vec::new(), decode: None }
    }

    /// Refuses tokens that `model` cannot take after a generated `context`.
    pub(super) fn check(&self, model: &Model, context: u64) -> Result<(), SpecError> {
        let vocabulary = model.vocabulary.unwrap_or(u64::MAX);
        let why = match self.prompt.iter().chain(&self.scored).find(|&&token| u64::from(token) >= vocabulary) {
            Some(token) => {
                format!("the model has {vocabulary} tokens, and so none of the number {token}; is this its tokenizer?")
            }
            None if context > 0 && self.prompt.len() + self.scored.len() > 0 => {
                "a text starts with an empty cache; leave `context` out".to_owned()
            }
            None if !self.scored.is_empty() && model.layout.is_encoder => {
                "this model is an encoder and predicts no next token, so it has no perplexity".to_owned()
            }
            None if self.scored.len() == 1 => "a perplexity needs a text of two tokens at least".to_owned(),
            None => return Ok(()),
        };
        Err(SpecError::new("model", why))
    }
}

impl fmt::Debug for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stored").field(&self.checkpoint.name).finish()
    }
}

/// What a graph takes from a [`Stored`].
#[derive(Debug)]
pub(crate) struct Given {
    pub sources: Sources,
    pub stored: Arc<Stored>,
}
