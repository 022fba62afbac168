//! The format of each of a model's matrices.
//!
//! Most have the format of `weights`. The key `mix` lists the others, as a GGUF file such as a Q4_K_M has them:
//! `v:q6_k:0+1+30;head:q6_k` gives a kind of matrix, its format, and the layers where that holds, if not all.

use std::collections::BTreeMap;

use strum::{VariantArray, VariantNames};

use super::{ExpertStorage, LATER_PART, Linear, MAX_LAYERS, Model, mix::Mix};
use crate::{
    Error,
    fields::{Field, Fields, SpecError},
    format::Format,
};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, VariantArray, VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub enum Matrix {
    Embedding,
    Q,
    K,
    V,
    Out,
    Gate,
    Up,
    Down,
    Head,
    /// Those of a DeltaNet: Q, K and V together, the gate of its output, its decays, its strengths, and its projection.
    DeltaQkv,
    DeltaGate,
    DeltaAlpha,
    DeltaBeta,
    DeltaOut,
    SharedGate,
    SharedUp,
    SharedDown,
    /// The table of the layers' own inputs, and the two matrices through which a layer takes its input in.
    InputTable,
    InputGate,
    InputOut,
}

/// The quantised matrices. Any other has the type of the activations.
pub type Formats = BTreeMap<Matrix, Format>;

impl Matrix {
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
    pub const OF_FFN: &[Self] = &[Self::Gate, Self::Up, Self::Down, Self::SharedGate, Self::SharedUp, Self::SharedDown];

    /// Those that lie within the layers.
    pub fn of_layers() -> Vec<Self> {
        Self::ALL.iter().copied().filter(|matrix| matrix.is_in_layers()).collect()
    }

    fn is_in_layers(self) -> bool {
        !self.is_table() && self != Self::Head
    }

    /// Whether its rows are looked up, and not multiplied.
    pub(super) fn is_table(self) -> bool {
        matches!(self, Self::Embedding | Self::InputTable)
    }
}

/// Reads layers' numbers such as `0+1+30`, among which `4-7` stands for four.
pub(super) fn parse_layers(text: &str) -> Option<Vec<usize>> {
    let run = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
        (last.checked_sub(first)? < MAX_LAYERS as usize).then_some(first..=last)
    };
    Some(text.split_terminator('+').map(run).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

pub(super) fn layers_text(layers: &[usize]) -> String {
    layers.iter().map(usize::to_string).collect::<Vec<_>>().join("+")
}

impl Model {
    /// The format of `matrix` in each layer, or just its own if it stands outside the layers.
    fn formats_of(&self, matrix: Matrix) -> Vec<Option<Format>> {
        match matrix.is_in_layers() {
            true => self.layers.iter().map(|layer| layer.formats.get(&matrix).copied()).collect(),
            false => vec![self.formats.get(&matrix).copied()],
        }
    }

    /// Gives `matrix` a `format`, in the layers whose numbers `is_in` accepts.
    pub(super) fn set_format(&mut self, matrix: Matrix, format: Option<Format>, is_in: impl Fn(usize) -> bool) {
        let set = |formats: &mut Formats| match format {
            Some(format) => formats.insert(matrix, format),
            None => formats.remove(&matrix),
        };
        if !matrix.is_in_layers() {
            set(&mut self.formats);
            return;
        }
        for (_, layer) in self.layers.iter_mut().enumerate().filter(|&(number, _)| is_in(number)) {
            set(&mut layer.formats);
        }
    }

    pub(super) fn set_weights(&mut self, format: Option<Format>) {
        (self.weights, self.stand_ins, self.unknown_weights) = (format, None, None);
        Matrix::ALL.iter().for_each(|&matrix| self.set_format(matrix, format, |_| true));
    }

    /// Gives each of `linears` its one of `formats`. The model then goes by the quantised format that most of them have.
    pub(super) fn set_formats(&mut self, linears: Vec<(Option<usize>, Linear)>, formats: Vec<Option<Format>>) {
        let mut counts = BTreeMap::new();
        for ((_, linear), format) in linears.iter().zip(&formats).filter(|(it, _)| !it.1.name.ends_with(LATER_PART)) {
            if let Some(format) = *format {
                counts.entry(format.name_with_group()).or_insert((format, 0)).1 += linear.experts.unwrap_or(1);
            }
        }
        self.set_weights(counts.into_values().max_by_key(|&(_, count)| count).map(|(format, _)| format));
        for ((layer, Linear { matrix, .. }), format) in linears.into_iter().zip(formats) {
            let held_too: &[_] = match (matrix, self.layout.qkv, self.layout.experts) {
                (Matrix::Q, [_], _) => &[Matrix::K, Matrix::V],
                (Matrix::Gate, _, ExpertStorage::Clamped(_)) => &[Matrix::Up],
                _ => &[],
            };
            for &matrix in [matrix].iter().chain(held_too) {
                self.set_format(matrix, format, |number| Some(number) == layer);
            }
        }
    }

    /// Follows the keys `weights` and `mix`.
    pub(super) fn read_formats(&mut self, fields: &Fields) -> Result<(), SpecError> {
        let name = fields.text("weights");
        if let Some(mix) = name.as_ref().and_then(|name| name.parse().ok()).filter(|_| !fields.has("group_size")) {
            self.set_mix(mix);
        } else if let Some(name) = &name {
            let formats = Format::quantised_names();
            let names = formats.iter().map(String::as_str).chain([Format::DENSE]).chain(Mix::VARIANTS.iter().copied());
            if !names.clone().any(|known| known.eq_ignore_ascii_case(name)) {
                return Err(SpecError::new("weights", Error::unknown("format of weights", name, names)));
            }
            self.set_weights(Format::of_weights(fields)?);
        } else {
            Format::of_weights(fields)?;
        }
        let entry = |text: &str| {
            let mut parts = text.splitn(3, ':');
            let (matrix, name) = (parts.next()?.parse().ok()?, parts.next()?);
            let format = if name == Format::DENSE { None } else { Some(Format::named_with_group(name)?) };
            Some((matrix, format, parse_layers(parts.next().unwrap_or_default())?))
        };
        let mix = fields.text("mix").unwrap_or_default();
        let entries: Vec<_> = mix.split_terminator(';').map(entry).collect::<Option<_>>().ok_or_else(|| {
            let kinds = <Matrix as VariantNames>::VARIANTS.join(", ");
            let why = format!("`mix` must read like v:q6_k:0+1;head:dense, not `{mix}`. The matrices are {kinds}");
            SpecError::new("mix", why)
        })?;
        // The first entry for a matrix holds.
        for (matrix, format, layers) in entries.into_iter().rev() {
            self.set_format(matrix, format, |layer| layers.is_empty() || layers.contains(&layer));
        }
        Ok(())
    }

    /// The keys that give the formats of `matrices`.
    pub fn format_fields(&self, matrices: &[Matrix]) -> Vec<Field> {
        let mut entries = Vec::new();
        for &matrix in matrices {
            let (formats, mut layers_of) = (self.formats_of(matrix), BTreeMap::<_, Vec<_>>::new());
            for (layer, format) in formats.iter().enumerate().filter(|(_, format)| **format != self.weights) {
                layers_of
                    .entry(format.map_or(Format::DENSE.to_owned(), Format::name_with_group))
                    .or_default()
                    .push(layer);
            }
            entries.extend(layers_of.into_iter().map(|(format, layers)| match layers.len() == formats.len() {
                true => format!("{matrix}:{format}"),
                false => format!("{matrix}:{format}:{}", layers_text(&layers)),
            }));
        }
        let mix = (!entries.is_empty()).then(|| Field::always("mix", entries.join(";")));
        Format::fields(self.weights).into_iter().chain(mix).collect()
    }

    /// What follows a workload's label for the formats of `matrices`.
    pub fn format_label(&self, matrices: &[Matrix]) -> String {
        let mut quantised = matrices.iter().flat_map(|&matrix| self.formats_of(matrix)).flatten();
        let is_mix = quantised.any(|format| Some(format) != self.weights);
        self.weights.map(|format| format!(" {format}")).unwrap_or_default() + if is_mix { " mix" } else { "" }
    }

    /// Refuses weights of an unknown format, and any of `matrices` whose rows are not whole blocks.
    pub fn check_formats(&self, matrices: &[Matrix]) -> Result<(), SpecError> {
        if let Some(why) = &self.unknown_weights {
            let remedy = "to run the model in another format, give one with --weights, such as q4_0 or dense";
            return Err(SpecError::new("weights", format!("{why}; {remedy}")));
        }
        for (layer, linear) in self.all_linears().into_iter().filter(|(_, it)| matrices.contains(&it.matrix)) {
            let formats = layer.map_or(&self.formats, |number| &self.layers[number].formats);
            let Some(&format) = formats.get(&linear.matrix) else { continue };
            let key = match linear.matrix {
                Matrix::Out => "heads × head_dim",
                Matrix::Down => "intermediate",
                Matrix::SharedDown => "shared_intermediate",
                Matrix::DeltaOut => "delta_heads × delta_value_dim",
                Matrix::InputTable | Matrix::InputOut => "layer_inputs",
                _ => "hidden",
            };
            let mix = Mix::name_for(format).map(|mix| format!(". llama.cpp's {mix} has smaller blocks where it must"));
            let with_mix = |error| SpecError::new(key, format!("{error}{}", mix.unwrap_or_default()));
            format.check_row(key, linear.inputs).map_err(with_mix)?;
        }
        Ok(())
    }
}
