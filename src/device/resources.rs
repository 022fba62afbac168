//! What a driver's compiler made of a kernel.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

/// What a compiled kernel takes. A figure is left out where the driver does not tell it.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Resources {
    /// The registers of one invocation. On AMD these are the vector registers.
    pub registers: Option<u64>,
    /// The memory that holds what did not fit the registers.
    pub spill_bytes: Option<u64>,
    /// The workgroup memory of one workgroup.
    pub workgroup_bytes: Option<u64>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}

impl Resources {
    /// The bytes that it spills, if it spills any.
    pub(crate) fn spills(&self) -> Option<u64> {
        self.spill_bytes.filter(|&bytes| bytes > 0)
    }
}
