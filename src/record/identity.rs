//! When two rows are measurements of the same thing, which is what a resumed run must know.

use super::Row;

/// How well an earlier row answers a request. The closer match comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Match {
    /// The same kernel ran with the same parameters.
    Code,
    /// The same was asked for. Another release, or a run with other tuning, chose the kernel or its parameters.
    Request,
}

impl Row {
    fn has_code_of(&self, other: &Self) -> bool {
        (&self.id, &self.backend, &self.kernel) == (&other.id, &other.backend, &other.kernel)
    }

    pub(crate) fn is_swept_with(&self, other: &Self) -> bool {
        !self.sweep.is_empty() && self.sweep == other.sweep && self.has_code_of(other)
    }

    /// Whether this earlier row is the measurement that `new` is, or is about to be.
    pub(crate) fn answers(&self, new: &Self) -> Option<Match> {
        let settings = |row: &Self| {
            (
                row.cache,
                row.portable,
                row.runtime_checks,
                row.no_matrix,
                row.unfused,
                row.tokens_in_flight(),
                row.origin(),
            )
        };
        // A kernel that was named says nothing of what a run would have chosen.
        if (&self.id, &self.backend, settings(self)) != (&new.id, &new.backend, settings(new))
            || (self.is_named() && !new.is_named())
        {
            return None;
        }
        if self.kernel == new.kernel && self.params == new.params {
            return Some(Match::Code);
        }
        let is_chosen = !new.is_named() && !new.is_vendor() && !new.is_users();
        let has_kernel = if is_chosen { !self.is_emulated() } else { self.kernel == new.kernel };
        (has_kernel && self.has_parameters_asked_of(new)).then_some(Match::Request)
    }

    fn has_parameters_asked_of(&self, new: &Self) -> bool {
        if self.rung.is_some() || new.rung.is_some() {
            return self.rung == new.rung;
        }
        if !new.sweep.is_empty() {
            return self.sweep == new.sweep && new.sweep.iter().all(|key| self.params.get(key) == new.params.get(key));
        }
        // A row does not say which of its parameters were given, and all of a user's are the file's own.
        self.sweep.is_empty() && !new.is_users() && ![self.overridden, new.overridden].contains(&Some(true))
    }
}
