//! Whether a device keeps subnormal numbers, and how fast it is on them.

use std::sync::Arc;

use serde_json::json;

use super::{
    Builder, Load, OUTPUT, Word, Words,
    arithmetic::{CHAINS, STEPS_PER_TRIP, THREADS},
};
use crate::{Error, Result, format::Dtype, workload::Numbers};

/// A chain starts below 80 and climbs by 896: it stays among the 1,023 subnormal numbers of f16.
const TRIPS: u32 = 56;

/// The bits of 1, of the normal number whose last place is worth 1, and of the least subnormal.
const F32: [u32; 3] = [0x3f80_0000, 0x4b00_0000, 1];
const TWO_F16: [u32; 3] = [0x3c00_3c00, 0x6400_6400, 0x0001_0001];

impl Builder<'_> {
    pub(super) fn subnormal(&mut self, numbers: Numbers, dtype: Dtype) -> Result<Load> {
        let f16 = dtype == Dtype::F16;
        if f16 && self.target.packs(dtype) {
            return Err(Error::Unsupported("needs the shader-f16 feature".to_owned()));
        }
        let ([one, normal, least], width) = if f16 { (TWO_F16, 2) } else { (F32, 1) };
        let subnormal_lanes = match numbers {
            Numbers::Normal => 0b00,
            Numbers::Mixed => 0b10,
            Numbers::Subnormal => 0b11,
        };
        let (steps, args) = (TRIPS * STEPS_PER_TRIP, [TRIPS, subnormal_lanes, one, normal, least]);
        let flops_per_group = f64::from(2 * width * THREADS * CHAINS as u32 * steps);
        let groups = self.groups(flops_per_group, width.into());
        let results = self.words("results", u64::from(groups * THREADS));
        let launch = self.launch("subnormal", json!({"f16": f16}), &[(OUTPUT, results)], &args, [groups, THREADS])?;
        let word = |flushes: bool| -> Word {
            Arc::new(move |index| {
                let ends = (0..CHAINS as u32).map(|chain| (1 + index % 64 + chain + steps) * least);
                match subnormal_lanes >> (index % 2) & 1 {
                    0 => ends.map(|end| normal + end).fold(index + 1, u32::wrapping_add),
                    _ if flushes => index + 1,
                    _ => ends.fold(index + 1, u32::wrapping_add),
                }
            })
        };
        let words = match numbers {
            Numbers::Normal => Words::Fixed(word(false)),
            _ => Words::Subnormal { kept: word(false), flushed: word(true) },
        };
        Ok(Load::computing(launch, f64::from(groups) * flops_per_group, results, words))
    }
}
