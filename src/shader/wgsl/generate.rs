//! The part of a shader that the harness writes: sizes, and access to the operands.

use serde_json::{Map, Value, json};

use super::{bind::codebook_slot, binding_range};
use crate::{
    Result,
    device::Target,
    format::Dtype,
    shader::{BEGIN, Call, END, Header, Params, templates, text},
    workload::{Constant, View},
};

pub struct Generated {
    pub text: String,
    pub uses_f16: bool,
}

impl Generated {
    pub fn new(header: &Header, call: &Call, target: &Target) -> Result<Self> {
        let declared = (0..).zip(&header.bindings);
        let operands = declared.filter_map(|(slot, declared): (u32, _)| {
        let (name, view) = call.operand(&declared.name)?;
        let packed = target.packs(view.dtype());
        let (written, offset, strides) = (call.writes(name), offset(view), strides(view));
        let widest = if view.dtype().bytes() == 2 && !written { 8 } else { 4 };
        let aligned = |width: &u64| strides.iter().chain([&offset, &view.cols()]).all(|n| n.is_multiple_of(*width));
        // A gate turns four sums into two outputs.
        let is_gated = *name == "c" && call.constants.iter().any(|(name, _)| *name == "GATED");
        let widths: &[u64] = if is_gated { &[2] } else { &[8, 4] };
        let width = widths.iter().copied().filter(|&width| width <= declared.width.min(widest)).find(aligned);
        let blocks = json!({
                "elements": view.format.block_elements(), "bytes": view.format.block_bytes(),
                "has_row_scales": view.format.has_row_scales(), "codebook_binding": codebook_slot(header, slot),
            });
        Some(json!({
            "name": name, "binding": slot, "written": written, "width": width.unwrap_or(1), "asked_width": declared.width,
            "dtype": view.dtype().to_string(), "packed": packed, "type": if packed { Dtype::F32 } else { view.dtype() }.to_string(),
            "format": view.format.to_string(), "blocks": view.format.is_quantised().then_some(blocks),
            "offset": offset, "strides": strides, "heads": view.shape[View::HEAD], "rows": view.rows(), "cols": view.cols(),
        }))
    });
        let operands: Vec<Value> = operands.collect();
        let bound: Map<_, _> =
            operands.iter().filter_map(|x| Some((x["name"].as_str()?.to_owned(), x.clone()))).collect();
        let uses_f16 = operands.iter().any(|x| x["type"] == "f16");
        let constants: Vec<_> = call.constants.iter().map(|(name, value)| (name, literal(*value))).collect();

        let mut context = call.context(&Params::new(), target);
        let parts = [
            ("marker", json!(BEGIN)),
            ("constants", json!(constants)),
            ("operands", json!(operands)),
            ("bound", json!(bound)),
            ("has_spare_binding", json!(header.bindings.len() <= target.limits.storage_buffers as usize)),
            ("includes", json!(header.includes)),
        ];
        context.extend(parts.map(|(key, value)| (key.to_owned(), value)));
        Ok(Self { text: templates::render("common/generated.wgsl", &context)?, uses_f16 })
    }

    /// `body` and then this part, with f16 enabled if this part needs it.
    pub fn appended_to(&self, body: &str) -> String {
        let code = text::without_comments(body, text::Language::Wgsl);
        let mut lines: Vec<&str> = body.trim_end().lines().collect();
        let enables_f16 = |directive: &str| {
            text::words(directive).next() == Some("enable") && text::words(directive).any(|word| word == "f16")
        };
        if self.uses_f16 && !code.split(';').any(enables_f16) {
            // On the first line that is neither blank nor a `//` comment, which is outside any other comment.
            let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with("//");
            lines.insert(lines.iter().position(is_code).unwrap_or(lines.len()), "enable f16;");
        }
        format!("{}\n\n{}\n{END}\n", lines.join("\n"), self.text)
    }
}

/// Where the view starts within its binding.
pub fn offset(view: &View) -> u64 {
    view.offset - view.format.elements(binding_range(view).start)
}

/// A stride that is never taken may be huge or odd, so it is replaced by one that is neither.
fn strides(view: &View) -> [u64; 3] {
    let unused = [0, 0, view.cols()];
    std::array::from_fn(|dim| if view.shape[dim] == 1 { unused[dim] } else { view.strides[dim] })
}

fn literal(value: Constant) -> String {
    match value {
        Constant::Size(size) => format!("{size}u"),
        Constant::Signed(number) => format!("{number}i"),
        Constant::Real(real) => format!("{real:?}f"),
        Constant::Flag(flag) => flag.to_string(),
    }
}
