//! Statistics of samples that are correlated in time.

/// Neighbouring samples share the clock's state, so the interval comes from the medians of this
/// many consecutive blocks, which are nearly independent (the method of batch means).
const BLOCKS: usize = 10;

/// Student's t at 97.5%, for 1 to 9 degrees of freedom.
const STUDENT_T: [f64; BLOCKS - 1] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];

/// `values` must not be empty.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Half the width of the median's 95% interval. One sample has none.
pub fn half_interval(samples: &[f64]) -> Option<f64> {
    let blocks = samples.len().min(BLOCKS);
    let t = STUDENT_T.get(blocks.checked_sub(2)?)?;
    let edge = |block: usize| block * samples.len() / blocks;
    let medians: Vec<f64> = (0..blocks).map(|block| median(&samples[edge(block)..edge(block + 1)])).collect();
    let centre = mean(&medians);
    let variance = medians.iter().map(|median| (median - centre).powi(2)).sum::<f64>() / (blocks - 1) as f64;
    Some(t * (variance / blocks as f64).sqrt())
}

/// The relative change from the first half of `samples` to the second. One sample shows nothing.
pub fn trend(samples: &[f64]) -> f64 {
    match samples.split_at(samples.len() / 2) {
        ([], _) => f64::INFINITY,
        (first, second) => (median(second) / median(first) - 1.0).abs(),
    }
}

/// The relative change between the medians of the last two windows of `history`, whose entries are
/// a moment and a value. A window stretches to hold at least one entry.
pub fn drift(history: &[(f64, f64)], window: f64) -> Option<f64> {
    let last_window = |entries: &[(f64, f64)]| {
        let end = entries.last()?.0;
        let start = entries.partition_point(|&(at, _)| at <= end - window);
        Some((start, median(&entries[start..].iter().map(|&(_, value)| value).collect::<Vec<_>>())))
    };
    let (start, recent) = last_window(history)?;
    let (_, earlier) = last_window(&history[..start])?;
    Some((recent / earlier - 1.0).abs())
}
