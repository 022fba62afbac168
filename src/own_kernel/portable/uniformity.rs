//! WGSL's uniformity analysis: a barrier or a subgroup operation must be reached by all invocations alike.
//!
//! The specification builds a graph for each function. This walks the code instead, and notes how widely each value
//! may differ between invocations. A call is followed into its function, and a loop is repeated until nothing changes.

use std::collections::HashMap;

use naga::{
    AddressSpace, Binding, Block, BuiltIn, Expression, Function, GatherMode, Handle, Span, Statement, StorageAccess,
    TypeInner,
};

use super::{Breach, Module};

/// The walk gives up, and refuses nothing, after this many statements.
const FUEL: u32 = 5_000_000;

/// Which invocations of a workgroup may disagree on a value, or on whether they run a statement.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Varies {
    #[default]
    Never,
    BySubgroup,
    ByInvocation,
}

/// What is known at one point of a function.
#[derive(Clone, PartialEq)]
struct State {
    control: Varies,
    /// Each local variable, and then what each argument holds or points to.
    variables: Vec<Varies>,
}

/// The state at each way out of a statement. A way that cannot be taken has none.
#[derive(Default)]
struct Exits {
    next: Option<State>,
    breaks: Option<State>,
    continues: Option<State>,
    returns: Option<State>,
}

fn join(into: &mut Option<State>, other: Option<State>) {
    match (into.as_mut(), other) {
        (Some(into), Some(other)) => {
            into.control = into.control.max(other.control);
            into.variables.iter_mut().zip(other.variables).for_each(|(mine, theirs)| *mine = theirs.max(*mine));
        }
        (None, other) => *into = other,
        (_, None) => {}
    }
}

impl Exits {
    fn join(&mut self, other: Self) {
        join(&mut self.next, other.next);
        join(&mut self.breaks, other.breaks);
        join(&mut self.continues, other.continues);
        join(&mut self.returns, other.returns);
    }

    /// Invocations come together again after a statement that they can leave only at its end. Otherwise the
    /// statement's other exits decide who goes on.
    fn reconverged(mut self, before: Varies) -> Self {
        let others = [&self.breaks, &self.continues, &self.returns].into_iter().flatten();
        let others = others.map(|state| state.control).max();
        if let Some(next) = &mut self.next {
            next.control = others.map_or(before, |others| others.max(next.control));
        }
        self
    }
}

/// A function's result, and what its arguments point to afterwards.
type Returned = (Varies, Vec<Varies>);

struct Walk<'a> {
    ir: &'a naga::Module,
    checks_subgroups: bool,
    calls: HashMap<(Handle<Function>, Varies, Vec<Varies>), Returned>,
    fuel: u32,
    breach: Option<Breach>,
}

/// One call of a function.
struct Frame<'a> {
    function: &'a Function,
    /// By expression.
    values: Vec<Varies>,
    result: Varies,
}

pub fn check(module: &Module) -> Option<Breach> {
    // A diagnostic directive may turn that rule off.
    let checks_subgroups = !module.text.contains("subgroup_uniformity");
    let mut walk = Walk { ir: &module.ir, checks_subgroups, calls: HashMap::new(), fuel: FUEL, breach: None };
    for entry in &module.ir.entry_points {
        let arguments = entry.function.arguments.iter().map(|it| input(&module.ir, it.ty, it.binding.as_ref()));
        walk.function(&entry.function, Varies::Never, &arguments.collect::<Vec<_>>());
    }
    walk.breach
}

pub fn subgroup_result(statement: &Statement) -> Option<Handle<Expression>> {
    match *statement {
        Statement::SubgroupBallot { result, .. }
        | Statement::SubgroupGather { result, .. }
        | Statement::SubgroupCollectiveOperation { result, .. } => Some(result),
        _ => None,
    }
}

fn input(ir: &naga::Module, ty: Handle<naga::Type>, binding: Option<&Binding>) -> Varies {
    use BuiltIn::{NumSubgroups, NumWorkGroups, SubgroupId, SubgroupSize, WorkGroupId};
    match (&ir.types[ty].inner, binding) {
        (TypeInner::Struct { members, .. }, _) => {
            members.iter().map(|it| input(ir, it.ty, it.binding.as_ref())).max().unwrap_or_default()
        }
        (_, Some(Binding::BuiltIn(WorkGroupId | NumWorkGroups | SubgroupSize | NumSubgroups))) => Varies::Never,
        (_, Some(Binding::BuiltIn(SubgroupId))) => Varies::BySubgroup,
        _ => Varies::ByInvocation,
    }
}

impl Frame<'_> {
    /// The expression that a chain of indices starts from.
    fn root(&self, mut pointer: Handle<Expression>) -> &Expression {
        while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } =
            self.function.expressions[pointer]
        {
            pointer = base;
        }
        &self.function.expressions[pointer]
    }

    /// Where [`State::variables`] keeps what `pointer` leads into.
    fn variable(&self, pointer: Handle<Expression>) -> Option<usize> {
        match *self.root(pointer) {
            Expression::LocalVariable(local) => Some(local.index()),
            Expression::FunctionArgument(index) => Some(self.function.local_variables.len() + index as usize),
            _ => None,
        }
    }

    fn of(&self, expression: Handle<Expression>) -> Varies {
        self.values[expression.index()]
    }

    /// Writing a part of a variable leaves the rest as it was.
    fn store(&self, pointer: Handle<Expression>, value: Varies, state: &mut State) {
        let Some(index) = self.variable(pointer) else { return };
        let is_whole = std::ptr::eq(self.root(pointer), &self.function.expressions[pointer]);
        let kept = if is_whole { Varies::Never } else { state.variables[index].max(self.of(pointer)) };
        state.variables[index] = value.max(state.control).max(kept);
    }
}

impl<'a> Walk<'a> {
    fn function(&mut self, function: &'a Function, control: Varies, arguments: &[Varies]) -> Returned {
        let value = |(_, expression): (_, &Expression)| match *expression {
            Expression::FunctionArgument(index) if !self.takes_pointer(function, index as usize) => {
                arguments[index as usize]
            }
            _ => Varies::Never,
        };
        let mut frame = Frame { function, values: function.expressions.iter().map(value).collect(), result: control };
        let locals = function.local_variables.len();
        let state = State { control, variables: [&vec![Varies::Never; locals], arguments].concat() };
        let mut exits = self.block(&function.body, &mut frame, state);
        join(&mut exits.returns, exits.next);
        (frame.result, exits.returns.map_or(arguments.to_vec(), |state| state.variables[locals..].to_vec()))
    }

    fn takes_pointer(&self, function: &Function, index: usize) -> bool {
        self.ir.types[function.arguments[index].ty].inner.pointer_space().is_some()
    }

    fn load(&self, pointer: Handle<Expression>, frame: &Frame, state: &State) -> Varies {
        let held = match *frame.root(pointer) {
            Expression::GlobalVariable(global) => match self.ir.global_variables[global].space {
                AddressSpace::Storage { access } if !access.contains(StorageAccess::STORE) => Varies::Never,
                AddressSpace::Uniform | AddressSpace::Immediate => Varies::Never,
                _ => Varies::ByInvocation,
            },
            _ => frame.variable(pointer).map_or(Varies::Never, |index| state.variables[index]),
        };
        held.max(frame.of(pointer))
    }

    fn evaluate(&self, expression: &Expression, frame: &Frame, state: &State) -> Varies {
        let operands = match *expression {
            Expression::Load { pointer } => return self.load(pointer, frame, state),
            Expression::Access { base: first, index: second }
            | Expression::Binary { left: first, right: second, .. } => vec![first, second],
            Expression::AccessIndex { base: only, .. }
            | Expression::Splat { value: only, .. }
            | Expression::Swizzle { vector: only, .. }
            | Expression::Unary { expr: only, .. }
            | Expression::Relational { argument: only, .. }
            | Expression::As { expr: only, .. }
            | Expression::Bitcast { expr: only, .. } => vec![only],
            Expression::Select { condition, accept, reject } => vec![condition, accept, reject],
            Expression::Math { arg, arg1, arg2, arg3, .. } => {
                [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect()
            }
            Expression::Compose { ref components, .. } => components.clone(),
            _ => Vec::new(),
        };
        operands.into_iter().map(|operand| frame.of(operand)).max().unwrap_or_default()
    }

    fn block(&mut self, block: &'a Block, frame: &mut Frame<'a>, state: State) -> Exits {
        let mut exits = Exits { next: Some(state), ..Exits::default() };
        for (statement, &span) in block.span_iter() {
            let Some(state) = exits.next.take().filter(|_| self.fuel > 0) else { break };
            self.fuel -= 1;
            exits.join(self.statement(statement, span, frame, state));
        }
        exits
    }

    fn statement(&mut self, statement: &'a Statement, span: Span, frame: &mut Frame<'a>, mut state: State) -> Exits {
        let before = state.control;
        match *statement {
            Statement::Block(ref body) => return self.block(body, frame, state),
            Statement::Break => return Exits { breaks: Some(state), ..Exits::default() },
            Statement::Continue => return Exits { continues: Some(state), ..Exits::default() },
            Statement::Return { value } => {
                frame.result = frame.result.max(before).max(value.map_or(Varies::Never, |value| frame.of(value)));
                return Exits { returns: Some(state), ..Exits::default() };
            }
            Statement::If { condition, ref accept, ref reject } => {
                state.control = before.max(frame.of(condition));
                let mut exits = self.block(accept, frame, state.clone());
                exits.join(self.block(reject, frame, state));
                return exits.reconverged(before);
            }
            Statement::Switch { selector, ref cases } => {
                state.control = before.max(frame.of(selector));
                let mut exits = Exits::default();
                cases.iter().for_each(|case| exits.join(self.block(&case.body, frame, state.clone())));
                join(&mut exits.next, exits.breaks.take());
                return exits.reconverged(before);
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                let exits = self.repeat([body, continuing], break_if, frame, state);
                if exits.next.is_none() && exits.returns.is_none() && self.fuel > 0 {
                    self.breach.get_or_insert((span, "this loop has no way out; add a `break`".to_owned()));
                }
                return exits.reconverged(before);
            }
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    frame.values[handle.index()] = self.evaluate(&frame.function.expressions[handle], frame, &state);
                }
            }
            Statement::Store { pointer, value } => frame.store(pointer, frame.of(value), &mut state),
            Statement::Atomic { result: Some(result), .. } => frame.values[result.index()] = Varies::ByInvocation,
            Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. } if before > Varies::Never => {
                self.refuse(span, "a barrier");
            }
            Statement::Call { function, ref arguments, result } => {
                let returned = self.call(function, arguments, frame, &mut state);
                result.iter().for_each(|result| frame.values[result.index()] = returned);
            }
            _ => {}
        }
        if let Some(result) = subgroup_result(statement) {
            if self.checks_subgroups && before == Varies::ByInvocation {
                self.refuse(span, "a subgroup operation");
            }
            frame.values[result.index()] = match *statement {
                Statement::SubgroupBallot { .. }
                | Statement::SubgroupGather { mode: GatherMode::BroadcastFirst | GatherMode::Broadcast(_), .. }
                | Statement::SubgroupCollectiveOperation { collective_op: naga::CollectiveOperation::Reduce, .. } => {
                    Varies::BySubgroup
                }
                _ => Varies::ByInvocation,
            };
        }
        Exits { next: Some(state), ..Exits::default() }
    }

    fn repeat(
        &mut self,
        [body, continuing]: [&'a Block; 2],
        break_if: Option<Handle<Expression>>,
        frame: &mut Frame<'a>,
        mut state: State,
    ) -> Exits {
        loop {
            let Exits { next: mut again, mut breaks, continues, returns } = self.block(body, frame, state.clone());
            join(&mut again, continues);
            let mut again = again.and_then(|again| self.block(continuing, frame, again).next);
            if let (Some(again), Some(condition)) = (&mut again, break_if) {
                again.control = again.control.max(frame.of(condition));
                join(&mut breaks, Some(again.clone()));
            }
            join(&mut again, Some(state.clone()));
            match again.filter(|again| *again != state) {
                Some(again) => state = again,
                None => return Exits { next: breaks, returns, ..Exits::default() },
            }
        }
    }

    fn call(
        &mut self,
        handle: Handle<Function>,
        arguments: &[Handle<Expression>],
        frame: &Frame,
        state: &mut State,
    ) -> Varies {
        let function = &self.ir.functions[handle];
        let given = arguments.iter().enumerate().map(|(index, &argument)| {
            if self.takes_pointer(function, index) { self.load(argument, frame, state) } else { frame.of(argument) }
        });
        let key = (handle, state.control, given.collect::<Vec<_>>());
        let (result, after) = match self.calls.get(&key) {
            Some(known) => known.clone(),
            None => self.function(function, key.1, &key.2),
        };
        for (index, &argument) in arguments.iter().enumerate().filter(|it| self.takes_pointer(function, it.0)) {
            if after[index] != key.2[index] {
                frame.store(argument, after[index], state);
            }
        }
        self.calls.insert(key, (result, after));
        result
    }

    fn refuse(&mut self, span: Span, what: &str) {
        let why = format!(
            "{what} must be in uniform control flow, but a branch, loop or early return before this one depends on the \
             invocation, or on memory that the shader can write; let every invocation reach it"
        );
        self.breach.get_or_insert((span, why));
    }
}
