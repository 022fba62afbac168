//! The `//!` lines that open a kernel. `docs/own-kernels.md` describes them for users.

use std::collections::BTreeMap;

use strum::VariantNames;

use super::{
    Arithmetic,
    formula::{Formula, Names, Number, split_list},
    templates,
};
use crate::{Error, Result};

/// Far above real use, for bindings as for passes.
pub const MAX_ITEMS: usize = 32;

const KEYS: [&str; 6] = ["bindings", "include", "scratch", "grid", "threads", "arithmetic"];

const EXAMPLE: &str = "//! bindings: a, b, c\n//! grid: N / 16, M / 16, BATCH";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Header {
    /// In slot order.
    pub bindings: Vec<Declared>,
    /// Files of `shaders/common/` to append. With any, the harness also declares the bindings.
    pub includes: Vec<String>,
    /// For each scratch binding, its size in bytes.
    pub scratch: BTreeMap<String, Formula>,
    /// One for each dispatch, in order.
    pub grids: Vec<Grid>,
    /// The size of a block, in HIP. WGSL has its own attribute for that.
    pub threads: Option<Sides>,
    /// The unit that multiplies.
    pub arithmetic: Option<Arithmetic>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Declared {
    pub name: String,
    /// How many elements the shader would like to move at a time.
    pub width: u64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Grid {
    pub entry: Option<String>,
    pub sides: Sides,
}

/// For x, and perhaps y and z.
#[derive(Debug, Clone, PartialEq)]
pub struct Sides(Vec<Formula>);

impl Header {
    /// An error comes with its line number.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        let mut header = Self::default();
        for (line, text) in (1..).zip(text.lines()) {
            if let Some(entry) = text.trim().strip_prefix("//!") {
                header.add(entry).map_err(|why| (line, why))?;
            }
        }
        if header.bindings.is_empty() || header.grids.is_empty() {
            return Err((
                1,
                format!(
                    "a kernel must come with a TOML file, or open with its bindings and its grid, such as\n{EXAMPLE}"
                ),
            ));
        }
        Ok(header)
    }

    pub fn slot(&self, name: &str) -> Option<u32> {
        (0..).zip(&self.bindings).find(|(_, binding)| binding.name == name).map(|(slot, _)| slot)
    }

    fn add(&mut self, entry: &str) -> Result<(), String> {
        let entry = entry.split("//").next().unwrap_or(entry);
        let (key, value) =
            entry.split_once(':').ok_or("a header line reads `//! key: value`; start a comment with //")?;
        let items = split_list(value);
        match key.split_whitespace().collect::<Vec<_>>()[..] {
            ["bindings"] => self.bindings = items.map(Declared::parse).collect::<Result<_, _>>()?,
            ["include"] => {
                for name in items {
                    if !templates::LIBRARIES.contains(&name) {
                        return Err(Error::unknown("include", name, templates::LIBRARIES).to_string());
                    }
                    self.includes.push(name.to_owned());
                }
            }
            ["scratch"] => {
                for item in items {
                    let (name, bytes) = item.split_once('=').ok_or("scratch reads `name = BYTES`")?;
                    self.scratch.insert(name.trim().to_owned(), Formula(bytes.to_owned()));
                }
            }
            ["grid", ref entry @ ..] if entry.len() <= 1 => {
                self.grids
                    .push(Grid { entry: entry.first().map(|&name| name.to_owned()), sides: Sides::parse(items)? });
            }
            ["threads"] => self.threads = Some(Sides::parse(items)?),
            ["arithmetic"] => self.arithmetic = Some(arithmetic(value.trim())?),
            _ => return Err(Error::unknown("header key", key.trim(), KEYS).to_string()),
        }
        if self.bindings.len().max(self.grids.len()).max(self.includes.len()).max(self.scratch.len()) > MAX_ITEMS {
            return Err(format!("the header passes the limit of {MAX_ITEMS} of each kind of entry"));
        }
        Ok(())
    }
}

pub fn arithmetic(name: &str) -> Result<Arithmetic, String> {
    name.parse().map_err(|_| Error::unknown("arithmetic", name, Arithmetic::VARIANTS).to_string())
}

impl Declared {
    fn parse(item: &str) -> Result<Self, String> {
        let (name, width) = item.split_once('*').unwrap_or((item, "1"));
        match width.trim().parse() {
            Ok(width @ (1 | 4 | 8 | 32)) => Ok(Self { name: name.trim().to_owned(), width }),
            _ => Err(format!("the width in `{item}` must be 4 or 8, or 32 for quantised weights")),
        }
    }
}

impl Sides {
    pub fn parse<'a>(items: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let sides: Vec<_> = items.map(|side| Formula(side.to_owned())).collect();
        if !(1..=3).contains(&sides.len()) {
            return Err("give one to three sides, such as `N / 16, M / 16, BATCH`".to_owned());
        }
        Ok(Self(sides))
    }

    /// A side that is too large for any device saturates.
    pub fn sizes(&self, names: Names) -> Result<[u32; 3], String> {
        let mut all = [1; 3];
        for (side, formula) in all.iter_mut().zip(&self.0) {
            *side = formula.size(names)?.try_into().unwrap_or(u32::MAX);
        }
        Ok(all)
    }

    /// From constants that are all whole numbers.
    pub fn evaluate(&self, constant: &dyn Fn(&str) -> Option<u32>) -> Result<[u32; 3], String> {
        self.sizes(&|name| constant(name).map(|value| Number::Whole(value.into())))
    }
}

impl Formula {
    /// A size, from constants that are all whole numbers.
    pub fn evaluate(&self, constant: &dyn Fn(&str) -> Option<u32>) -> Result<u64, String> {
        self.size(&|name| constant(name).map(|value| Number::Whole(value.into())))
    }
}
