//! Lays a manifest's values out in memory, at the offsets that naga gives a shader's type.

use naga::{ArraySize, Handle, Scalar, Type, TypeInner};

use super::file::{Item, Value};
use crate::{
    Result,
    shader::{
        formula::{Names, Number},
        wgsl::Module,
    },
    units,
};

/// The largest uniform buffer that WebGPU guarantees.
const MAX_BYTES: u32 = 64 << 10;

pub struct Filling<'a> {
    pub module: &'a Module<'a>,
    pub names: Names<'a>,
}

/// A member with such a name may be left out, and is then zero.
pub fn is_padding(member: &str) -> bool {
    let member = member.to_lowercase();
    let word = member.trim_start_matches('_').trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    ["pad", "padding", "unused", "reserved", ""].contains(&word)
}

/// The contents of a variable of type `ty`.
pub fn words(filling: &Filling, ty: Handle<Type>, item: &Item) -> Result<Vec<u32>> {
    let inner = &filling.module.ir.types[ty].inner;
    let size = inner.size(filling.module.ir.to_ctx());
    if size > MAX_BYTES {
        return Err(item.error(format!("`{}` passes the limit of {}", item.key, units::bytes(MAX_BYTES.into()))));
    }
    let mut bytes = vec![0; size as usize];
    filling.write(ty, inner, item, 0, &mut bytes)?;
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

impl Filling<'_> {
    /// `inner` is the type `ty` itself, or that of one of its components.
    fn write(&self, ty: Handle<Type>, inner: &TypeInner, item: &Item, at: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let types = &self.module.ir.types;
        let (ty, part, stride, counts) = match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                let value = item.formula()?.value(self.names).and_then(|value| encode(value, scalar));
                let encoded = value.map_err(|why| item.error(format!("`{}`: {why}", item.key)))?;
                // An array with no length of its own has that of its list.
                bytes.resize(bytes.len().max(at + encoded.len()), 0);
                bytes[at..at + encoded.len()].copy_from_slice(&encoded);
                return Ok(());
            }
            TypeInner::Struct { ref members, .. } => {
                let names: Vec<_> = members.iter().map(|it| it.name.as_deref().unwrap_or_default()).collect();
                item.only("member", &names)?;
                return members.iter().zip(names).try_for_each(|(member, name)| match item.get(name) {
                    Some(value) => {
                        self.write(member.ty, &types[member.ty].inner, value, at + member.offset as usize, bytes)
                    }
                    None if is_padding(name) => Ok(()),
                    None => Err(self.module.error_in(
                        self.module.find_word(name, types.get_span(ty)),
                        &format!(
                            "the member `{name}` has no value; add `{name} = …` to `{}` at {}",
                            item.key, item.place
                        ),
                    )),
                });
            }
            TypeInner::Vector { size, scalar } => {
                (ty, TypeInner::Scalar(scalar), scalar.width.into(), size as usize..=size as usize)
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let stride = (rows as u32).next_power_of_two() * u32::from(scalar.width);
                (ty, TypeInner::Vector { size: rows, scalar }, stride, columns as usize..=columns as usize)
            }
            TypeInner::Array { base, size, stride } => {
                let most = if let ArraySize::Constant(length) = size { length.get() } else { MAX_BYTES / stride };
                (base, types[base].inner.clone(), stride, 1..=most as usize)
            }
            _ => return Err(item.error(format!("`{}` has a type that cannot be filled with numbers", item.key))),
        };
        match &item.value {
            Value::List(items) if counts.contains(&items.len()) => {
                let mut places = (at..).step_by(stride as usize).zip(items);
                places.try_for_each(|(at, item)| self.write(ty, &part, item, at, bytes))
            }
            _ => {
                let up_to = if counts.start() == counts.end() { "" } else { "up to " };
                Err(item.error(format!(
                    "`{}` takes a list of {up_to}{} values, such as [\"M\", \"N\"]",
                    item.key,
                    counts.end()
                )))
            }
        }
    }
}

fn encode(value: Number, scalar: Scalar) -> Result<Vec<u8>, String> {
    let whole = Some(value.real()).filter(|real| real.fract() == 0.0).map(|real| real as i64);
    let (name, bytes) = match scalar {
        Scalar::F32 => ("f32", Some((value.real() as f32).to_le_bytes().to_vec())),
        Scalar::F16 => ("f16", Some(half::f16::from_f64(value.real()).to_le_bytes().to_vec())),
        Scalar::U32 => ("u32", whole.and_then(|it| u32::try_from(it).ok()).map(|it| it.to_le_bytes().to_vec())),
        Scalar::I32 => ("i32", whole.and_then(|it| i32::try_from(it).ok()).map(|it| it.to_le_bytes().to_vec())),
        _ => return Err("only u32, i32, f32 and f16 can be filled".to_owned()),
    };
    bytes.ok_or_else(|| format!("{name} cannot hold {}", value.real()))
}
