//! What a card's sensors read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use serde_with::skip_serializing_none;

/// The state of the card while a row was sampled.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Sensors {
    /// The clock of the compute units.
    pub clock_mhz: Option<f64>,
    /// The temperature of the chip.
    pub temperature_c: Option<f64>,
    /// What the whole card drew.
    pub power_w: Option<f64>,
    /// What held the clock down.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub throttle: Vec<String>,
    #[serde(flatten)]
    pub(crate) unknown: Map<String, Value>,
}
