//! Tests of the `wgbench` command, on real drivers.

mod arith;
mod commands;
mod docs;
mod dump;
mod faults;
mod float_instructions;
mod input;
mod kernels;
mod layers;
mod library;
mod limits;
mod own;
mod radv;
mod record;
mod rig;
mod sandbox;
mod survival;
mod terminal;
mod transformer;
mod tune;
