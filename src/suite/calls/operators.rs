//! The operators of PyTorch that become rows, and where each has its arguments.

use serde::Deserialize;
use serde_json::Value;

use super::{
    Call,
    product::{Epilogue, Input, Product, Types, dtype},
};

/// PyTorch's numbers for the types that `out_dtype` may name.
const SCALAR_TYPES: [(&str, &str); 3] = [("5", "f16"), ("6", "f32"), ("15", "bf16")];

/// A trace has a mask's shape and not its values. A kernel that is given one computes every score, as the row does.
const MASK: &str = "reading the mask tensor of attention";

/// PyTorch adds it in a kernel of its own.
const CONVOLUTION_BIAS: &str = "the bias of a convolution";

#[derive(Clone, Copy)]
pub(super) enum Operator {
    /// A times B.
    Product,
    /// Its first input is added to the product of the next two.
    Sum,
    /// The same, and then ReLU or GELU.
    ActivatedSum,
    Attention(Attention),
    Convolution,
}

/// The places of a form of attention's arguments, after Q, K and V.
#[derive(Clone, Copy)]
pub(super) struct Attention {
    /// Whether its tensors are [batch, length, heads, size], and not [batch, heads, length, size].
    length_first: bool,
    causal: usize,
    /// Whether a causal mask ends at the last key. Otherwise it starts at the first.
    ends_at_last_key: bool,
    mask: Option<usize>,
    /// Where each of several packed sequences starts.
    starts: Option<usize>,
    /// How far a query sees to the left. How far it sees to the right comes next.
    window: Option<usize>,
    soft_cap: Option<usize>,
}

const SDPA: Attention = Attention {
    length_first: false,
    causal: 5,
    ends_at_last_key: false,
    mask: Some(3),
    starts: None,
    window: None,
    soft_cap: None,
};
const FLASH: Attention = Attention { length_first: true, ends_at_last_key: true, mask: None, ..SDPA };

const ATTENTIONS: [(&str, Attention); 10] = [
    ("aten::scaled_dot_product_attention", SDPA),
    ("aten::_scaled_dot_product_fused_attention_overrideable", SDPA),
    ("aten::_scaled_dot_product_flash_attention", Attention { length_first: false, causal: 4, ..FLASH }),
    ("aten::_scaled_dot_product_flash_attention_for_cpu", Attention { causal: 4, mask: Some(5), ..SDPA }),
    ("aten::_scaled_dot_product_efficient_attention", Attention { causal: 6, ..SDPA }),
    ("aten::_scaled_dot_product_cudnn_attention", Attention { causal: 6, ..SDPA }),
    ("aten::_cudnn_attention_forward", Attention { causal: 10, starts: Some(4), ..SDPA }),
    ("aten::_efficient_attention_forward", Attention { length_first: true, causal: 9, starts: Some(4), ..SDPA }),
    ("aten::_flash_attention_forward", Attention { causal: 8, starts: Some(3), window: Some(11), ..FLASH }),
    ("flash_attn::_flash_attn_forward", Attention { mask: Some(9), window: Some(6), soft_cap: Some(8), ..FLASH }),
];

/// But for `id`, each is a list with an entry for every input of the operator.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Arguments {
    #[serde(rename = "External id", alias = "external id")]
    pub id: Value,
    #[serde(rename = "Input Dims", alias = "Input dims")]
    pub dims: Value,
    #[serde(rename = "Input Strides")]
    pub strides: Value,
    #[serde(rename = "Input type")]
    types: Value,
    #[serde(rename = "Concrete Inputs")]
    values: Value,
}

impl Operator {
    pub fn called(name: &str) -> Option<Self> {
        match name.strip_prefix("aten::").unwrap_or_default() {
            "mm" | "bmm" => Some(Self::Product),
            "addmm" | "addmm_" | "baddbmm" | "baddbmm_" => Some(Self::Sum),
            "_addmm_activation" => Some(Self::ActivatedSum),
            "convolution" | "_convolution" => Some(Self::Convolution),
            _ => ATTENTIONS.iter().find(|it| it.0 == name).map(|it| Self::Attention(it.1)),
        }
    }

    pub fn is_product(self) -> bool {
        matches!(self, Self::Product | Self::Sum | Self::ActivatedSum)
    }

    /// An error names the kind of call that cannot be run.
    pub fn read(self, name: &str, arguments: &Arguments) -> Result<Call, String> {
        match self {
            Self::Attention(form) => arguments.attention(name, form),
            Self::Convolution => arguments.convolution(),
            _ => arguments.product(self),
        }
    }
}

fn numbers(list: &Value) -> Vec<u64> {
    list.as_array().into_iter().flatten().filter_map(|number| Some(number.as_f64()? as u64)).collect()
}

fn sizes<const N: usize>(keys: [&'static str; N], values: [u64; N]) -> Vec<(&'static str, String)> {
    keys.into_iter().zip(values.map(|value| value.to_string())).collect()
}

impl Arguments {
    fn value(&self, index: usize) -> &str {
        self.values[index].as_str().unwrap_or_default()
    }

    fn is_given(&self, index: Option<usize>) -> bool {
        index.is_some_and(|index| !numbers(&self.dims[index]).is_empty())
    }

    fn type_of(&self, index: usize) -> &str {
        self.types[index].as_str().unwrap_or("a type that the trace does not name")
    }

    /// The batch, the rows and the columns of an input, and how it lies in memory.
    fn matrix(&self, index: usize) -> Result<([u64; 3], Input), String> {
        let (dims, strides) = (numbers(&self.dims[index]), numbers(&self.strides[index]));
        let (batch, rows, cols) = match dims[..] {
            [rows, cols] => (1, rows, cols),
            [batch, rows, cols] => (batch, rows, cols),
            _ => return Err("a product whose inputs are no matrices".to_owned()),
        };
        // PyTorch copies any other layout into a dense one first.
        let (transposed, ld) = match strides[..] {
            [.., down, 1] if down >= cols => (false, Some(down)),
            [.., 1, across] if across >= rows => (true, Some(across)),
            _ => (false, None),
        };
        Ok(([batch, rows, cols], Input { transposed, ld, shared: matches!(strides[..], [0, _, _]) }))
    }

    fn product(&self, operator: Operator) -> Result<Call, String> {
        let first = usize::from(!matches!(operator, Operator::Product));
        let (([batch, m, k], a), ([_, _, n], b)) = (self.matrix(first)?, self.matrix(first + 1)?);
        // A tensor, such as `out`, has no value in a trace. So the overloads differ in how many values they have.
        let values: Vec<_> =
            (first + 2..first + 6).map(|index| self.value(index)).filter(|it| !it.is_empty()).collect();
        let (output, scales, activation) = match (operator, &values[..]) {
            (Operator::ActivatedSum, [scales @ .., "True"]) => (None, scales, Some("gelu")),
            (Operator::ActivatedSum, scales) => (None, scales, Some("relu")),
            (Operator::Product, [output]) => (Some(*output), &[][..], None),
            (Operator::Sum, [output, scales @ ..]) if scales.len() == 2 => (Some(*output), scales, None),
            (_, scales) => (None, scales, None),
        };
        let output = output.map_or(self.type_of(first), |number| {
            SCALAR_TYPES.iter().find(|it| it.0 == number).map_or("an output of another type", |it| it.1)
        });
        let scale = |index: usize| scales.get(index).and_then(|text| text.parse().ok()).unwrap_or(1f32);
        let [beta, alpha] = if first == 0 { [0.0, 1.0] } else { [scale(0), scale(1)] };
        // One row is a bias. PyTorch spreads anything else over the output first, which makes it a plain C.
        let is_one_row = numbers(&self.dims[0]).split_last().is_some_and(|(&cols, outer)| {
            cols == n && outer.iter().all(|&size| size == 1) && (outer.is_empty() || (m, batch) != (1, 1))
        });
        let bias = beta == 1.0 && is_one_row;
        Ok(Call::Product(Product {
            types: Types::new([self.type_of(first), self.type_of(first + 1), output], None)?,
            sizes: [m, n, k],
            batch,
            inputs: [a, b],
            ldc: None,
            scales: [alpha, if bias { 0.0 } else { beta }].map(f32::to_bits),
            epilogue: Epilogue { bias, activation, rest: None },
        }))
    }

    fn attention(&self, name: &str, form: Attention) -> Result<Call, String> {
        if self.is_given(form.starts) {
            return Err(format!("{name} on packed sequences, whose lengths a trace lacks"));
        }
        let tensor = |index: usize| match numbers(&self.dims[index])[..] {
            [batch, length, heads, size] if form.length_first => Ok([batch, heads, length, size]),
            [batch, heads, length, size] => Ok([batch, heads, length, size]),
            _ => Err(format!("{name} on tensors that have not four dimensions")),
        };
        let ([batch, heads, seq, head_dim], [_, kv_heads, keys, _], [.., v_head_dim]) =
            (tensor(0)?, tensor(1)?, tensor(2)?);
        // A side of the window is −1, or unsaid, where it has no limit.
        let side = |offset: usize| self.value(form.window? + offset).parse::<u64>().ok().filter(|&side| side < keys);
        // The memory-efficient kernel has a number here, which is 1 or 2 for the two alignments.
        let (causal, ends_at_last_key) = match self.value(form.causal) {
            "True" | "1" => (true, form.ends_at_last_key),
            "2" => (true, true),
            _ => (side(1) == Some(0), true),
        };
        if !causal && side(0).or(side(1)).is_some() {
            return Err(format!("{name} with a window on both sides"));
        }
        if causal && ends_at_last_key && keys < seq {
            return Err(format!("{name} with queries that see no key"));
        }
        // Under a mask that starts at the first key, no query sees the keys past its own length.
        let kv_seq = if causal && !ends_at_last_key { keys.min(seq) } else { keys };
        let mut fields = sizes(
            ["batch", "heads", "kv_heads", "seq", "kv_seq", "head_dim", "v_head_dim"],
            [batch, heads, kv_heads, seq, kv_seq, head_dim, v_head_dim],
        );
        let soft_cap = form.soft_cap.and_then(|at| self.value(at).parse::<f32>().ok()).filter(|&cap| cap > 0.0);
        fields.push(("causal", causal.to_string()));
        fields.extend(side(0).map(|left| ("window", (left + 1).to_string())));
        fields.extend(soft_cap.map(|cap| ("soft_cap", cap.to_string())));
        let rest = self.is_given(form.mask).then_some(MASK);
        Ok(Call::Other { op: "attention", dtype: dtype(self.type_of(0))?, fields, rest })
    }

    /// Its inputs are the images, the filters, the bias, the stride, the padding, the dilation, whether it is
    /// transposed, the output's padding, and the groups.
    fn convolution(&self) -> Result<Call, String> {
        let refuse = |kind: &str| Err(format!("aten::convolution {kind}"));
        let (images, filters) = (numbers(&self.dims[0]), numbers(&self.dims[1]));
        let (&[batch, in_channels, height, width], &[out_channels, _, filter, filter_width]) =
            (&images[..], &filters[..])
        else {
            return refuse("in other than two dimensions");
        };
        if self.value(3).is_empty() {
            return refuse("whose stride the trace lacks");
        }
        let both_ways = |index: usize| match serde_json::from_str::<Vec<u64>>(self.value(index)).ok()?[..] {
            [both] => Some(both),
            [down, across] => (down == across).then_some(down),
            _ => None,
        };
        let (Some(stride), Some(padding), true) = (both_ways(3), both_ways(4), filter == filter_width) else {
            return refuse("whose filter, stride or padding is not square");
        };
        if both_ways(5) != Some(1) || self.value(6) == "True" || self.value(8) != "1" {
            return refuse("that is dilated, transposed or in groups");
        }
        let fields = sizes(
            ["batch", "height", "width", "in_channels", "out_channels", "filter", "stride", "padding"],
            [batch, height, width, in_channels, out_channels, filter, stride, padding],
        );
        let rest = self.is_given(Some(2)).then_some(CONVOLUTION_BIAS);
        Ok(Call::Other { op: "conv2d", dtype: dtype(self.type_of(0))?, fields, rest })
    }
}
