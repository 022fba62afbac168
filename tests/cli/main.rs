//! Tests of the `wgbench` command, on real drivers.

mod commands;
mod dump;
mod faults;
mod input;
mod kernels;
mod radv;
mod record;
mod rig;
mod sandbox;
mod transformer;
mod tune;
