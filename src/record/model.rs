//! A whole model's row in the words that its users have for it.

use super::Row;
use crate::Workload;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ModelRow {
    pub name: String,
    /// Of the weights, and of the cache and the activations where those are quantised.
    pub format: String,
    /// Such as `generate 128 after 4096`.
    pub test: String,
}

impl std::fmt::Display for ModelRow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "model {} {} {}", self.name, self.format, self.test)
    }
}

impl Row {
    /// The figure `key` of its shape.
    pub(crate) fn size(&self, key: &str) -> Option<u64> {
        self.shape.get(key)?.as_u64()
    }

    pub(crate) fn as_model(&self) -> Option<ModelRow> {
        let [name, format] = match (&self.model, &self.weights_format) {
            _ if self.op != "model" => return None,
            (Some(name), Some(format)) => [name.clone(), format.clone()],
            _ => self.id.parse::<Workload>().ok()?.model_names()?,
        };
        let text = |key, words: &str| Some(words.replace("{}", self.shape.get(key)?.as_str()?));
        let figure =
            |key, least, words: &str| Some(words.replace("{}", &self.size(key).filter(|&it| it >= least)?.to_string()));
        let made = self.generated_tokens.as_ref().map(|tokens| format!("generate {}", tokens.len()));
        let is_cut = self.size("depth").is_some_and(|depth| self.size("layers") != Some(depth));
        let joined = |first: Option<String>, more: Vec<Option<String>>| {
            first.into_iter().chain(more.into_iter().flatten()).collect()
        };
        Some(ModelRow {
            name: joined(Some(name), vec![figure("layers", 1, " ×{}").filter(|_| is_cut)]),
            format: joined(
                Some(format),
                vec![
                    text("activations", " × {}"),
                    text("kv_type", ", cache {}").filter(|_| self.id.contains("kv_type=")),
                    text("source", ", loaded"),
                ],
            ),
            test: joined(
                made.or(figure("prompt", 1, "prompt {}")).or(figure("generate", 1, "generate {}")),
                vec![figure("context", 1, " after {}"), figure("batch", 2, ", batch {}")],
            ),
        })
    }
}
