//! A browser evaluates calls on constants as it compiles, and refuses a result that its type cannot hold.
//! naga leaves some of those calls for the device.

use naga::{Arena, Expression, Handle, Literal, MathFunction, Scalar};

use super::{Breach, Module};

const LARGEST_F16: f64 = 65504.0;

const NOT_FINITE: &str = "a constant may not be infinite or NaN; use the largest finite number, 0x1.fffffep+127f";

pub fn check(module: &Module) -> Option<Breach> {
    module.functions().find_map(|function| {
        let arena = &function.expressions;
        arena
            .iter()
            .find_map(|(handle, it)| Some((arena.get_span(handle), breach(&module.ir, function, it)?.to_owned())))
    })
}

fn breach(ir: &naga::Module, function: &naga::Function, expression: &Expression) -> Option<&'static str> {
    let arena = &function.expressions;
    let is_let = |handle: Handle<Expression>| function.named_expressions.contains_key(&handle);
    let numbers = |handle: Option<Handle<Expression>>| numbers(ir, arena, &is_let, handle?);
    let has_bits = |words: Vec<f64>, masks: &[u32]| {
        words.iter().any(|&word| masks.iter().any(|mask| word as i64 as u32 & mask == *mask))
    };
    let in_halves = [0x7c00, 0x7c00_0000];
    match *expression {
        Expression::Bitcast { expr, ty } => {
            let is_float = matches!(arena[expr], Expression::Literal(Literal::F32(_)));
            let words = numbers(Some(expr)).filter(|_| !is_float)?;
            match ir.types[ty].inner.scalar()? {
                Scalar::F32 => has_bits(words, &[0x7f80_0000]).then_some(NOT_FINITE),
                Scalar::F16 => has_bits(words, &in_halves).then_some(NOT_FINITE),
                _ => None,
            }
        }
        Expression::Math { fun, arg, arg1, arg2, .. } => {
            let any_pair = |first, second, test: fn(&f64, &f64) -> bool| {
                Some(numbers(first)?.iter().zip(&numbers(second)?).any(|(first, second)| test(first, second)))
            };
            match fun {
                MathFunction::Unpack2x16float => has_bits(numbers(Some(arg))?, &in_halves).then_some(NOT_FINITE),
                MathFunction::Pack2x16float | MathFunction::QuantizeToF16 => {
                    numbers(Some(arg))?.iter().any(|x| x.abs() > LARGEST_F16).then_some("f16 cannot hold this constant")
                }
                MathFunction::Clamp => any_pair(arg1, arg2, f64::gt)?.then_some("its low limit is above its high one"),
                MathFunction::SmoothStep => any_pair(Some(arg), arg1, f64::eq)?.then_some("its two edges are equal"),
                MathFunction::Ldexp => {
                    numbers(arg1)?.iter().any(|&power| power > 128.0).then_some("the exponent may be at most 128")
                }
                _ => None,
            }
        }
        _ => None,
    }
}

/// The components of a constant. A `let` is no constant, whatever its value.
fn numbers(
    ir: &naga::Module,
    arena: &Arena<Expression>,
    is_let: &dyn Fn(Handle<Expression>) -> bool,
    handle: Handle<Expression>,
) -> Option<Vec<f64>> {
    match &arena[handle] {
        _ if is_let(handle) => None,
        Expression::Literal(Literal::U32(value)) => Some(vec![(*value).into()]),
        Expression::Literal(Literal::I32(value)) => Some(vec![(*value).into()]),
        Expression::Literal(Literal::F32(value)) => Some(vec![(*value).into()]),
        Expression::Constant(constant) => numbers(ir, &ir.global_expressions, &|_| false, ir.constants[*constant].init),
        Expression::Splat { value, .. } => numbers(ir, arena, is_let, *value),
        Expression::Compose { components, .. } => {
            Some(components.iter().map(|&part| numbers(ir, arena, is_let, part)).collect::<Option<Vec<_>>>()?.concat())
        }
        _ => None,
    }
}
