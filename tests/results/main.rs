//! Tests of what is done with records: `compare`, `report` and fleets.

mod calls;
mod cards;
mod compare;
mod figures;
mod fleet;
mod kinds;
mod models;
mod predictions;
mod records;
mod report;
#[path = "../cli/sandbox.rs"]
#[allow(dead_code, reason = "shared with the other tests, which use the rest")]
mod sandbox;
mod shapes;
