//! The format of each of a model's matrices.
//!
//! Most have the format of `weights`. A spec's `mix` lists the others, as a GGUF file such as a Q4_K_M has them:
//! `v:q6_k:0+1+30;head:q6_k` gives a kind of matrix, its format, and the layers where that holds, if not all.

use strum::VariantNames;

use crate::{
    fields::{Field, Fields, SpecError},
    format::Format,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Matrix {
    Embedding,
    Q,
    K,
    V,
    Out,
    Gate,
    Up,
    Down,
    Head,
}

/// What a mix calls a matrix that has the type of the activations.
pub(super) const DENSE: &str = Format::DENSE;

#[derive(Debug, Clone, Default)]
pub(super) struct Formats {
    usual: Option<Format>,
    /// An empty list of layers stands for all.
    others: Vec<(Matrix, Option<Format>, Vec<u64>)>,
}

/// Reads layers' numbers such as `0+1+30`.
pub(super) fn parse_layers(text: &str) -> Option<Vec<u64>> {
    text.split_terminator('+').map(|layer| layer.parse().ok()).collect()
}

pub(super) fn layers_text(layers: &[u64]) -> String {
    layers.iter().map(u64::to_string).collect::<Vec<_>>().join("+")
}

impl Formats {
    pub fn parse(fields: &Fields) -> Result<Self, SpecError> {
        let entry = |text: &str| {
            let mut parts = text.splitn(3, ':');
            let (matrix, name) = (parts.next()?.parse().ok()?, parts.next()?);
            let format = if name == DENSE { None } else { Some(Format::named(name)?) };
            Some((matrix, format, parse_layers(parts.next().unwrap_or_default())?))
        };
        let mix = fields.text("mix").unwrap_or_default();
        let others = mix.split_terminator(';').map(entry).collect::<Option<_>>().ok_or_else(|| {
            let kinds = Matrix::VARIANTS.join(", ");
            SpecError::new(
                "mix",
                format!("`mix` must read like v:q6_k:0+1;head:{DENSE}, not `{mix}`. The matrices are {kinds}"),
            )
        })?;
        Ok(Self { usual: Format::of_weights(fields)?, others })
    }

    /// `None` for a dense matrix.
    pub fn of(&self, matrix: Matrix, layer: u64) -> Option<Format> {
        let listed = self
            .others
            .iter()
            .find(|(kind, _, layers)| *kind == matrix && (layers.is_empty() || layers.contains(&layer)));
        listed.map_or(self.usual, |entry| entry.1)
    }

    /// Refuses `matrices` whose rows of `length`, which the spec calls `key`, are not whole blocks.
    pub fn check(&self, matrices: &[Matrix], layers: u64, key: &str, length: u64) -> Result<(), SpecError> {
        let all = matrices.iter().flat_map(|&matrix| (0..layers).filter_map(move |layer| self.of(matrix, layer)));
        all.into_iter().try_for_each(|format| format.check_row(key, length))
    }

    pub fn fields(&self) -> Vec<Field> {
        let entry = |(matrix, format, layers): &(Matrix, Option<Format>, Vec<u64>)| {
            let text =
                format!("{matrix}:{}:{}", format.map_or(DENSE.to_owned(), |it| it.to_string()), layers_text(layers));
            text.trim_end_matches(':').to_owned()
        };
        let mix = self.others.iter().map(entry).reduce(|all, next| format!("{all};{next}"));
        Format::fields(self.usual).into_iter().chain(mix.map(|mix| Field::always("mix", mix))).collect()
    }

    /// What follows a workload's label.
    pub fn label(&self) -> String {
        let is_mix = self.others.iter().any(|entry| entry.1.is_some());
        let usual = self.usual.map(|format| format!(" {format}")).unwrap_or_default();
        usual + if is_mix { " mix" } else { "" }
    }
}
