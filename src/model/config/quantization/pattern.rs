//! The ways in which quantisers name the matrices that a setting is for.

use regex_lite::{Regex, RegexBuilder};

use super::Config;
use crate::{
    Result,
    model::{Linear, Matrix},
};

/// Of a compiled pattern. Real ones take a few kilobytes.
const MAX_REGEX_BYTES: usize = 1 << 18;

pub enum Pattern {
    /// Matrices of some kind, whatever their names.
    Kind(fn(&Linear) -> bool),
    /// Whole parts of a dotted name, anywhere in it.
    Parts(String),
    Regex(Regex),
}

impl Pattern {
    /// What PyTorch holds in a `Linear`.
    pub const LINEAR: Self = Self::Kind(|it| !it.matrix.is_table());
    pub const TABLES: Self = Self::Kind(|it| it.matrix.is_table());
    pub const HEAD: Self = Self::Kind(|it| it.matrix == Matrix::Head);
    /// What most methods quantise: neither the tables nor the head.
    pub const INNER: Self = Self::Kind(|it| !it.matrix.is_table() && it.matrix != Matrix::Head);

    /// A regular expression that the start of a name must match. It stands under `key`.
    pub fn regex(text: &str, config: Config, key: &str) -> Result<Self> {
        let built = RegexBuilder::new(&format!("^(?:{text})")).size_limit(MAX_REGEX_BYTES).build();
        built
            .map(Self::Regex)
            .map_err(|why| config.error(key, &format!("has the pattern `{text}`, which cannot be read: {why}")))
    }

    /// An entry in a list of modules: a name, or a regular expression.
    pub fn module(text: &str, config: Config, key: &str) -> Result<Self> {
        match text.strip_prefix("re:") {
            Some(regex) => Self::regex(regex, config, key),
            None if text.starts_with('*') => Self::wildcards(text, config, key),
            None if text.contains(['*', '\\', '[', '(', '|', '$']) => Self::regex(text, config, key),
            None => Ok(Self::Parts(format!(".{}.", text.trim_end_matches(".weight").trim_matches('.')))),
        }
    }

    /// An entry in which `*` stands for any text, as Model Optimizer writes them.
    pub fn wildcards(text: &str, config: Config, key: &str) -> Result<Self> {
        if !text.contains('*') {
            return Self::module(text, config, key);
        }
        Self::regex(&(text.split('*').map(regex_lite::escape).collect::<Vec<_>>().join(".*") + "$"), config, key)
    }

    /// Whether it is for `linear`, which has these `names`.
    pub fn matches(&self, linear: &Linear, names: &[String]) -> bool {
        match self {
            Self::Kind(is_one) => is_one(linear),
            Self::Parts(parts) => {
                let inner = &parts[1..parts.len() - 1];
                names.iter().any(|name| name.contains(inner) && format!(".{name}.").contains(parts))
            }
            Self::Regex(regex) => names.iter().any(|name| regex.is_match(name)),
        }
    }
}
