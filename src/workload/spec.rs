//! The one way in. Flags, suite files and ids all become a [`Spec`], which is validated once.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Stored;
use crate::{Error, fields::Fields, model::Model};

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
pub struct Spec(
    pub(crate) Map<String, Value>,
    /// The model of a file, whose figures the fields may replace.
    #[serde(skip)]
    pub(super) Option<Arc<Model>>,
    #[serde(skip)] pub(super) Option<Arc<Stored>>,
);

impl Spec {
    /// Sets `key`, unless `value` is `None`.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null => {}
            value => drop(self.0.insert(key.to_owned(), value)),
        }
        self
    }

    pub(crate) fn fields(&self) -> Fields<'_> {
        Fields(&self.0)
    }

    /// Removes `key`.
    pub fn without(mut self, key: &str) -> Self {
        self.0.shift_remove(key);
        self
    }

    /// A model, from the text of its Hugging Face `config.json`. Errors call the file `name`.
    pub fn from_config(name: &str, text: &str) -> Result<Self, Error> {
        Model::from_config((name, text), None).map(Self::of_model)
    }

    /// Likewise for a model whose `quantization` is in a file of its own, such as `quantize_config.json`. Each file is a
    /// name and a text. What the `config` itself says of its quantisation comes first.
    pub fn from_config_with(config: (&str, &str), quantization: (&str, &str)) -> Result<Self, Error> {
        Model::from_config(config, Some(quantization)).map(Self::of_model)
    }

    /// A model, from the header of a GGUF `file`. Nothing past the header is read. Errors call the file `name`.
    pub fn from_gguf(name: &str, file: impl std::io::Read) -> Result<Self, Error> {
        Self::from_gguf_parts(name, [file])
    }

    /// Likewise for a model that is split into `parts`, of which the first must come first.
    pub fn from_gguf_parts(name: &str, parts: impl IntoIterator<Item = impl std::io::Read>) -> Result<Self, Error> {
        Model::from_gguf(name, parts).map(Self::of_model)
    }

    pub(crate) fn of_model(model: Model) -> Self {
        Self(Map::new(), Some(model.into()), None)
    }

    /// The same whole model, on `stored` weights.
    pub fn on_stored(self, stored: Stored) -> Self {
        Self(self.0, self.1, Some(stored.into()))
    }

    /// These fields, and the `model`'s for the rest.
    pub fn over_model(&self, model: &Self) -> Self {
        Self(model.0.clone().into_iter().chain(self.0.clone()).collect(), model.1.clone(), model.2.clone())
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
