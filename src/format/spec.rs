//! How flags, ids and files name a format.

use std::fmt;

use strum::IntoEnumIterator;

use super::Format;
use crate::fields::{Field, Fields, SpecError};

/// The group of `int4`, unless one is asked for.
const DEFAULT_GROUP: u16 = 32;
/// ONNX allows any power of two from 16 on.
const GROUPS: [&str; 7] = ["16", "32", "64", "128", "256", "512", "1024"];

impl Format {
    /// What a spec calls weights that have the type of the activations.
    pub const DENSE: &str = "dense";

    /// What `--weights` may name, each with its default group.
    pub fn quantised() -> impl Iterator<Item = Self> {
        let with_default = |format| if let Self::Int4(_) = format { Self::Int4(DEFAULT_GROUP) } else { format };
        Self::iter().map(with_default).filter(|&format| format.is_quantised() && format != Self::Activations)
    }

    pub fn quantised_names() -> Vec<String> {
        Self::quantised().map(|format| format.to_string()).collect()
    }

    /// The quantised format called `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::quantised().find(|format| format.layout().name.eq_ignore_ascii_case(name))
    }

    /// Its name, and its group where that is not the default: `int4-128`.
    pub fn name_with_group(self) -> String {
        let is_default = Self::named(self.layout().name) == Some(self);
        self.scale_group().filter(|_| !is_default).map_or_else(|| self.to_string(), |group| format!("{self}-{group}"))
    }

    pub fn named_with_group(text: &str) -> Option<Self> {
        let Some((name, group)) = text.split_once('-') else { return Self::named(text) };
        Self::named(name)?.with_group(group.parse().ok()?)
    }

    /// The format, dense or quantised, that has this `number` in a GGUF file.
    pub fn from_ggml(number: u32) -> Option<Self> {
        Self::iter().find(|format| format.layout().ggml == Some(number))
    }

    /// The same format with a scale for each `group` weights, if its groups can be chosen.
    pub fn with_group(self, group: u16) -> Option<Self> {
        match self {
            _ if !GROUPS.contains(&group.to_string().as_str()) => None,
            Self::Int4(_) => Some(Self::Int4(group)),
            Self::Int8(_) => Some(Self::Int8(Some(group))),
            Self::Fp8(_) => Some(Self::Fp8(Some(group))),
            _ => None,
        }
    }

    /// The same format with each group that it can have.
    pub fn in_every_group(self) -> impl Iterator<Item = Self> {
        GROUPS.into_iter().filter_map(move |group| self.with_group(group.parse().ok()?))
    }

    /// The format of the weights that a spec asks for, if it asks for any.
    pub fn of_weights(fields: &Fields) -> Result<Option<Self>, SpecError> {
        let names = Self::quantised_names();
        let unknown = |name: &str| {
            SpecError::new(
                "weights",
                crate::Error::unknown("format of weights", name, names.iter().map(String::as_str).chain([Self::DENSE])),
            )
        };
        let format = fields
            .text("weights")
            .filter(|name| name != Self::DENSE)
            .map(|name| Self::named(&name).ok_or_else(|| unknown(&name)))
            .transpose()?;
        let Some(group) = fields.choice("group_size", &GROUPS)?.and_then(|size| size.parse().ok()) else {
            return Ok(format);
        };
        let why = "`group_size` is for `weights` int4, int8 and fp8; other formats have their own";
        format.and_then(|format| format.with_group(group)).map(Some).ok_or_else(|| SpecError::new("group_size", why))
    }

    /// How a workload's id names `weights`. Dense weights leave the id and the record as they are.
    pub fn fields(weights: Option<Self>) -> Vec<Field> {
        let group = match weights {
            Some(Self::Int4(group)) => Some(Field::unless("group_size", group, DEFAULT_GROUP)),
            Some(Self::Int8(Some(group)) | Self::Fp8(Some(group))) => Some(Field::always("group_size", group)),
            _ => None,
        };
        weights.map(|format| Field::always("weights", format.to_string())).into_iter().chain(group).collect()
    }

    /// Refuses rows of `length`, which the spec calls `key`, unless they are whole blocks.
    pub fn check_row(self, key: &str, length: u64) -> Result<(), SpecError> {
        let block = self.block_elements();
        if length.is_multiple_of(block) {
            return Ok(());
        }
        let fits = |other: &Self| length.is_multiple_of(other.block_elements());
        let other = Self::quantised().find(fits).map(|other| format!("--weights {other}, or ")).unwrap_or_default();
        let why = format!(
            "`{key}` is {length}, which is no whole number of {self}'s blocks of {block}; use {other}a size such as {}",
            length.next_multiple_of(block)
        );
        Err(SpecError::new(key, why))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.layout().name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_is_found_by_its_name_and_by_its_number() {
        for format in Format::quantised() {
            assert_eq!(Format::named(&format.to_string().to_uppercase()), Some(format));
            assert_eq!(
                format.layout().ggml.and_then(Format::from_ggml),
                format.scale_group().is_none().then_some(format)
            );
        }
        assert_eq!([30, 13, 9].map(Format::from_ggml), [Some(Format::Bf16), Some(Format::Q5K), None]);
    }
}
