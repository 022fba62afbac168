//! Granite: a Llama that scales its embedding, its residuals, its scores and its logits, with experts or without.

use super::{
    Family,
    llama::{self, LLAMA},
};
use crate::model::{ExpertStorage, Experts, Layout};

pub const GRANITE: Family = Family {
    model_types: &["granite"],
    architecture: Some("granite"),
    has_multipliers: true,
    query_scalar: Some(1.0),
    ..LLAMA
};

pub const GRANITE_MOE: Family = Family {
    model_types: &["granitemoe"],
    architecture: Some("granitemoe"),
    layout: &Layout {
        name: "granitemoe",
        router: "block_sparse_moe.router.layer",
        experts: ExpertStorage::Stacked([
            "block_sparse_moe.input_linear.weight",
            "block_sparse_moe.output_linear.weight",
        ]),
        ..llama::LAYOUT
    },
    experts: Some(Experts::new(8, 2)),
    ..GRANITE
};
