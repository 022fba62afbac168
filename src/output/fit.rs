//! Whether a model fits, as a table.

use std::fmt;

use crate::{Fit, units};

/// What WebGPU promises for one buffer. A browser may grant more.
const BROWSER_BUFFER_BYTES: u64 = 256 << 20;

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of = |limit: Option<u64>| limit.map(|bytes| format!("of {}", units::bytes(bytes)));
        let in_browser = format!(
            "{} the {} that every browser allows",
            if self.largest_buffer_bytes > BROWSER_BUFFER_BYTES { "past" } else { "within" },
            units::bytes(BROWSER_BUFFER_BYTES)
        );
        let of_buffer =
            of(self.buffer_limit_bytes).map(|limit| format!("{limit}, and ")).unwrap_or_default() + &in_browser;
        let lines = [
            ("weights", units::bytes(self.weights_bytes), String::new()),
            ("cache", units::bytes(self.kv_bytes), format!("for {} tokens in each sequence", self.tokens)),
            ("working memory", units::bytes(self.working_bytes), String::new()),
            ("in all", units::bytes(self.total_bytes()), of(self.memory_bytes).unwrap_or_default()),
            ("largest buffer", units::bytes(self.largest_buffer_bytes), of_buffer),
            ("longest context", self.max_context.to_string(), "tokens".to_owned()),
        ];
        for (name, figure, more) in lines {
            writeln!(f, "{}", format!("{name:<16}{figure:>10}  {more}").trim_end())?;
        }
        self.not_modelled
            .iter()
            .try_for_each(|what| writeln!(f, "not modelled: {}", super::terminal::printable(what)))?;
        if self.fits { writeln!(f, "\nIt fits.") } else { writeln!(f, "\nIt does not fit; try {}.", self.remedy()) }
    }
}
