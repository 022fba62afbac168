//! The keys and values in which flags, suites and ids describe a workload: reading them, and writing them.

use std::{ops::RangeInclusive, str::FromStr};

use serde_json::{Map, Value};
use strum::VariantNames;

use crate::Error;

/// No dimension may exceed this. It is far above real use, and keeps each inside a shader's `i32`.
pub const MAX_DIMENSION: u64 = 1 << 24;

/// One entry of a shape.
pub struct Field {
    pub key: &'static str,
    pub value: Value,
    pub in_id: bool,
}

impl Field {
    pub fn always(key: &'static str, value: impl Into<Value>) -> Self {
        Self { key, value: value.into(), in_id: true }
    }

    /// Left out of the id at its `default`, so that a new option changes no old id.
    pub fn unless<T: Into<Value> + PartialEq>(key: &'static str, value: T, default: T) -> Self {
        Self { key, in_id: value != default, value: value.into() }
    }
}

/// What is wrong with a spec, and at which key.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct SpecError {
    pub key: String,
    pub message: String,
}

impl SpecError {
    pub fn missing(key: &str) -> Self {
        Self::new(key, format!("`{key}` is missing; give it a size"))
    }

    /// Refuses a number of KV heads that does not divide the query heads.
    pub fn unless_divides(kv_heads: u64, heads: u64) -> Result<(), Self> {
        if heads.is_multiple_of(kv_heads) {
            return Ok(());
        }
        let divisors: Vec<_> =
            (1..=heads).filter(|&n| heads.is_multiple_of(n)).take(32).map(|n| n.to_string()).collect();
        let why =
            format!("{heads} heads are not divisible by `kv_heads` {kv_heads}; choose from: {}", divisors.join(", "));
        Err(Self::new("kv_heads", why))
    }

    pub fn new(key: &str, message: impl ToString) -> Self {
        Self { key: key.to_owned(), message: message.to_string() }
    }
}

impl From<SpecError> for Error {
    fn from(error: SpecError) -> Self {
        Self::Input(error.message)
    }
}

/// Typed access to a spec's fields.
pub struct Fields<'a>(pub &'a Map<String, Value>);

impl Fields<'_> {
    /// Refuses any key but `valid`, so that a typo cannot pass for a default.
    pub fn only(&self, valid: &[&str]) -> Result<(), SpecError> {
        match self.0.keys().find(|key| !valid.contains(&key.as_str())) {
            Some(key) => Err(SpecError::new(key, Error::unknown("key", key, valid))),
            None => Ok(()),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.0.get(key).map(|value| match value {
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        })
    }

    fn parsed<T>(&self, key: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, SpecError> {
        let refuse = |text: &str| SpecError::new(key, format!("`{key}` must be {wanted}, not `{text}`"));
        self.text(key).map(|text| parse(&text).ok_or_else(|| refuse(&text))).transpose()
    }

    pub fn count(&self, key: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, SpecError> {
        let wanted = format!("a whole number from {} to the limit of {}", range.start(), range.end());
        self.parsed(key, &wanted, |text| text.parse().ok().filter(|n| range.contains(n)))
    }

    pub fn size_up_to(&self, key: &str, max: u64) -> Result<Option<u64>, SpecError> {
        self.count(key, 1..=max)
    }

    pub fn choice(&self, key: &str, valid: &[&'static str]) -> Result<Option<&'static str>, SpecError> {
        self.parsed(key, &valid.join(" or "), |text| valid.iter().copied().find(|name| name.eq_ignore_ascii_case(text)))
    }

    pub fn size(&self, key: &str) -> Result<Option<u64>, SpecError> {
        self.size_up_to(key, MAX_DIMENSION)
    }

    pub fn required_size(&self, key: &str) -> Result<u64, SpecError> {
        self.size(key)?.ok_or_else(|| SpecError::missing(key))
    }

    pub fn real(&self, key: &str) -> Result<Option<f32>, SpecError> {
        // Adding zero turns −0 into 0, so that the two share an id.
        self.parsed(key, "a finite number", |text| text.parse().ok().filter(|v: &f32| v.is_finite()).map(|v| v + 0.0))
    }

    pub fn flag(&self, key: &str) -> Result<bool, SpecError> {
        self.flag_or(key, false)
    }

    pub fn flag_or(&self, key: &str, default: bool) -> Result<bool, SpecError> {
        let parse = |text: &str| match text.to_lowercase().as_str() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        };
        Ok(self.parsed(key, "true or false", parse)?.unwrap_or(default))
    }

    /// One of the names that `T` has for its variants.
    pub fn named<T: FromStr + VariantNames>(&self, key: &str) -> Result<Option<T>, SpecError> {
        self.parsed(key, &format!("one of {}", T::VARIANTS.join(", ")), |text| text.parse().ok())
    }
}
