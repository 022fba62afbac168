//! The one way in. Flags, suite files and ids all become a [`Spec`], which is validated once.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::VariantNames;

use super::Dtype;
use crate::Error;

/// No dimension may exceed this. It is far above real use, and keeps each inside a shader's `i32`.
pub const MAX_DIMENSION: u64 = 1 << 24;

/// Of a suite, a sheet or a sweep. Far above real use: at two seconds a row, over five hours.
pub const MAX_ROWS: usize = 10_000;

/// A workload as a user describes it, before it is validated: `op`, and fields named as the flags are.
/// A value may be of its own type, or text.
///
/// ```
/// use wgbench::{Spec, Workload};
///
/// let spec = Spec::default().with("op", "gemm").with("m", 64).with("dtype", "f16");
/// assert_eq!(Workload::try_from(&spec)?.to_string(), "gemm/f16/m=64,n=64,k=64");
/// # Ok::<(), wgbench::Error>(())
/// ```
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Spec(pub(crate) Map<String, Value>);

impl Spec {
    /// Sets `key`, unless `value` is `None`.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => {}
            value => drop(self.0.insert(key.to_owned(), value)),
        }
        self
    }

    /// Removes `key`.
    pub fn without(mut self, key: &str) -> Self {
        self.0.shift_remove(key);
        self
    }

    /// Reads an id such as `gemm/f16/m=64,n=64,k=64`.
    pub fn from_id(id: &str) -> Result<Self, Error> {
        let malformed = || Error::Input(format!("`{id}` is not an id such as gemm/f16/m=64,n=64,k=64"));
        let [op, dtype, fields] = id.trim().split('/').collect::<Vec<_>>()[..] else {
            return Err(malformed());
        };
        fields.split_terminator(',').try_fold(Self::default().with("op", op).with("dtype", dtype), |spec, field| {
            let (key, value) = field.split_once('=').ok_or_else(malformed)?;
            Ok(spec.with(key.trim(), value))
        })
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
pub struct Fields<'a>(pub &'a Spec);

impl Fields<'_> {
    /// Refuses any key but `valid`, so that a typo cannot pass for a default.
    pub fn only(&self, valid: &[&str]) -> Result<(), SpecError> {
        match self.0.0.keys().find(|key| !valid.contains(&key.as_str())) {
            Some(key) => Err(SpecError::new(key, Error::unknown("key", key, valid))),
            None => Ok(()),
        }
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.0.0.get(key).map(|value| match value {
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
        self.size(key)?.ok_or_else(|| SpecError::new(key, format!("`{key}` is missing; give it a size")))
    }

    pub fn real(&self, key: &str) -> Result<Option<f32>, SpecError> {
        // Adding zero turns −0 into 0, so that the two share an id.
        self.parsed(key, "a finite number", |text| text.parse().ok().filter(|v: &f32| v.is_finite()).map(|v| v + 0.0))
    }

    pub fn flag(&self, key: &str) -> Result<bool, SpecError> {
        let parse = |text: &str| match text.to_lowercase().as_str() {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        };
        Ok(self.parsed(key, "true or false", parse)?.unwrap_or(false))
    }

    pub fn dtype(&self, key: &str) -> Result<Option<Dtype>, SpecError> {
        self.parsed(key, &format!("one of {}", Dtype::VARIANTS.join(", ")), |text| text.parse().ok())
    }
}
