//! The device's own roofline: where a row stands under its peaks.

use crate::{
    Cache, Row, format::Dtype, measure::Warning, plan::Plan, record::figures, shader::Arithmetic, workload::Step,
};

/// Two measurements of one rate differ by up to this much.
const MAX_SHARE: f64 = 1.03;

pub const PLAIN: &str = "peak/f32/kind=fma";
pub const LAUNCH: &str = "peak/f32/kind=launch";

/// The id of the peak of the unit that runs `step`, and that unit's FLOPs for each of the step's.
pub fn unit(step: &Step, arithmetic: Arithmetic) -> Option<(&'static str, f64)> {
    Some(match arithmetic {
        Arithmetic::F32 => (PLAIN, 1.0),
        Arithmetic::F16 => ("peak/f16/kind=fma", 1.0),
        Arithmetic::Int8Dot => ("peak/f32/kind=int8", 1.0),
        Arithmetic::F32Matrix => ("peak/f32/kind=matrix", 1.0),
        // Twice as fast on GeForce cards.
        Arithmetic::F16Matrix if step.precision().acc == Dtype::F16 => ("peak/f16/kind=matrix,acc=f16", 1.0),
        // Every card that has both multiplies bf16 as fast as f16.
        Arithmetic::F16Matrix | Arithmetic::Bf16Matrix | Arithmetic::ScaledF16Matrix => ("peak/f16/kind=matrix", 1.0),
        Arithmetic::SplitF16Matrix => ("peak/f16/kind=matrix", 3.0),
        // How many integer instructions a FLOP takes is up to the compiler.
        Arithmetic::SoftFloat => return None,
    })
}

/// Gives a timed row its share of the `peaks`, if it is known which unit each of its steps ran on.
pub fn place(row: &mut Row, plan: &Plan, peaks: &[Row]) {
    let passes = plan.graph.passes() as f64;
    let steps = plan.steps.iter().map(|planned| {
        Some((
            planned.parts().last()?,
            planned.code.arithmetic?,
            [planned.flops, planned.bytes].map(|work| passes * work),
        ))
    });
    steps
        .collect::<Option<Vec<_>>>()
        .and_then(|steps| place_with(row, &steps, passes * plan.launches().len() as f64, peaks));
}

/// Each step takes at least the longer of its arithmetic and its traffic. The share is the sum of
/// those least times over the time measured.
/// Each step comes with its FLOPs and its bytes.
fn place_with(row: &mut Row, steps: &[(&Step, Arithmetic, [f64; 2])], launches: f64, peaks: &[Row]) -> Option<()> {
    let gbps = figures::memory_peak_gbps(peaks)?;
    let (mut computing_ms, mut moving_ms) = (0.0, 0.0);
    for &(step, arithmetic, [flops, bytes]) in steps {
        let (id, cost) = unit(step, arithmetic)?;
        let tflops = peaks.iter().filter(|peak| peak.id == id).find_map(figures::tflops)?;
        match (cost * flops / tflops / 1e9, bytes / gbps / 1e6) {
            (compute, memory) if compute >= memory => computing_ms += compute,
            (_, memory) => moving_ms += memory,
        }
    }
    let by_memory = moving_ms > computing_ms;
    let launch_ms = peaks.iter().filter(|peak| peak.id == LAUNCH).find_map(|peak| peak.median_ms).unwrap_or(0.0);
    let by_launches = launches * launch_ms > moving_ms.max(computing_ms);
    row.bound_by = Some(
        if by_launches {
            "launches"
        } else if by_memory {
            "memory"
        } else {
            "compute"
        }
        .to_owned(),
    );
    // Inputs that stay in the cache are not held to the memory's rate.
    if !(by_memory && row.cache == Cache::Hot) {
        let share = (computing_ms + moving_ms) / row.median_ms?;
        row.peak_share = Some(share);
        row.warnings.extend((share > MAX_SHARE).then(|| Warning::AbovePeak { share }.into()));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Status, Workload};

    /// On a device of 10 TFLOPS in f32, 60 on the matrix units, and 1000 GB/s.
    fn placed(id: &str, unit: Arithmetic, median_ms: f64, cache: Cache) -> (Option<f64>, String, usize) {
        let peak = |id: &str, tflops, gbps| Row { id: id.into(), status: Status::Ok, tflops, gbps, ..Row::default() };
        let peaks = [
            peak("peak/f32/kind=fma", Some(10.0), None),
            peak("peak/f16/kind=matrix", Some(60.0), None),
            peak("peak/f32/kind=read", None, Some(1000.0)),
            Row { id: LAUNCH.into(), median_ms: Some(0.002), ..Row::default() },
            peak("peak/f32/kind=download", None, Some(9000.0)),
        ];
        let mut row = Row { median_ms: Some(median_ms), cache, ..Row::default() };
        let step = &id.parse::<Workload>().unwrap().graph(1.0).unwrap().steps[0].1;
        place_with(&mut row, &[(step, unit, [step.flops(), step.bytes_moved()])], 1.0, &peaks);
        let percent = row.peak_share.map(|share| (100.0 * share).round());
        (percent, row.bound_by.unwrap_or_default(), row.warnings.len())
    }

    #[test]
    fn a_row_is_held_against_the_unit_that_bounds_it() {
        let (square, thin) = ("gemm/f32/m=1000", "gemm/f32/m=1,n=5000,k=5000");
        assert_eq!(placed(square, Arithmetic::F32, 0.4, Cache::Cold), (Some(50.0), "compute".into(), 0));
        assert_eq!(placed(square, Arithmetic::SplitF16Matrix, 0.4, Cache::Cold), (Some(25.0), "compute".into(), 0));
        assert_eq!(placed(thin, Arithmetic::F32, 0.125, Cache::Cold), (Some(80.0), "memory".into(), 0));
        assert_eq!(placed("gemm/f32/m=64", Arithmetic::F32, 0.003, Cache::Cold).1, "launches");
        assert_eq!(placed(square, Arithmetic::F16, 0.4, Cache::Cold), (None, String::new(), 0));
    }

    #[test]
    fn passing_the_peak_is_a_warning_unless_the_cache_explains_it() {
        assert_eq!(placed("gemm/f32/m=1000", Arithmetic::F32, 0.196, Cache::Cold).2, 0);
        assert_eq!(placed("gemm/f32/m=1000", Arithmetic::F32, 0.19, Cache::Hot).2, 1);
        assert_eq!(placed("gemm/f32/m=1,n=5000,k=5000", Arithmetic::F32, 0.01, Cache::Hot), (None, "memory".into(), 0));
    }
}
