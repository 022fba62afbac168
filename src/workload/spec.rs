//! The one way in. Flags, suite files and ids all become a [`Spec`], which is validated once.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Error, fields::Fields};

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

    pub(crate) fn fields(&self) -> Fields<'_> {
        Fields(&self.0)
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
