//! Reads a kernel's TOML file into a tree whose every item knows its line.

use toml::{Spanned, de::DeValue};

use crate::{
    Error, Result,
    shader::{formula::Formula, text},
};

/// A value of the file, under its key if it has one.
#[derive(Debug, Clone)]
pub struct Item {
    pub key: String,
    /// Such as `mine.toml:12`.
    pub place: String,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub enum Value {
    /// A string, a number or a switch, as text.
    Text(String),
    List(Vec<Item>),
    Table(Vec<Item>),
}

impl Item {
    pub fn parse(path: &str, text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let place = |byte: usize| format!("{path}:{}", text::line_at(text, byte));
        let table = toml::de::DeTable::parse(text).map_err(|error| {
            Error::Input(format!("{}: {}", place(error.span().map_or(0, |span| span.start)), error.message()))
        })?;
        Ok(Self::new("", &Spanned::new(0..0, DeValue::Table(table.into_inner())), &place))
    }

    fn new(key: &str, given: &Spanned<DeValue>, place: &dyn Fn(usize) -> String) -> Self {
        let value = match given.get_ref() {
            DeValue::Table(table) => {
                Value::Table(table.iter().map(|(key, value)| Self::new(key.get_ref(), value, place)).collect())
            }
            DeValue::Array(items) => Value::List(items.iter().map(|item| Self::new(key, item, place)).collect()),
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Integer(whole) => Value::Text(
                i64::from_str_radix(whole.as_str(), whole.radix())
                    .map_or(whole.as_str().to_owned(), |it| it.to_string()),
            ),
            DeValue::Float(real) => Value::Text(real.as_str().trim_start_matches('+').to_owned()),
            DeValue::Boolean(flag) => Value::Text(flag.to_string()),
            DeValue::Datetime(moment) => Value::Text(moment.to_string()),
        };
        Self { key: key.to_owned(), place: place(given.span().start), value }
    }

    pub fn error(&self, why: impl std::fmt::Display) -> Error {
        Error::Input(format!("{}: {why}", self.place))
    }

    /// The items of a table. Anything else has none.
    pub fn entries(&self) -> &[Self] {
        if let Value::Table(entries) = &self.value { entries } else { &[] }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|item| item.key == key)
    }

    /// The items of the table `key`, if there is one.
    pub fn section(&self, key: &str) -> &[Self] {
        self.get(key).map_or(&[], Self::entries)
    }

    pub fn text(&self) -> Result<&str> {
        match &self.value {
            Value::Text(text) => Ok(text),
            _ => Err(self.error(format!("`{}` takes one value here, not a list or a table", self.key))),
        }
    }

    pub fn formula(&self) -> Result<Formula> {
        Ok(Formula(self.text()?.to_owned()))
    }

    /// Every text in it, however deep.
    pub fn texts(&self) -> Vec<&str> {
        match &self.value {
            Value::Text(text) => vec![text],
            Value::List(items) | Value::Table(items) => items.iter().flat_map(Self::texts).collect(),
        }
    }

    /// Refuses anything but a table of `valid` keys, so that a typo cannot pass for a default.
    pub fn only(&self, what: &str, valid: &[&str]) -> Result<()> {
        if !matches!(self.value, Value::Table(_)) {
            return Err(self.error(format!("`{}` must be a table of: {}", self.key, valid.join(", "))));
        }
        let stray = self.entries().iter().find(|item| !valid.contains(&item.key.as_str()));
        stray.map_or(Ok(()), |item| Err(item.error(Error::unknown(what, &item.key, valid))))
    }

    /// This item, with what it leaves out taken from `shared`. Tables are merged key by key.
    pub fn over(&self, shared: &Self) -> Self {
        let Value::Table(own) = &self.value else { return self.clone() };
        let merged = own.iter().map(|item| shared.get(&item.key).map_or(item.clone(), |other| item.over(other)));
        let inherited = shared.entries().iter().filter(|item| self.get(&item.key).is_none()).cloned();
        Self { value: Value::Table(merged.chain(inherited).collect()), ..self.clone() }
    }
}
