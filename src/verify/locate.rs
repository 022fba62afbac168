//! Finds the wrong elements of an output, once the device has counted some.

use super::{
    bounds::Tolerance,
    fault::{Element, Mismatch, SHOWN},
    host,
};
use crate::{Result, backend::Job, workload::View};

/// How many elements are fetched at a time.
const PIECE_ELEMENTS: u64 = 1 << 20;

/// Adds to `mismatch` the places at which `got` is not `expected`. Both start at `origin` in the whole output.
pub async fn add_places(
    job: &mut Job,
    outputs: ([View; 2], [u64; 4]),
    tolerance: &Tolerance,
    mismatch: &mut Mismatch,
) -> Result<()> {
    each_row(job, outputs, tolerance, |row| {
        let wrong = || row.iter().filter(|(_, error)| *error > tolerance.bound).map(|(element, _)| element);
        mismatch.first.extend(wrong().take(SHOWN - mismatch.first.len()).copied());
        let [batch, head, line, _] = row[0].0.at;
        mismatch.pattern.add([batch, head, line], &wrong().map(|it| it.at[View::COL]).collect::<Vec<_>>());
    })
    .await
}

/// Reads both outputs back, and gives `visit` the elements of each row in turn, with their errors.
pub async fn each_row(
    job: &mut Job,
    ([got, expected], origin): ([View; 2], [u64; 4]),
    tolerance: &Tolerance,
    mut visit: impl FnMut(&[(Element, f64)]),
) -> Result<()> {
    let mut pending = vec![([got, expected], origin)];
    while let Some((views @ [got, expected], origin)) = pending.pop() {
        if let Some(dim) = (0..View::COL).find(|&dim| got.shape[dim] > 1 && got.elements() > PIECE_ELEMENTS) {
            let (extent, half, mut later) = (got.shape[dim], got.shape[dim] / 2, origin);
            later[dim] += half;
            pending.push((views.map(|view| view.narrow(dim, &(half..extent))), later));
            pending.push((views.map(|view| view.narrow(dim, &(0..half))), origin));
            continue;
        }
        let held = host::read(job, &[got, expected]).await?;
        let (got_at, expected_at) = (&held[0], &held[1]);
        for [batch, head, row, _] in got.narrow(View::COL, &(0..1)).positions() {
            let whole = |col: u64| std::array::from_fn(|dim| origin[dim] + [batch, head, row, col][dim]);
            let wanted: Vec<f64> = (0..got.cols()).map(|col| expected_at([batch, head, row, col]).into()).collect();
            let error = tolerance.errors_in(&wanted);
            let element = |(col, &expected)| {
                let got = f64::from(got_at([batch, head, row, col]));
                (Element { at: whole(col), expected, got }, error(got, expected))
            };
            visit(&(0..).zip(&wanted).map(element).collect::<Vec<_>>());
        }
    }
    Ok(())
}
