//! Writes a shader's functions out again, statement by statement.

use super::{
    constant::Value,
    scope::{Meaning, Scope},
    tree::{Statement, after, split},
};
use crate::shader::text::Token;

/// The most statements, trips and variables that one shader may come to. The largest built-in tiling has a tenth of it.
const MAX_STEPS: u32 = 50_000;

type Tokens<'a> = &'a [Token<'a>];
type Outcome<T = ()> = Result<T, String>;

/// Where a statement stands.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// It has been written before, with its comments.
    is_repeat: bool,
    /// The nearest loop around it is unrolled, so there is nothing for it to break out of.
    is_unrolled: bool,
}

pub struct Writer<'a, 'b> {
    text: &'a str,
    scope: Scope<'a>,
    /// Where the arrays are declared that cannot become variables.
    kept_arrays: &'b mut Vec<usize>,
    steps: u32,
    output: String,
}

impl<'a, 'b> Writer<'a, 'b> {
    pub fn new(text: &'a str, scope: Scope<'a>, kept_arrays: &'b mut Vec<usize>) -> Self {
        Self { text, scope, kept_arrays, steps: 0, output: String::new() }
    }

    pub fn file(mut self, file: &'a [Statement<'a>]) -> Outcome<String> {
        let mut copied = 0;
        for function in file.iter().filter(|it| it.head.iter().any(|token| token.text == "fn")) {
            self.output += &self.text[copied..function.head[0].at];
            self.output += self.source(function.head);
            self.body(function, Place::default())?;
            copied = function.end;
        }
        self.output += &self.text[copied..];
        self.output.push('\n');
        for (name, value) in &self.scope.assumed {
            self.output += &format!("const_assert {name} == {value}; // The code above was unrolled for this value.\n");
        }
        Ok(self.output)
    }

    fn source(&self, tokens: Tokens) -> &'a str {
        tokens.first().zip(tokens.last()).map_or("", |(first, last)| &self.text[first.at..last.end()])
    }

    fn count(&mut self, steps: u32) -> Outcome {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS {
            return Err(format!("it would unroll to more than the limit of {MAX_STEPS} statements"));
        }
        Ok(())
    }

    fn new_line(&mut self, place: Place) {
        self.output.push('\n');
        self.output.extend(std::iter::repeat_n("    ", place.depth));
    }

    /// The braces of `statement` and what is in them. Its head may declare parameters or a counter.
    fn body(&mut self, statement: &'a Statement<'a>, place: Place) -> Outcome {
        let outer = self.scope.locals.len();
        self.declare_names_of(statement.head);
        self.output += if statement.head.is_empty() { "{" } else { " {" };
        let is_unrolled = place.is_unrolled && !["for", "while", "loop", "switch"].contains(&statement.word(0));
        self.block(statement, Place { depth: place.depth + 1, is_unrolled, ..place })?;
        self.new_line(place);
        self.output.push('}');
        self.scope.locals.truncate(outer);
        Ok(())
    }

    fn declare_names_of(&mut self, head: Tokens<'a>) {
        let names = head.windows(2).filter_map(|pair| match [pair[0].text, pair[1].text] {
            ["var", name] | [name, ":"] => Some(name),
            _ => None,
        });
        self.scope.locals.extend(names.map(|name| (name, Meaning::Unknown)));
    }

    /// The body of `statement` in place of the statement. It needs braces only if it declares something.
    fn inline(&mut self, statement: &'a Statement<'a>, place: Place) -> Outcome {
        if !statement.body.iter().flatten().any(Statement::is_declaration) {
            return self.block(statement, place);
        }
        self.new_line(place);
        self.output.push('{');
        self.block(statement, Place { depth: place.depth + 1, ..place })?;
        self.new_line(place);
        self.output.push('}');
        Ok(())
    }

    fn block(&mut self, parent: &'a Statement<'a>, place: Place) -> Outcome {
        let outer = self.scope.locals.len();
        let statements = parent.body.as_deref().unwrap_or_default();
        for chain in statements.chunk_by(|_, next| next.word(0) == "else") {
            self.count(1)?;
            self.comments(chain[0].before, place);
            match chain[0].word(0) {
                "if" => self.branches(chain, place)?,
                _ => chain.iter().try_for_each(|statement| self.statement(statement, place))?,
            }
        }
        self.scope.locals.truncate(outer);
        Ok(())
    }

    fn comments(&mut self, before: &str, place: Place) {
        let lines = before.split('\n').map(str::trim).enumerate();
        let last = before.matches('\n').count();
        for (number, line) in lines.filter(|_| !place.is_repeat) {
            if !line.is_empty() {
                self.new_line(place);
                self.output += line;
            } else if number > 0 && number < last {
                self.output.push('\n');
            }
        }
    }

    /// An `if` with its `else`s, without those that constants rule out.
    fn branches(&mut self, chain: &'a [Statement<'a>], place: Place) -> Outcome {
        let mut is_first = true;
        for branch in chain {
            let condition = after(branch.head, &["if"]).or(after(branch.head, &["else", "if"]));
            match (condition.map_or(Some(true), |it| self.scope.flag(it)), is_first) {
                (Some(false), _) => continue,
                (Some(true), true) => return self.inline(branch, place),
                (Some(true), false) => {
                    self.output += " else";
                    return self.body(branch, place);
                }
                (None, true) => self.new_line(place),
                (None, false) => self.output += " else ",
            }
            self.output += "if ";
            self.expression(condition.unwrap_or_default())?;
            self.body(branch, place)?;
            is_first = false;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &'a Statement<'a>, place: Place) -> Outcome {
        if self.is_marked(statement)? {
            return self.trips(statement, place);
        }
        if place.is_unrolled && ["break", "continue"].contains(&statement.word(0)) {
            return Err(format!("an unrolled loop cannot have a `{}`", statement.word(0)));
        }
        if self.variables(statement, place)? {
            return Ok(());
        }
        self.new_line(place);
        if statement.body.is_some() {
            let outer = self.scope.locals.len();
            self.declare_names_of(statement.head);
            self.expression(statement.head)?;
            self.scope.locals.truncate(outer);
            return self.body(statement, place);
        }
        if let (true, Some((declared, rest))) = (statement.is_declaration(), statement.head.split_at_checked(2)) {
            self.output += self.source(declared);
            self.output += if after(rest, &["="]).is_some() { " " } else { "" };
            self.expression(rest)?;
            let initial = split(rest, "=").filter(|_| statement.word(0) == "const");
            let value = initial.and_then(|(_, value)| self.scope.value(value));
            self.scope.locals.push((statement.word(1), value.map_or(Meaning::Unknown, Meaning::Constant)));
        } else {
            self.expression(statement.head)?;
        }
        self.output.push(';');
        Ok(())
    }

    fn is_marked(&mut self, statement: &'a Statement<'a>) -> Outcome<bool> {
        match after(&statement.remark, &["unroll", "if"]) {
            Some(condition) => self.scope.flag(condition).ok_or_else(|| self.not_constant(statement.head)),
            None => Ok(after(&statement.remark, &["unroll"]).is_some_and(<[Token]>::is_empty)),
        }
    }

    fn not_constant(&self, head: Tokens) -> String {
        format!("`{}` has a size that is not constant, is negative or too large, or divides by zero", self.source(head))
    }

    /// A loop of the form `for (var i = FIRST; CONDITION; i++)` or `… i += STEP)`.
    fn trips(&mut self, statement: &'a Statement<'a>, place: Place) -> Outcome {
        let counter = statement.word(3);
        let parts = || {
            let (inside, _) = split(after(statement.head, &["for", "(", "var", counter, "="])?, ")")?;
            let (first, rest) = split(inside, ";")?;
            let (condition, step) = split(rest, ";")?;
            let by_one = after(step, &[counter, "+", "+"]).map(|_| None);
            Some((first, condition, by_one.or(after(step, &[counter, "+", "="]).map(Some))?))
        };
        let Some((first, condition, step)) = parts() else {
            return Err(format!("`{}` must count up with ++ or += to be unrolled", self.source(statement.head)));
        };
        let (mut next, mut place) = (self.scope.number(first), Place { is_unrolled: true, ..place });
        loop {
            self.count(1)?;
            let count = next.ok_or_else(|| self.not_constant(statement.head))?;
            self.scope.locals.push((counter, Meaning::Counter(count)));
            if self.scope.value(condition).and_then(Value::flag).ok_or_else(|| self.not_constant(statement.head))? {
                self.inline(statement, place)?;
            } else {
                self.scope.locals.pop();
                return Ok(());
            }
            next = step.map_or(Some(1), |step| self.scope.number(step)).and_then(|step| count.checked_add(step));
            self.scope.locals.pop();
            place.is_repeat = true;
        }
    }

    /// Declares a variable for each element, if `statement` declares or copies an array that can do without indices.
    fn variables(&mut self, statement: &'a Statement<'a>, place: Place) -> Outcome<bool> {
        let (name, Some(first)) = (statement.word(1), statement.head.first()) else { return Ok(false) };
        let copied = after(statement.head, &["let", name, "="]).filter(|value| value.len() == 1);
        let (lengths, element) = match copied.and_then(|value| self.scope.local(value[0].text)) {
            _ if self.kept_arrays.contains(&first.at) => return Ok(false),
            Some(Meaning::Variables { lengths, .. }) => (lengths.clone(), None),
            _ => match after(statement.head, &["var", name, ":"]).filter(|it| split(it, "=").is_none()) {
                Some(mut element) if after(element, &["array"]).is_some() => {
                    let mut lengths = Vec::new();
                    while let Some((inner, length)) = array_type(element) {
                        lengths.push(self.scope.number(length).ok_or_else(|| self.not_constant(statement.head))?);
                        element = inner;
                    }
                    (lengths, Some(self.source(element)))
                }
                _ => return Ok(false),
            },
        };
        self.count(lengths.iter().fold(1, |count, &length| length.max(1).saturating_mul(count)))?;
        let suffixes = lengths.iter().fold(vec![String::new()], |outer, &length| {
            outer.iter().flat_map(|outer| (0..length).map(move |index| format!("{outer}_{index}"))).collect()
        });
        for row in suffixes.chunks(lengths.last().map_or(1, |&length| length.max(1) as usize)) {
            let declare = |suffix| match element {
                Some(element) => format!("var {name}{suffix} = {element}();"),
                None => format!("let {name}{suffix} = {}{suffix};", statement.word(3)),
            };
            self.new_line(place);
            self.output += &row.iter().map(declare).collect::<Vec<_>>().join(" ");
        }
        self.scope.locals.push((name, Meaning::Variables { lengths, declared_at: first.at }));
        Ok(true)
    }

    /// Copies `tokens`, with numbers for the counters and variables for the elements of arrays.
    fn expression(&mut self, tokens: Tokens<'a>) -> Outcome {
        let (mut at, mut copied) = (0, tokens.first().map_or(0, |first| first.at));
        while let Some(token) = tokens.get(at) {
            let previous = at.checked_sub(1).map(|at| tokens[at]);
            let is_name = token.is_word() && previous.is_none_or(|it| it.text != ".");
            at += 1;
            let replacement = match is_name.then(|| self.scope.local(token.text)).flatten().cloned() {
                Some(Meaning::Counter(count)) => Value::Number(count).to_string(),
                Some(Meaning::Variables { lengths, declared_at }) => {
                    let (name, left, rest) = self.element(token.text, &lengths, &tokens[at..])?;
                    // A whole array can be built from its variables to be read, but not to be written or indexed.
                    let is_pointed_at = previous.is_some_and(|it| it.text == "&");
                    let is_place = is_pointed_at || rest.first().is_some_and(|next| ["[", "="].contains(&next.text));
                    if !left.is_empty() && is_place && !self.kept_arrays.contains(&declared_at) {
                        self.kept_arrays.push(declared_at);
                    }
                    self.count(left.iter().fold(1, |count, &length| length.saturating_mul(count)) - 1)?;
                    at = tokens.len() - rest.len();
                    gathered(&name, left)
                }
                _ => continue,
            };
            self.output.extend([&self.text[copied..token.at], &replacement]);
            copied = tokens[at - 1].end();
        }
        self.output += &self.text[copied..tokens.last().map_or(copied, Token::end)];
        Ok(())
    }

    /// Takes the constant indices that `rest` starts with. It gives the name that they make, the lengths that have no
    /// index, and the tokens that are left.
    fn element<'c>(
        &mut self,
        array: &str,
        mut lengths: &'c [u32],
        mut rest: Tokens<'a>,
    ) -> Outcome<(String, &'c [u32], Tokens<'a>)> {
        let mut name = array.to_owned();
        while let Some(((index, later), &length)) =
            after(rest, &["["]).and_then(|it| split(it, "]")).zip(lengths.first())
        {
            let Some(index) = self.scope.number(index) else { break };
            if index >= length {
                return Err(format!("`{array}` has no element {index}, since its length is {length}"));
            }
            (name, lengths, rest) = (format!("{name}_{index}"), &lengths[1..], later);
        }
        if lengths.contains(&0) {
            return Err(format!("`{array}` has no elements"));
        }
        Ok((name, lengths, rest))
    }
}

/// The element and the length of `array<ELEMENT, LENGTH>`.
fn array_type<'a>(tokens: Tokens<'a>) -> Option<(Tokens<'a>, Tokens<'a>)> {
    let (_, inside) = after(tokens, &["array", "<"])?.split_last()?;
    let mut depth = 0;
    let comma = inside.iter().rposition(|token| {
        depth += i32::from(token.text == ")") - i32::from(token.text == "(");
        depth == 0 && token.text == ","
    })?;
    Some((&inside[..comma], &inside[comma + 1..]))
}

/// The variable `name`, or the array of those whose names go on with indices below `lengths`.
fn gathered(name: &str, lengths: &[u32]) -> String {
    let Some((&length, inner)) = lengths.split_first() else { return name.to_owned() };
    let elements: Vec<_> = (0..length).map(|index| gathered(&format!("{name}_{index}"), inner)).collect();
    format!("array({})", elements.join(", "))
}
