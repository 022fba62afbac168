//! HIP and CUDA: one implementation, over a table of symbols for each. Every library is loaded at
//! run time, so building needs neither SDK.

mod adapter;
mod api;
mod compiler;
mod gpu;
mod graph;
mod job;
mod laps;
mod library;
mod search;
mod vendor;

pub use self::{adapter::Adapter, gpu::Gpu, job::Job, search::prefer_newer_libstdcxx};

#[cfg(test)]
mod tests;
