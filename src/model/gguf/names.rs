//! What a GGUF file calls a model's tensors, and how llama.cpp's converter has changed them.

use std::collections::HashMap;

use crate::{
    Result,
    model::{
        Checkpoint, ExpertStorage, LATER_PART, Layer, Linear, Matrix, Mixer, Model, NormPlace, StoredKind,
        rope::Scaling,
    },
};

/// Their converters put the two columns of each of RoPE's pairs side by side, where Hugging Face has them half a head apart.
const WITH_ADJACENT_PAIRS: [&str; 5] = ["llama", "mistral3", "smollm3", "granite", "granitemoe"];

/// A layer's tensors whose names end in neither `weight` nor `bias` alone.
const OTHERS: [(&str, &[&str]); 3] = [
    ("linear_attn.rates", &["ssm_a", "ssm_dt.bias"]),
    ("router.scale", &["ffn_gate_inp.scale"]),
    ("router.per_expert_scale", &["ffn_down_exps.scale"]),
];

/// Where a GGUF file has a tensor.
#[derive(Debug, Clone, Default)]
pub struct GgufPlace {
    /// The tensors that hold it. If there are two, its rows come from each in turn.
    pub names: Vec<String>,
    /// Whether it is the second half of that tensor, or of each expert's part of it.
    pub is_second_half: bool,
    /// The size of a head, if the rows of RoPE's pairs are adjacent.
    pub paired: Option<u64>,
    /// Whether it is a matrix, which GGUF always stores as [out, in].
    pub linear: Option<Linear>,
}

/// The names that a tensor may have which holds `matrix`, alone or with others. The first that the file has holds it.
pub(super) fn names_of(matrix: Matrix) -> &'static [&'static str] {
    match matrix {
        Matrix::Embedding => &["token_embd"],
        Matrix::Head => &["output"],
        Matrix::Q => &["attn_q", "attn_qkv"],
        Matrix::K => &["attn_k", "attn_qkv"],
        Matrix::V => &["attn_v", "attn_qkv"],
        Matrix::Out => &["attn_output"],
        // Early files have a tensor for each expert, and Phi-3's `ffn_up` holds the gate too.
        Matrix::Gate => &["ffn_gate_exps", "ffn_gate_up_exps", "ffn_gate.0", "ffn_gate", "ffn_up"],
        Matrix::Up => &["ffn_up_exps", "ffn_gate_up_exps", "ffn_up.0", "ffn_up"],
        Matrix::Down => &["ffn_down_exps", "ffn_down.0", "ffn_down"],
        Matrix::DeltaQkv => &["attn_qkv"],
        Matrix::DeltaGate => &["attn_gate"],
        Matrix::DeltaAlpha => &["ssm_alpha"],
        Matrix::DeltaBeta => &["ssm_beta"],
        Matrix::DeltaOut => &["ssm_out"],
        Matrix::SharedGate => &["ffn_gate_shexp", "ffn_gate"],
        Matrix::SharedUp => &["ffn_up_shexp", "ffn_up"],
        Matrix::SharedDown => &["ffn_down_shexp", "ffn_down"],
        Matrix::InputTable => &["per_layer_token_embd"],
        Matrix::InputGate => &["inp_gate"],
        Matrix::InputOut => &["proj"],
    }
}

impl Model {
    /// The place in `file` of each tensor that is known to have one, by the name that a graph gives it.
    pub fn gguf_places(&self, file: &Checkpoint) -> HashMap<String, GgufPlace> {
        let (layout, mut places) = (self.layout, HashMap::new());
        // Of several names, the first that the file has is taken.
        let mut add = |own: String, prefix: &str, names: &[&str], place: GgufPlace| {
            let has = |name: &&&str| file.tensors.contains_key(&format!("{prefix}{name}.weight"));
            let stem = format!("{prefix}{}", names.iter().find(has).unwrap_or(&names[names.len() - 1]));
            let (whole, later) = own.strip_suffix(LATER_PART).map_or((&*own, ""), |whole| (whole, LATER_PART));
            let is_shared = stem.ends_with("gate_up_exps") && own.ends_with(&format!(".{}", Matrix::Up));
            let place = GgufPlace { is_second_half: is_shared || !later.is_empty(), ..place };
            let of = |part| GgufPlace { names: vec![format!("{stem}.{part}")], ..place.clone() };
            places.insert(format!("{whole}.bias{later}"), GgufPlace { linear: None, ..of("bias") });
            places.insert(format!("{whole}.weight{later}"), of("weight"));
            places.insert(own, of("weight"));
        };
        for (layer, linear) in self.all_linears() {
            let own = match (linear.matrix, layer.filter(|_| linear.experts.is_some())) {
                (Matrix::Head, _) => linear.name.clone(),
                (matrix, Some(layer)) => self.name_of_experts(layer, matrix),
                _ => format!("{}{}", layout.root, linear.name),
            };
            let has_pairs = [Matrix::Q, Matrix::K].contains(&linear.matrix)
                && file.architecture().is_some_and(|name| WITH_ADJACENT_PAIRS.contains(&name));
            let paired = layer.filter(|_| has_pairs).and_then(|layer| Some(self.layers[layer].attention()?.head_dim));
            let prefix = layer.map(|layer| format!("blk.{layer}.")).unwrap_or_default();
            let names = names_of(linear.matrix);
            add(own, &prefix, names, GgufPlace { paired, linear: Some(linear), ..GgufPlace::default() });
        }
        let outside = [
            (layout.places, "position_embd"),
            (layout.segments, "token_types"),
            (layout.embedding_norm, "token_embd_norm"),
            (layout.final_norm, "output_norm"),
            (Some("per_layer_model_projection"), "per_layer_model_proj"),
            (Some("per_layer_projection_norm"), "per_layer_proj_norm"),
        ];
        for (own, name) in outside.into_iter().filter_map(|(own, name)| Some((own?, name))) {
            add(format!("{}{own}", layout.root), "", &[name], GgufPlace::default());
        }
        let shared_gate = format!("{}shared_expert_gate", layout.ffn);
        let mut inside: Vec<(&str, &[&str])> = vec![
            (layout.qk_norms[0], &["attn_q_norm"]),
            (layout.qk_norms[1], &["attn_k_norm"]),
            (layout.router, &["ffn_gate_inp"]),
            (&shared_gate, &["ffn_gate_inp_shexp"]),
            ("self_attn.sinks", &["attn_sinks"]),
            ("linear_attn.conv1d", &["ssm_conv1d"]),
            ("linear_attn.norm", &["ssm_norm"]),
            ("post_per_layer_input_norm", &["post_norm"]),
            ("post_feedforward_layernorm_1", &["post_ffw_norm_1"]),
            ("pre_feedforward_layernorm_2", &["pre_ffw_norm_2"]),
            ("post_feedforward_layernorm_2", &["post_ffw_norm_2"]),
        ];
        inside.extend(layout.layer_scalar.map(|own| (own, &["layer_output_scale"][..])));
        let [first, second] = layout.norms;
        match layout.norm_place {
            NormPlace::After => inside.extend([(first, &["attn_output_norm"][..]), (second, &["layer_output_norm"])]),
            _ => inside.extend([(first, &["attn_norm"][..]), (second, &["post_attention_norm", "ffn_norm"])]),
        }
        if let NormPlace::Around([of_attention, of_ffn]) = layout.norm_place {
            inside.extend([(second, &["ffn_norm"][..]), (of_attention, &["post_attention_norm"])]);
            inside.push((of_ffn, &["post_ffw_norm"]));
        }
        for layer in 0..self.layers.len() {
            for (own, names) in &inside {
                let own = format!("{}{}.{layer}.{own}", layout.root, layout.layers);
                add(own, &format!("blk.{layer}."), names, GgufPlace::default());
            }
        }
        for layer in 0..self.layers.len() {
            places.extend(self.places_of_clamped_experts(layer));
            places.extend(OTHERS.map(|(own, names)| {
                let names = names.iter().map(|name| format!("blk.{layer}.{name}")).collect();
                (format!("{}{}.{layer}.{own}", layout.root, layout.layers), GgufPlace { names, ..GgufPlace::default() })
            }));
        }
        places
    }

    /// What a graph calls the one tensor that has the `matrix` of every expert of a `layer`.
    pub fn name_of_experts(&self, layer: usize, matrix: Matrix) -> String {
        format!("{}{}.{layer}.{}experts.{matrix}", self.layout.root, self.layout.layers, self.layout.ffn)
    }

    /// gpt-oss's gates and values alternate in one tensor, and GGUF has one for each.
    fn places_of_clamped_experts(&self, layer: usize) -> Vec<(String, GgufPlace)> {
        let ExpertStorage::Clamped([both, down]) = self.layout.experts else { return Vec::new() };
        let place = |stems: &[&str], part| GgufPlace {
            names: stems.iter().map(|stem| format!("blk.{layer}.ffn_{stem}_exps.{part}")).collect(),
            ..GgufPlace::default()
        };
        let bias = |name| format!("{}{}.{layer}.{name}_bias", self.layout.root, self.layout.layers);
        vec![
            (self.name_of_experts(layer, Matrix::Gate), place(&["gate", "up"], "weight")),
            (bias(both), place(&["gate", "up"], "bias")),
            (bias(down), place(&["down"], "bias")),
        ]
    }

    /// With what only matters to the weights of `file`, and changes no time.
    pub fn as_stored_in(&self, file: &Checkpoint) -> Result<Self> {
        let mut model = self.clone();
        for layer in &mut model.layers {
            if let Mixer::DeltaNet(net) = &mut layer.mixer {
                net.takes_keys_in_turn = file.architecture().is_some();
            }
        }
        // Gemma 4's factors only repeat its scaling.
        let is_scaled = self.attentions().any(|it| it.rope.as_ref().is_some_and(|rope| rope.scaling.is_some()));
        if is_scaled { Ok(model) } else { model.with_stored_rope(file) }
    }

    /// With the factors of Llama 3's RoPE or of LongRoPE, which a GGUF `file` holds as tensors.
    fn with_stored_rope(mut self, file: &Checkpoint) -> Result<Self> {
        let factors = |name: &str| {
            let tensor = file.tensors.get(&format!("{name}.weight"));
            let Some((tensor, &StoredKind::Known(format))) = tensor.map(|it| (it, &it.kind)) else { return Ok(None) };
            let count = tensor.elements().min(crate::model::MAX_HEAD_DIM);
            let bytes = tensor.read(0..format.bytes(count))?;
            Ok::<_, crate::Error>(Some((0..count).map(|pair| format.decode(&bytes, pair)).collect::<Vec<_>>()))
        };
        let scaling = match (factors("rope_freqs")?, factors("rope_factors_short")?, factors("rope_factors_long")?) {
            (_, Some(short), Some(long)) => {
                let gain = file.figure("rope.scaling.attn_factor").unwrap_or(1.0);
                let original = file.figure("rope.scaling.original_context_length").unwrap_or(4096.0);
                Scaling::Long { gain, original, short, long }
            }
            (Some(divisors), ..) => Scaling::Divided { gain: 1.0, divisors },
            _ => return Ok(self),
        };
        let attentions = self.layers.iter_mut().filter_map(Layer::attention_mut);
        for rope in attentions.filter_map(|it| it.rope.as_mut()) {
            rope.scaling = Some(scaling.clone());
        }
        Ok(self)
    }
}
