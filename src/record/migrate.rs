//! Reading the records of earlier releases. All that is known of how they differ from today's is here.
//!
//! What such a record leaves unsaid is worked out once, as it is read. That is kept beside the stored fields and never
//! among them, so a rewritten record has its old rows just as they were.

use serde::{Deserialize, Deserializer};

use super::Row;
use crate::kernel::{Origin, registry};

/// The ranked kernels that no release has chosen by default on a real device.
const LAST_RESORTS: [&str; 2] = ["naive", "tiled"];

/// The values of the fields that a stored row lacks.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Implied {
    pub origin: Option<Origin>,
    pub named: bool,
    pub tokens_in_flight: Option<u32>,
    pub prompt_chunk: Option<u64>,
}

/// Reads a list of rows of any release.
pub(super) fn rows<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Row>, D::Error> {
    let mut rows = Vec::<Row>::deserialize(deserializer)?;
    for row in &mut rows {
        row.implied.origin = row.origin.is_none().then(|| origin(row));
        row.implied.named = row.named.is_none() && row.origin() == Origin::BuiltIn && was_named(row);
        // The host waited for each token, and a prompt was read whole.
        let tokens =
            |key| row.shape.get(key).and_then(|count| count.as_u64()).filter(|&count| row.op == "model" && count > 0);
        let (generated, prompt) = (tokens("generate"), tokens("prompt"));
        row.implied.tokens_in_flight = generated.map(|_| 1).filter(|_| row.tokens_in_flight.is_none());
        row.implied.prompt_chunk = prompt.filter(|_| row.prompt_chunk.is_none());
    }
    Ok(rows)
}

/// Only a user's kernel has a file's extension in its name.
fn origin(row: &Row) -> Origin {
    match row.kernel.as_deref().unwrap_or_default() {
        _ if row.backend == "torch" => Origin::Vendor,
        file if file.contains('.') => Origin::User,
        name => registry::origin_of(name).unwrap_or(Origin::BuiltIn),
    }
}

/// A kernel that could have been the default is taken to have been it.
fn was_named(row: &Row) -> bool {
    let kernels = row.kernel.iter().flat_map(|names| names.split('+'));
    row.backend == "wgpu" && kernels.into_iter().any(|name| LAST_RESORTS.contains(&name))
}
