//! The parameters that a run gives its kernel: some fixed, and some tried in every combination.

use crate::{Error, Result, kernel::Choice, shader::Params, workload::MAX_ROWS};

pub struct Sweep<'a> {
    pub fixed: &'a [(String, u32)],
    pub swept: &'a [(String, Vec<u32>)],
}

impl Sweep<'_> {
    pub fn is_empty(&self) -> bool {
        self.fixed.is_empty() && self.swept.is_empty()
    }

    /// Refuses what could not be run on each of `rows`.
    pub fn check(&self, rows: usize) -> Result<()> {
        let count = self.swept.iter().fold(rows, |count, (_, values)| count.saturating_mul(values.len()));
        if count > MAX_ROWS {
            return Err(Error::Input(format!("the sweep passes the limit of {MAX_ROWS} rows; give fewer values")));
        }
        let mut seen = std::collections::HashSet::new();
        let mut names = self.fixed.iter().map(|fixed| &fixed.0).chain(self.swept.iter().map(|swept| &swept.0));
        match names.find(|name| !seen.insert(name.to_lowercase())) {
            Some(name) => Err(Error::Input(format!("`{name}` is given twice; give it once, in --param or --sweep"))),
            None => Ok(()),
        }
    }

    pub fn names(&self, kernel: &Choice) -> Vec<String> {
        self.swept.iter().map(|(name, _)| kernel.spelling(name)).collect()
    }

    /// `base` under each combination. The first name changes slowest.
    pub fn combinations(&self, base: &Params, kernel: &Choice) -> Vec<Params> {
        let with = |params: &Params, name: &str, value: u32| {
            params.clone().into_iter().chain([(kernel.spelling(name), value)]).collect()
        };
        let fixed = self.fixed.iter().fold(base.clone(), |params, (name, value)| with(&params, name, *value));
        self.swept.iter().fold(vec![fixed], |all, (name, values)| {
            all.iter().flat_map(|params| values.iter().map(|&value| with(params, name, value))).collect()
        })
    }
}
