//! Whether a bench line that has no line end is whole. A program that is killed leaves its last line cut short, and
//! what remains of `-k 4096` reads well as `-k 40`.

use std::collections::HashMap;

use super::form::Form;

pub(super) const CUT_SHORT: &str = "a line that is cut short";

/// A number that has lost its last digits would still be valid after these.
const SIZES: [&str; 8] = ["m", "n", "k", "sizem", "sizen", "sizek", "batch", "batch_count"];

/// The flags of a bench line, without their dashes. A line of another form has none.
#[derive(Default)]
pub(super) struct Flags<'a>(pub Vec<(&'a str, &'a str)>);

/// The names of the flags in the last whole line of each form and function.
#[derive(Default)]
pub(super) struct Precedents(HashMap<(Form, String), Vec<String>>);

impl Flags<'_> {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| *name)
    }

    fn function(&self) -> String {
        self.0.iter().find(|(name, _)| ["f", "function"].contains(name)).map_or("", |(_, value)| value).to_owned()
    }
}

impl Precedents {
    pub fn learn(&mut self, form: Form, flags: &Flags) {
        let known = self.0.entry((form, flags.function())).or_default();
        if !flags.names().eq(known.iter().map(String::as_str)) {
            *known = flags.names().map(str::to_owned).collect();
        }
    }

    /// `is_repeat` says that an earlier line gave the very same call.
    pub fn may_be_cut(&self, form: Form, flags: &Flags, is_repeat: bool) -> bool {
        let Some(last) = flags.names().last() else { return false };
        let has = |wanted: &str| flags.names().any(|name| name == wanted);
        let stops_early = self.0.get(&(form, flags.function())).is_some_and(|whole| {
            whole.len() > flags.0.len() && flags.names().zip(whole).all(|(name, theirs)| name == theirs)
        });
        // A person may leave flags out, but a library that logs a leading dimension goes on at least to these.
        let function = flags.function();
        let lacks_flag = (has("lda") && !has("ldc"))
            || (has("lda") && (form.is_hipblaslt() || function.contains("_ex")) && !has("compute_type"))
            || (function.contains("batched") && !has("batch_count") && !has("batch"));
        stops_early || (!is_repeat && (lacks_flag || SIZES.contains(&last)))
    }
}
