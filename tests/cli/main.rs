//! Tests of the `wgbench` command, on real drivers.

mod arith;
mod commands;
mod dump;
mod faults;
mod float_instructions;
mod input;
mod kernels;
mod limits;
mod own;
mod radv;
mod record;
mod rig;
mod sandbox;
mod survival;
mod transformer;
mod tune;
