//! What each row of a record is set beside: the vendor's row, our own, and other parameters of its kernel.

use std::collections::{HashMap, HashSet};

use super::select::{self, Stack, grouped};
use crate::{Cache, Row, record::figures};

/// Rows are set against each other only if they ran the same workload on the same kind of data.
type Conditions<'a> = (&'a str, Cache, u64);

fn conditions(row: &Row) -> Conditions<'_> {
    (&row.id, row.cache, row.input_range.to_bits())
}

type Code<'a> = (&'a str, &'a str, Option<&'a str>);

fn code(row: &Row) -> Code<'_> {
    (&row.id, &row.backend, row.kernel.as_deref())
}

/// An index of one record's rows, so that a report's time grows no faster than their number.
#[derive(Default)]
pub struct Peers<'a> {
    vendor: HashMap<Conditions<'a>, &'a Row>,
    ours_ms: HashMap<Conditions<'a>, f64>,
    /// The parameters in which the rows of one kernel and workload differ.
    varied: HashMap<Code<'a>, HashSet<&'a str>>,
}

impl<'a> Peers<'a> {
    pub fn new(rows: &'a [Row]) -> Self {
        let mut peers = Self::default();
        for same in grouped(rows, |&row| conditions(row)) {
            let key = conditions(same[0]);
            let vendors = same.iter().copied().filter(|row| row.is_vendor());
            peers.vendor.extend(select::measurement(vendors).map(|row| (key, row)));
            let ours = same.iter().filter(|row| matches!(Stack::of(row), Stack::Wgpu | Stack::Native));
            peers.ours_ms.extend(ours.filter_map(|row| figures::time_ms(row)).reduce(f64::min).map(|ms| (key, ms)));
        }
        for twins in grouped(rows, |&row| code(row)).into_iter().filter(|twins| twins.len() > 1) {
            let values = grouped(twins.iter().flat_map(|row| &row.params), |&(key, _)| key);
            let differing = values.into_iter().filter(|same| same.iter().any(|other| other.1 != same[0].1));
            peers.varied.insert(code(twins[0]), differing.map(|same| same[0].0.as_str()).collect());
        }
        peers
    }

    /// The row that stands for the vendor beside `row`.
    pub fn vendor(&self, row: &'a Row) -> Option<&'a Row> {
        self.vendor.get(&conditions(row)).copied()
    }

    /// The speed of `row` as a multiple of the vendor's.
    pub fn against_vendor(&self, row: &'a Row) -> Option<f64> {
        Some(figures::time_ms(self.vendor(row)?)? / figures::time_ms(row)?)
    }

    /// What reports show: that multiple, for our own rows on the card.
    pub fn vendor_share(&self, row: &'a Row) -> Option<f64> {
        self.against_vendor(row).filter(|_| !row.is_vendor() && Stack::of(row) != Stack::Other)
    }

    /// The speed of a user's kernel as a multiple of our best one's.
    pub fn against_ours(&self, row: &'a Row) -> Option<f64> {
        Some(self.ours_ms.get(&conditions(row)).filter(|_| row.is_users())? / figures::time_ms(row)?)
    }

    /// The speed of a row with quantised weights, as a multiple of our best one's on the same work in f16.
    pub fn against_f16(&self, row: &'a Row) -> Option<f64> {
        row.shape.get("weights")?;
        let dense = Row { id: row.id.parse::<crate::Workload>().ok()?.in_f16()?.to_string(), ..row.clone() };
        Some(self.ours_ms.get(&conditions(&dense))? / figures::time_ms(row)?)
    }

    /// Whether its kernel also ran this workload with other parameters.
    pub fn has_twins(&self, row: &'a Row) -> bool {
        self.varied.get(&code(row)).is_some_and(|keys| !keys.is_empty())
    }

    /// Such as `tile_k=8`: each parameter that was swept, or that sets `row` apart from its twins.
    pub fn telling_params(&self, row: &'a Row) -> Vec<String> {
        let varied = self.varied.get(&code(row)).filter(|_| row.rung.is_none());
        let tells = |key: &String| match row.sweep[..] {
            [] => varied.is_some_and(|keys| keys.contains(key.as_str())),
            _ => row.sweep.contains(key),
        };
        row.params.iter().filter(|(key, _)| tells(key)).map(|(key, value)| format!("{key}={value}")).collect()
    }
}
