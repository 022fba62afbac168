//! What shaders and sensors can find out about the device itself: its clock, its subgroups and its compute units.

mod clock_watch;
mod halves;
mod sensors;
mod staircase;
mod subgroup;

pub use self::{
    clock_watch::ClockWatch,
    halves::unpacks_subnormals,
    sensors::{Readings, Watched},
    staircase::find as count_units,
    subgroup::observe as observe_subgroups,
};
