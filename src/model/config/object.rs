//! One object of a `config.json`, whose values are read by their types. An error names the file, the line and the key.

use serde_json::{Map, Value};

use crate::{Error, Result, fields::MAX_DIMENSION};

/// No object that is read lies deeper.
const MAX_DEPTH: usize = 6;

#[derive(Clone, Copy)]
pub struct Config<'a> {
    name: &'a str,
    text: &'a str,
    pub keys: &'a Map<String, Value>,
    /// The keys of the objects that lead here. They are looked for in `text` only for an error.
    path: [Option<&'a str>; MAX_DEPTH],
}

impl<'a> Config<'a> {
    /// `keys` are those of `text`. Errors call the file `name`.
    pub fn new(name: &'a str, text: &'a str, keys: &'a Map<String, Value>) -> Self {
        Self { name, text, keys, path: [None; MAX_DEPTH] }
    }

    fn offset_of(&self, key: &str) -> usize {
        let keys = self.path.into_iter().flatten().chain([key]);
        keys.fold(0, |from, key| from + self.text[from..].find(&format!("\"{key}\"")).unwrap_or(0))
    }

    pub fn error(&self, key: &str, what: &str) -> Error {
        let line = self.text[..self.offset_of(key)].matches('\n').count() + 1;
        Error::Input(format!("{}:{line}: `{key}` {what}", self.name))
    }

    /// An error that is no one key's.
    pub fn refusal(&self, why: &str) -> Error {
        Error::Input(format!("{}: {why}", self.name))
    }

    /// The keys of the object `key`.
    pub fn within(&self, key: &str) -> Option<Self> {
        let ((key, value), mut path) = (self.keys.get_key_value(key)?, self.path);
        *path.iter_mut().find(|place| place.is_none())? = Some(key);
        Some(Self { keys: value.as_object()?, path, ..*self })
    }

    /// Each key that holds an object, with that object.
    pub fn objects(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.keys.keys().filter_map(move |key| Some((key.as_str(), self.within(key)?)))
    }

    /// The first of `keys` that has a value.
    pub fn first_of<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        keys.iter().copied().find(|key| self.get(key).is_some())
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.keys.get(key).filter(|value| !value.is_null())
    }

    pub fn typed<T>(&self, key: &str, wanted: &str, read: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>> {
        let refuse = |value: &Value| self.error(key, &format!("must be {wanted}, not {value}"));
        self.get(key).map(|value| read(value).ok_or_else(|| refuse(value))).transpose()
    }

    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        self.typed(key, &format!("a whole number from 1 to the limit of {MAX_DIMENSION}"), |value| {
            value.as_u64().filter(|size| (1..=MAX_DIMENSION).contains(size))
        })
    }

    /// A size that may be 0.
    pub fn count(&self, key: &str, limit: u64) -> Result<Option<u64>> {
        self.typed(key, &format!("a whole number up to the limit of {limit}"), |it| {
            it.as_u64().filter(|&count| count <= limit)
        })
    }

    pub fn list(&self, key: &str) -> Result<Option<&'a Vec<Value>>> {
        self.typed(key, "a list", Value::as_array)
    }

    pub fn is_set(&self, key: &str) -> Result<bool> {
        Ok(self.flag(key)? == Some(true))
    }

    pub fn real(&self, key: &str) -> Result<Option<f64>> {
        self.typed(key, "a number", Value::as_f64)
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn word(&self, key: &str) -> Result<Option<&'a str>> {
        self.typed(key, "text", Value::as_str)
    }

    /// The texts in a list, or in a list of lists. An absent key has none.
    pub fn words(&self, key: &str) -> Result<Vec<&'a str>> {
        let items = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let read = |list| items(list).iter().flat_map(items).map(Value::as_str).collect();
        Ok(self.typed(key, "a list of names", read)?.unwrap_or_default())
    }

    /// `default` if `key` is absent, and otherwise the value that was read, which a `null` lacks.
    pub fn or_if_absent<T>(&self, key: &str, read: Option<T>, default: Option<T>) -> Option<T> {
        if self.keys.contains_key(key) { read } else { default }
    }

    pub fn size_or(&self, key: &str, default: Option<u64>) -> Result<Option<u64>> {
        Ok(self.or_if_absent(key, self.size(key)?, default))
    }

    pub fn real_or(&self, key: &str, default: Option<f32>) -> Result<Option<f32>> {
        Ok(self.or_if_absent(key, self.real(key)?.map(|real| real as f32), default))
    }

    /// A figure that every config of its own has. `transformers` leaves it out of a nested one if it is the default.
    pub fn required(&self, key: &str, nested_default: u64) -> Result<u64> {
        let default = Some(nested_default).filter(|_| self.path[0].is_some());
        self.size(key)?.or(default).ok_or_else(|| self.error(key, "is missing"))
    }
}
