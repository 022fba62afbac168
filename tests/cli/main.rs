//! Tests of the `wgbench` command, on real drivers.

mod arith;
mod commands;
mod docs;
mod dump;
mod faults;
mod input;
mod int8;
mod kernels;
mod layers;
mod library;
mod limits;
mod manifest;
mod models;
mod mutations;
mod own;
mod portable;
mod promises;
mod radv;
mod record;
mod sandbox;
mod survival;
mod terminal;
mod transformer;
mod tune;
mod verdicts;
mod weights;
