//! A TOML file that says how to call shaders which have no header of ours, and which stay as they are.
//! `docs/own-kernels.md` describes it for users.

mod file;
mod launches;
mod layout;
mod starter;

use std::collections::BTreeMap;

use self::file::{Item, Value};
pub use self::starter::starter;
use super::overrides;
use crate::{
    Error, Result,
    shader::{
        Arithmetic, Params, Source,
        header::{self, MAX_ITEMS},
        text::{self, Language},
    },
};

/// A `[[pass]]` takes what it leaves out of these from the top of the file.
const PASS_KEYS: [&str; 7] = ["source", "entry", "grid", "bindings", "uniforms", "immediates", "overrides"];
const FILE_KEYS: [&str; 4] = ["pass", "scratch", "params", "arithmetic"];
const TABLES: [&str; 6] = ["bindings", "uniforms", "immediates", "overrides", "scratch", "params"];

#[derive(Debug)]
pub struct Manifest {
    file: Item,
    /// One for each dispatch, in order.
    passes: Vec<Item>,
    /// By the name that the file gives them.
    sources: BTreeMap<String, Source>,
    pub arithmetic: Option<Arithmetic>,
}

/// Gives the path and the text of a file that a manifest names.
pub type Reader<'a> = &'a mut dyn FnMut(&str) -> Result<(String, String)>;

impl Manifest {
    /// `operands` are the names that a variable may be bound to, beside the file's own scratch.
    pub fn parse(path: &str, text: &str, operands: &[&str], read: Reader) -> Result<Self> {
        let file = Item::parse(path, text)?;
        file.only("key", &[&PASS_KEYS[..], &FILE_KEYS].concat())?;
        let passes = match file.get("pass").map(|pass| (pass, &pass.value)) {
            None => vec![file.clone()],
            Some((_, Value::List(passes))) if (1..=MAX_ITEMS).contains(&passes.len()) => {
                let complete = |pass: &Item| pass.only("key of a pass", &PASS_KEYS).map(|()| pass.over(&file));
                passes.iter().map(complete).collect::<Result<_>>()?
            }
            Some((pass, _)) => {
                return Err(pass.error(format!("write [[pass]] above each, up to the limit of {MAX_ITEMS}")));
            }
        };
        let mut sources = BTreeMap::new();
        for pass in &passes {
            let mut tables = TABLES.iter().filter_map(|key| pass.get(key));
            if let Some(item) = tables.find(|item| !matches!(item.value, Value::Table(_))) {
                return Err(item.error(format!("`{0}` must be a table; write [{0}] above its entries", item.key)));
            }
            required(pass, "grid", "\"N / 16, M / 16\"")?;
            let source = required(pass, "source", "\"matmul.wgsl\"")?;
            if !sources.contains_key(source.text()?) {
                let (label, text) = read(source.text()?).map_err(|error| source.error(error))?;
                sources.insert(source.text()?.to_owned(), Source::from_user(&label, &text).into_wgsl()?);
            }
        }
        let arithmetic = file.get("arithmetic").map(|it| header::arithmetic(it.text()?).map_err(|why| it.error(why)));
        let manifest = Self { arithmetic: arithmetic.transpose()?, file, passes, sources };
        manifest.check_names(operands).map(|()| manifest)
    }

    /// Refuses a name that no shader declares, and a binding to something that there is not.
    fn check_names(&self, operands: &[&str]) -> Result<()> {
        let (mut variables, mut constants) = (Vec::new(), Vec::new());
        for source in self.sources.values() {
            variables.extend(variable_names(&source.text).into_iter().map(|(name, _)| name));
            constants.extend(overrides::declarations(&source.text).into_iter().map(|it| it.name));
        }
        let scratch = self.file.section("scratch").iter().map(|item| item.key.as_str());
        let targets: Vec<_> = operands.iter().copied().chain(scratch).collect();
        for pass in &self.passes {
            for (table, what, declared) in [
                ("bindings", "variable", &variables),
                ("uniforms", "variable", &variables),
                ("overrides", "override or constant", &constants),
            ] {
                if let Some(item) = pass.section(table).iter().find(|item| !declared.contains(&item.key)) {
                    let (name, declared) = (&item.key, declared.join(", "));
                    return Err(item.error(format!("the shader has no {what} `{name}`; it has: {declared}")));
                }
            }
            for item in pass.section("bindings") {
                if !targets.contains(&item.text()?) {
                    return Err(item.error(Error::unknown("operand or scratch", item.text()?, &targets)));
                }
            }
        }
        let is_count = |item: &&Item| item.text().is_ok_and(|text| text.parse::<u32>().is_ok());
        let bad = self.file.section("params").iter().find(|item| !is_count(item));
        bad.map_or(Ok(()), |item| Err(item.error(format!("`{}` must be a whole number", item.key))))
    }

    pub fn binds(&self, operand: &str) -> bool {
        self.passes.iter().flat_map(|pass| pass.section("bindings")).any(|item| item.text() == Ok(operand))
    }

    /// What `--param` and `--sweep` may set: whatever the shaders or this file set to a plain number.
    pub fn params(&self) -> Params {
        let own = self.sources.values().flat_map(|source| text::literals(&source.text, Language::Wgsl));
        let mut params: Params = own.map(|literal| (literal.name, literal.value)).collect();
        let mut by_file = BTreeMap::new();
        for item in self.passes.iter().flat_map(|pass| pass.section("overrides")).chain(self.file.section("params")) {
            let value = match item.text() {
                Ok(flag @ ("true" | "false")) => Some(u32::from(flag == "true")),
                text => text.ok().and_then(|text| text.parse().ok()),
            };
            // What two passes set differently is no one parameter.
            by_file.entry(&item.key).and_modify(|known| *known = value.filter(|_| *known == value)).or_insert(value);
        }
        for (name, value) in by_file {
            params.remove(name);
            params.extend(value.map(|value| (name.clone(), value)));
        }
        params
    }

    /// The names in the values that the shaders are given. They can know nothing else of the workload.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let tables =
            self.passes.iter().flat_map(|pass| ["uniforms", "immediates", "overrides"].map(|key| pass.get(key)));
        let sizes = self.passes.iter().filter_map(|pass| pass.get("grid")).flat_map(Item::texts).flat_map(text::words);
        // A shader finds its place in the batch from the grid alone.
        tables.flatten().flat_map(Item::texts).flat_map(text::words).chain(sizes.filter(|&word| word == "BATCH"))
    }
}

fn required<'a>(pass: &'a Item, key: &str, example: &str) -> Result<&'a Item> {
    pass.get(key).ok_or_else(|| pass.error(format!("`{key}` is missing; add a line such as {key} = {example}")))
}

/// The buffers that a shader declares, each with its line. Its text tells them before its overrides have values.
fn variable_names(wgsl: &str) -> Vec<(String, usize)> {
    let code = text::without_comments(wgsl, Language::Wgsl);
    let tokens: Vec<_> = text::tokens(&code).collect();
    let declared = tokens.windows(3).enumerate().filter(|(_, it)| {
        matches!([it[0].text, it[1].text, it[2].text], ["var", "<", "storage" | "uniform" | "immediate"])
    });
    let names = declared.filter_map(|(at, _)| tokens[at..].iter().skip_while(|it| it.text != ">").nth(1));
    names.map(|name| (name.text.to_owned(), text::line_at(wgsl, name.at))).collect()
}
