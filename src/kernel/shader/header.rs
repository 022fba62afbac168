//! The `//!` lines that open a shader. `docs/kernels.md` describes them for users.

use std::collections::BTreeMap;

use super::templates;
use crate::Result;

const EXAMPLE: &str = "//! bindings: a, b, c\n//! grid: N / 16, M / 16, BATCH";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Header {
    /// In slot order.
    pub bindings: Vec<Declared>,
    /// Files of `shaders/common/` to append. With any, the harness also declares the bindings.
    pub includes: Vec<String>,
    /// For each scratch binding, the constant that gives its size in bytes.
    pub scratch: BTreeMap<String, String>,
    /// One for each dispatch, in order.
    pub grids: Vec<Grid>,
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
    /// For x, y and z: a count, then what to divide it by. Each is a number or a constant's name.
    sides: Vec<Vec<String>>,
}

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
            return Err((1, format!("a shader must open with its bindings and its grid, such as\n{EXAMPLE}")));
        }
        Ok(header)
    }

    pub fn slot(&self, name: &str) -> Option<u32> {
        (0..).zip(&self.bindings).find(|(_, binding)| binding.name == name).map(|(slot, _)| slot)
    }

    fn add(&mut self, entry: &str) -> Result<(), String> {
        let (key, value) = entry.split_once(':').ok_or("a header line reads `//! key: value`")?;
        let items = value.split(',').map(str::trim).filter(|item| !item.is_empty());
        match key.split_whitespace().collect::<Vec<_>>()[..] {
            ["bindings"] => self.bindings = items.map(Declared::parse).collect::<Result<_, _>>()?,
            ["include"] => {
                for name in items {
                    if !templates::LIBRARIES.contains(&name) {
                        return Err(crate::Error::unknown("include", name, templates::LIBRARIES).to_string());
                    }
                    self.includes.push(name.to_owned());
                }
            }
            ["scratch"] => {
                for item in items {
                    let (name, bytes) = item.split_once('=').ok_or("scratch reads `name = BYTES`")?;
                    self.scratch.insert(name.trim().to_owned(), bytes.trim().to_owned());
                }
            }
            ["grid", ref entry @ ..] if entry.len() <= 1 => {
                let sides: Vec<_> =
                    items.map(|side| side.split('/').map(|term| term.trim().to_owned()).collect()).collect();
                if !(1..=3).contains(&sides.len()) {
                    return Err("a grid has one to three sides, such as `N / 16, M / 16, BATCH`".to_owned());
                }
                self.grids.push(Grid { entry: entry.first().map(|&name| name.to_owned()), sides });
            }
            _ => {
                return Err(crate::Error::unknown(
                    "header key",
                    key.trim(),
                    ["bindings", "include", "scratch", "grid"],
                )
                .to_string());
            }
        }
        Ok(())
    }
}

impl Declared {
    fn parse(item: &str) -> Result<Self, String> {
        let (name, width) = item.split_once('*').unwrap_or((item, "1"));
        match width.trim().parse() {
            Ok(width @ (1 | 4 | 8)) => Ok(Self { name: name.trim().to_owned(), width }),
            _ => Err(format!("the width in `{item}` must be 4 or 8")),
        }
    }
}

impl Grid {
    /// Division rounds up, so that the grid covers a ragged edge.
    pub fn evaluate(&self, value: impl Fn(&str) -> Result<u32>) -> Result<[u32; 3]> {
        let mut grid = [1; 3];
        for (side, terms) in grid.iter_mut().zip(&self.sides) {
            let values: Vec<u32> = terms.iter().map(|term| value(term)).collect::<Result<_>>()?;
            *side = values.into_iter().reduce(u32::div_ceil).unwrap_or(1);
        }
        Ok(grid)
    }
}
