//! What each name means at one place in a shader.

use std::collections::{BTreeMap, HashMap};

use super::{
    constant::{Value, evaluate},
    tree::{Statement, split},
};
use crate::shader::text::Token;

#[derive(Clone)]
pub enum Meaning {
    /// The counter of an unrolled loop, which is replaced by its value.
    Counter(u32),
    Constant(Value),
    /// An array that has become variables.
    Variables {
        /// Outermost first.
        lengths: Vec<u32>,
        /// The byte at which it was declared.
        declared_at: usize,
    },
    /// Only the running shader knows its value.
    Unknown,
}

#[derive(Default)]
pub struct Scope<'a> {
    /// The names of the present function, innermost last.
    pub locals: Vec<(&'a str, Meaning)>,
    /// The constants at file scope that have not been asked for yet.
    expressions: HashMap<&'a str, &'a [Token<'a>]>,
    values: HashMap<&'a str, Value>,
    /// The constants at file scope on which the output depends.
    pub assumed: BTreeMap<&'a str, Value>,
}

impl<'a> Scope<'a> {
    pub fn new(file: impl Iterator<Item = &'a Statement<'a>>) -> Self {
        let constants = file.filter(|statement| statement.word(0) == "const");
        let expressions = constants.filter_map(|it| Some((it.word(1), split(it.head, "=")?.1))).collect();
        Self { expressions, ..Self::default() }
    }

    pub fn local(&self, name: &str) -> Option<&Meaning> {
        self.locals.iter().rev().find(|local| local.0 == name).map(|local| &local.1)
    }

    /// The value of an expression, if it is constant here.
    pub fn value(&mut self, tokens: &'a [Token<'a>]) -> Option<Value> {
        let mut read = Vec::new();
        let value = evaluate(tokens, &mut |name| match self.local(name) {
            Some(&Meaning::Counter(count)) => Some(Value::Number(count)),
            Some(&Meaning::Constant(value)) => Some(value),
            Some(_) => None,
            None => self.global(name).inspect(|&value| read.push((name, value))),
        })?;
        self.assumed.extend(read);
        Some(value)
    }

    pub fn number(&mut self, tokens: &'a [Token<'a>]) -> Option<u32> {
        self.value(tokens)?.number()
    }

    pub fn flag(&mut self, tokens: &'a [Token<'a>]) -> Option<bool> {
        self.value(tokens)?.flag()
    }

    fn global(&mut self, name: &'a str) -> Option<Value> {
        // Taking the expression out also ends the search for a constant that depends on itself.
        if let Some(tokens) = self.expressions.remove(name) {
            let value = evaluate(tokens, &mut |name| self.global(name))?;
            self.values.insert(name, value);
        }
        self.values.get(name).copied()
    }
}
