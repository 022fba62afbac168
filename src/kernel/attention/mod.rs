//! Attention kernels. All are fused: none holds a seq × seq matrix.

mod flash;
mod flash_coop;
mod naive;
pub mod one_token;
mod split_kv;

pub use self::{flash::Flash, flash_coop::FlashCoop, naive::Naive, split_kv::SplitKv};
use super::cost::{Footprint, Trip, Workgroup};
use crate::workload::{AttentionStep, Operation, Step};

/// The size of a head: the columns of Q, an attention step's first input.
fn head_dim(step: &Step) -> u32 {
    step.inputs().first().map_or(1, |(_, q)| q.cols() as u32)
}

/// The size of a head of V, the third input, and so of the output.
fn value_dim(step: &Step) -> u32 {
    step.inputs().get(2).map_or(1, |(_, v)| v.cols() as u32)
}

/// One workgroup of a kernel that takes a tile of queries through the keys.
struct Tile {
    /// Its queries, which are those of `fold` heads, and the keys of one trip.
    rows: u32,
    fold: u32,
    keys: u32,
    /// The columns of its output. A wide head has several such slices.
    columns: u32,
    workgroup: Workgroup,
    trip: Trip,
}

impl Tile {
    /// How many of them cover the output.
    fn count(&self, step: &AttentionStep) -> u64 {
        let ([batch, heads, seq, _], fold) = (step.q.shape, u64::from(self.fold));
        batch * heads / fold * (seq * fold).div_ceil(self.rows.into()) * step.v.cols().div_ceil(self.columns.into())
    }

    /// Its footprint if `splits` workgroups share the keys of each.
    fn footprint(&self, step: &AttentionStep, splits: u32) -> Footprint {
        // Under a mask a tile walks the keys of its last query. Tiles differ then, and the longest may decide.
        let positions = u64::from(self.rows.div_ceil(self.fold));
        let longest = step.depth().min(step.window.map_or(u64::MAX, |window| window + positions));
        let usual = longest.min((step.pairs() / step.q.rows() as f64) as u64 + positions / 2);
        let [most_trips, trips] = [longest, usual].map(|keys| keys.div_ceil(u64::from(splits * self.keys)));
        Footprint {
            workgroups: self.count(step) * u64::from(splits),
            workgroup: self.workgroup,
            trips,
            most_trips,
            trip: Trip { scores: (self.rows * self.keys).into(), ..self.trip },
            // Taking the queries in is as much work as handing the outputs over.
            results: f64::from(self.rows) * (f64::from(self.columns) + step.head_dim() as f64),
            least_bytes: step.bytes_moved(),
            other_launches: (splits > 1).into(),
            other_bytes: if splits > 1 { 4.0 * step.o.elements() as f64 * f64::from(splits) } else { 0.0 },
        }
    }
}
