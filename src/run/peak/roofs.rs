//! The device's own roofline, and where a row stands under it.

use crate::{
    Cache, Row, Status,
    kernel::Arithmetic,
    measure::Warning,
    record::figures,
    run::{Layout, report},
    workload::{Dtype, Graph, Step},
};

/// Two measurements of one rate differ by up to this much.
const MAX_SHARE: f64 = 1.03;

/// The memory peak is the higher of these.
pub const MEMORY: [&str; 2] = ["peak/f32/kind=read", "peak/f32/kind=copy"];

/// The id of the peak of the unit that runs `step`, and that unit's FLOPs for each of the step's.
pub fn unit(step: &Step, arithmetic: Arithmetic) -> Option<(&'static str, f64)> {
    Some(match arithmetic {
        Arithmetic::F32 => ("peak/f32/kind=fma", 1.0),
        Arithmetic::F16 => ("peak/f16/kind=fma", 1.0),
        Arithmetic::F32Matrix => ("peak/f32/kind=matrix", 1.0),
        // Twice as fast on GeForce cards.
        Arithmetic::F16Matrix if step.precision().acc == Dtype::F16 => ("peak/f16/kind=matrix,acc=f16", 1.0),
        Arithmetic::F16Matrix => ("peak/f16/kind=matrix", 1.0),
        Arithmetic::SplitF16Matrix => ("peak/f16/kind=matrix", 3.0),
        // How many integer instructions a FLOP takes is up to the compiler.
        Arithmetic::SoftFloat => return None,
    })
}

/// Gives a timed row of our own kernels its share of the `peaks`.
pub fn place(row: &mut Row, graph: &Graph, layout: &Layout, peaks: &[Row]) {
    let units: Option<Vec<_>> = layout.steps.iter().map(|step| step.arithmetic).collect();
    if let Some(units) = units.filter(|_| row.status == Status::Ok && !row.is_vendor()) {
        place_with(row, graph, &units, peaks);
    }
}

/// Each step takes at least the longer of its arithmetic and its traffic. The share is the sum of
/// those least times over the time measured.
fn place_with(row: &mut Row, graph: &Graph, units: &[Arithmetic], peaks: &[Row]) -> Option<()> {
    let gbps = figures::memory_peak_gbps(peaks)?;
    let (mut computing_ms, mut moving_ms) = (0.0, 0.0);
    for ((_, step), &arithmetic) in graph.steps.iter().zip(units) {
        let (id, cost) = unit(step, arithmetic)?;
        let tflops = peaks.iter().filter(|peak| peak.id == id).find_map(figures::tflops)?;
        match (cost * step.flops() / tflops / 1e9, step.bytes_moved() / gbps / 1e6) {
            (compute, memory) if compute >= memory => computing_ms += compute,
            (_, memory) => moving_ms += memory,
        }
    }
    let by_memory = moving_ms > computing_ms;
    row.bound_by = Some(if by_memory { "memory" } else { "compute" }.to_owned());
    // Inputs that stay in the cache are not held to the memory's rate.
    if !(by_memory && row.cache == Cache::Hot) {
        let share = (computing_ms + moving_ms) / row.median_ms?;
        row.peak_share = Some(share);
        row.warnings.extend((share > MAX_SHARE).then(|| report::note(&Warning::AbovePeak { share })));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workload;

    /// On a device of 10 TFLOPS in f32, 60 on the matrix units, and 1000 GB/s.
    fn placed(id: &str, unit: Arithmetic, median_ms: f64, cache: Cache) -> (Option<f64>, String, usize) {
        let peak = |id: &str, tflops, gbps| Row { id: id.into(), status: Status::Ok, tflops, gbps, ..Row::default() };
        let peaks = [
            peak("peak/f32/kind=fma", Some(10.0), None),
            peak("peak/f16/kind=matrix", Some(60.0), None),
            peak("peak/f32/kind=read", None, Some(1000.0)),
            peak("peak/f32/kind=download", None, Some(9000.0)),
        ];
        let mut row = Row { median_ms: Some(median_ms), cache, ..Row::default() };
        place_with(&mut row, &id.parse::<Workload>().unwrap().graph(1.0).unwrap(), &[unit], &peaks);
        let percent = row.peak_share.map(|share| (100.0 * share).round());
        (percent, row.bound_by.unwrap_or_default(), row.warnings.len())
    }

    #[test]
    fn a_row_is_held_against_the_unit_that_bounds_it() {
        let (square, thin) = ("gemm/f32/m=1000", "gemm/f32/m=1,n=5000,k=5000");
        assert_eq!(placed(square, Arithmetic::F32, 0.4, Cache::Cold), (Some(50.0), "compute".into(), 0));
        assert_eq!(placed(square, Arithmetic::SplitF16Matrix, 0.4, Cache::Cold), (Some(25.0), "compute".into(), 0));
        assert_eq!(placed(thin, Arithmetic::F32, 0.125, Cache::Cold), (Some(80.0), "memory".into(), 0));
        assert_eq!(placed(square, Arithmetic::F16, 0.4, Cache::Cold), (None, String::new(), 0));
    }

    #[test]
    fn passing_the_peak_is_a_warning_unless_the_cache_explains_it() {
        assert_eq!(placed("gemm/f32/m=1000", Arithmetic::F32, 0.196, Cache::Cold).2, 0);
        assert_eq!(placed("gemm/f32/m=1000", Arithmetic::F32, 0.19, Cache::Hot).2, 1);
        assert_eq!(placed("gemm/f32/m=1,n=5000,k=5000", Arithmetic::F32, 0.01, Cache::Hot), (None, "memory".into(), 0));
    }
}
