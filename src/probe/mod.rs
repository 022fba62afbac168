//! What shaders and sensors can find out about the device itself: its clock, its subgroups and its compute units.

mod clock_watch;
mod sensors;
mod staircase;
mod subgroup;

pub use self::{
    clock_watch::ClockWatch,
    sensors::{Readings, Watched},
    staircase::find as count_units,
    subgroup::observe as observe_subgroups,
};
