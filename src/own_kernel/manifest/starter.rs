//! A first manifest for a shader that has none, from what naga finds in it. Whatever it says is a guess from names.

use naga::{AddressSpace, Handle, ShaderStage, StorageAccess, Type, TypeInner};

use super::layout::is_padding;
use crate::{
    Result,
    own_kernel::{bindings::is_open_ended, overrides},
    shader::{Source, formula::Number, wgsl::Module},
};

/// It is no constant, so a value that nobody has filled in is refused.
const UNKNOWN: &str = "\"TODO\"";

/// What engines call our constants, in lower case and without underscores.
const CONSTANTS: [(&str, &[&str]); 17] = [
    ("M", &["m", "dimm", "rows", "arows", "rowsa"]),
    ("N", &["n", "dimn", "cols", "bcols", "colsb"]),
    ("K", &["k", "dimk", "inner", "diminner", "acols", "colsa"]),
    ("BATCH", &["batch", "batchsize", "batchcount"]),
    ("ALPHA", &["alpha"]),
    ("BETA", &["beta"]),
    ("A_LD", &["lda"]),
    ("B_LD", &["ldb"]),
    ("C_LD", &["ldc"]),
    ("TRANS_A", &["transa", "transposea"]),
    ("TRANS_B", &["transb", "transposeb"]),
    ("HEADS", &["heads", "nheads", "numheads"]),
    ("SEQ", &["seq", "seqlen", "qlen"]),
    ("KV_SEQ", &["kvseq", "kvlen", "kvseqlen"]),
    ("HEAD_DIM", &["headdim", "headsize"]),
    ("SCALE", &["scale"]),
    ("CAUSAL", &["causal", "iscausal"]),
];

fn constant(name: &str) -> String {
    let name = name.to_lowercase().replace('_', "");
    let known = CONSTANTS.iter().find(|(_, aliases)| aliases.contains(&name.as_str()));
    known.map_or(UNKNOWN.to_owned(), |(ours, _)| format!("\"{ours}\""))
}

/// A name as a key of TOML.
fn key(name: &str) -> String {
    if name.is_ascii() { name.to_owned() } else { format!("\"{name}\"") }
}

pub fn starter(source: &Source) -> Result<String> {
    let text =
        overrides::resolve::<crate::Error>(&source.text, |it| Ok(it.default.is_none().then_some(Number::Whole(1))))?;
    let module = Module::parse(&source.label, &text, &text)?;
    let ir = &module.ir;
    let entries: Vec<_> = ir.entry_points.iter().filter(|entry| entry.stage == ShaderStage::Compute).collect();
    let first = entries.first().ok_or_else(|| module.error("it has no @compute function"))?;

    let (mut buffers, mut values, mut structs) = (Vec::new(), String::new(), String::new());
    for (_, variable) in ir.global_variables.iter() {
        let name = variable.name.as_deref().unwrap_or_default();
        match variable.space {
            AddressSpace::Storage { access } if is_open_ended(ir, variable.ty) => {
                buffers.push((name, access.contains(StorageAccess::STORE)));
            }
            AddressSpace::Storage { .. } | AddressSpace::Uniform | AddressSpace::Immediate => {
                match members(ir, variable.ty) {
                    Some(lines) => structs += &format!("\n[uniforms.{}]\n{}\n", key(name), lines.join("\n")),
                    None => values += &format!("{} = {}\n", key(name), value(ir, variable.ty, name)),
                }
            }
            _ => {}
        }
    }
    if buffers.is_empty() {
        return Err(module.error("it has no storage buffer to hold a matrix"));
    }
    let is_attention =
        buffers.iter().any(|(name, _)| ["q", "query", "queries"].contains(&name.to_lowercase().as_str()));
    let [x, y, _] = first.workgroup_size;
    let (grid, inputs, output): (_, &[&str], _) = match is_attention {
        true => (format!("SEQ / {x}, HEADS, BATCH"), &["q", "k", "v"], "o"),
        false => (format!("N / {x}, M / {y}"), &["a", "b"], "c"),
    };
    let (last_written, mut inputs) = (buffers.iter().rposition(|buffer| buffer.1), inputs.iter());
    let bindings = buffers.iter().enumerate().map(|(index, (name, _))| {
        let operand = if Some(index) == last_written { Some(&output) } else { inputs.next() };
        format!("{} = {}\n", key(name), operand.map_or(UNKNOWN.to_owned(), |operand| format!("\"{operand}\"")))
    });
    let overrides = overrides::declarations(&source.text).into_iter().filter(|it| it.is_override);
    let overrides = overrides.filter(|it| it.default.is_none() || constant(&it.name) != UNKNOWN);
    let overrides = overrides.map(|it| format!("{} = {}\n", key(&it.name), constant(&it.name)));
    let table = |name: &str, lines: String| if lines.is_empty() { lines } else { format!("\n[{name}]\n{lines}") };
    let others: Vec<_> = entries[1..].iter().map(|entry| entry.name.as_str()).collect();
    let others = if others.is_empty() { String::new() } else { format!(" # or {}", others.join(", ")) };
    Ok(format!(
        "# A guess from the shader's names. Check the grid and the bindings, and replace any TODO.\n\
         source = {}\nentry = \"{}\"{others}\ngrid = \"{grid}\"\n{}{}{}",
        serde_json::Value::from(source.file_name()),
        first.name,
        table("bindings", bindings.collect()),
        table("uniforms", values) + &structs,
        table("overrides", overrides.collect()),
    ))
}

/// For a struct, `name = value` for each member.
fn members(ir: &naga::Module, ty: Handle<Type>) -> Option<Vec<String>> {
    let TypeInner::Struct { members, .. } = &ir.types[ty].inner else { return None };
    let named = members.iter().filter_map(|it| Some((it.name.as_deref().filter(|it| !is_padding(it))?, it.ty)));
    Some(named.map(|(name, ty)| format!("{} = {}", key(name), value(ir, ty, name))).collect())
}

fn value(ir: &naga::Module, ty: Handle<Type>, name: &str) -> String {
    let list = |part: &str, count: usize| format!("[{}]", vec![part; count].join(", "));
    match ir.types[ty].inner {
        TypeInner::Struct { .. } => format!("{{ {} }}", members(ir, ty).unwrap_or_default().join(", ")),
        TypeInner::Vector { size, .. } => list(UNKNOWN, size as usize),
        TypeInner::Matrix { columns, rows, .. } => list(&list(UNKNOWN, rows as usize), columns as usize),
        TypeInner::Array { base, .. } => list(&value(ir, base, ""), 1),
        _ => constant(name),
    }
}
