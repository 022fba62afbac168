//! The mixes of formats that llama.cpp's quantiser makes, such as Q4_K_M.
//!
//! A mix has a usual format, and spends more bits on the matrices that bear most on the answer. The choices are those of
//! `llama-quantize` with no importance matrix, unless it refuses to make that mix without one.

use strum::{EnumString, VariantNames};

use super::{Linear, Matrix, Model};
use crate::format::Format;

/// Where llama.cpp's name for a mix is also that of a format, ours ends in `_mix`.
#[derive(Debug, Clone, Copy, PartialEq, EnumString, VariantNames)]
#[strum(ascii_case_insensitive)]
#[rustfmt::skip]
pub(super) enum Mix {
    #[strum(serialize = "q4_k_m")] Q4KM,
    #[strum(serialize = "q4_k_s")] Q4KS,
    #[strum(serialize = "q5_k_m")] Q5KM,
    #[strum(serialize = "q5_k_s")] Q5KS,
    #[strum(serialize = "q3_k_l")] Q3KL,
    #[strum(serialize = "q3_k_m")] Q3KM,
    #[strum(serialize = "q3_k_s")] Q3KS,
    #[strum(serialize = "q2_k_s")] Q2KS,
    #[strum(serialize = "iq3_m")] Iq3M,
    #[strum(serialize = "iq3_xs")] Iq3Xs,
    #[strum(serialize = "iq2_m")] Iq2M,
    #[strum(serialize = "mxfp4_moe")] Mxfp4Moe,
    #[strum(serialize = "q4_0_mix")] Q4_0,
    #[strum(serialize = "q4_1_mix")] Q4_1,
    #[strum(serialize = "q5_0_mix")] Q5_0,
    #[strum(serialize = "q5_1_mix")] Q5_1,
    #[strum(serialize = "q8_0_mix")] Q8_0,
    #[strum(serialize = "q2_k_mix")] Q2K,
    #[strum(serialize = "q6_k_mix")] Q6K,
    #[strum(serialize = "iq4_nl_mix")] Iq4Nl,
    #[strum(serialize = "iq4_xs_mix")] Iq4Xs,
    #[strum(serialize = "iq3_s_mix")] Iq3S,
    #[strum(serialize = "iq3_xxs_mix")] Iq3Xxs,
    #[strum(serialize = "iq2_s_mix")] Iq2S,
    #[strum(serialize = "iq2_xs_mix")] Iq2Xs,
    #[strum(serialize = "iq2_xxs_mix")] Iq2Xxs,
    #[strum(serialize = "iq1_m_mix")] Iq1M,
    #[strum(serialize = "iq1_s_mix")] Iq1S,
    #[strum(serialize = "tq1_0_mix")] Tq1_0,
    #[strum(serialize = "tq2_0_mix")] Tq2_0,
}

/// What the quantiser takes a matrix for.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Head,
    Table,
    Queries,
    Keys,
    /// Also a matrix that holds the values with the queries and the keys.
    Values,
    Out,
    Widening,
    Down,
    Other,
}

/// The place of a matrix among so many.
#[derive(Clone, Copy)]
struct Place {
    index: usize,
    of: usize,
}

impl Place {
    fn is_in_first(self, parts: usize) -> bool {
        self.index < self.of / parts
    }

    fn is_in_middle(self) -> bool {
        (self.of / 8..7 * self.of / 8).contains(&self.index)
    }

    /// The first and the last eighth, and every third between them.
    fn is_favoured(self) -> bool {
        !self.is_in_middle() || (self.index - self.of / 8) % 3 == 2
    }
}

/// What the choices depend on, beside the matrix itself.
#[derive(Clone, Copy)]
struct Traits {
    /// Whether four or more heads share their keys and values, which are then small.
    has_few_kv_heads: bool,
    experts: u64,
    /// Whether llama.cpp takes it for a model of 70 billion weights.
    is_70b: bool,
}

impl Mix {
    /// The mix that llama.cpp has under the name of `format`.
    pub(super) fn name_for(format: Format) -> Option<String> {
        [format!("{format}_m"), format!("{format}_mix")].into_iter().find(|name| name.parse::<Self>().is_ok())
    }

    fn usual(self) -> Format {
        match self {
            Self::Q4KM | Self::Q4KS => Format::Q4K,
            Self::Q5KM | Self::Q5KS => Format::Q5K,
            Self::Q3KL | Self::Q3KM | Self::Q3KS => Format::Q3K,
            Self::Q2K | Self::Q2KS => Format::Q2K,
            Self::Iq3M | Self::Iq3S | Self::Iq3Xs => Format::Iq3S,
            Self::Iq2M => Format::Iq2S,
            Self::Iq2S | Self::Iq2Xs => Format::Iq2Xs,
            Self::Mxfp4Moe | Self::Q8_0 => Format::Q8_0,
            Self::Q4_0 => Format::Q4_0,
            Self::Q4_1 => Format::Q4_1,
            Self::Q5_0 => Format::Q5_0,
            Self::Q5_1 => Format::Q5_1,
            Self::Q6K => Format::Q6K,
            Self::Iq4Nl => Format::Iq4Nl,
            Self::Iq4Xs => Format::Iq4Xs,
            Self::Iq3Xxs => Format::Iq3Xxs,
            Self::Iq2Xxs => Format::Iq2Xxs,
            Self::Iq1M => Format::Iq1M,
            Self::Iq1S => Format::Iq1S,
            Self::Tq1_0 => Format::Tq1_0,
            Self::Tq2_0 => Format::Tq2_0,
        }
    }

    /// For a mix of the one-bit and two-bit codebooks, the format of the matrices that get more.
    fn step_up(self) -> Option<Format> {
        match self {
            Self::Iq2M | Self::Iq2S => Some(Format::Iq3S),
            Self::Iq2Xs | Self::Iq2Xxs | Self::Iq1M | Self::Iq1S => Some(Format::Q2K),
            _ => None,
        }
    }

    fn for_head(self, row: u64) -> Format {
        match self.usual() {
            usual if usual == Format::Q8_0 || !row.is_multiple_of(usual.block_elements()) => Format::Q8_0,
            _ if self.step_up().is_some() || self == Self::Iq3Xxs => Format::Q5K,
            _ => Format::Q6K,
        }
    }

    fn for_values(self, place: Place, model: Traits) -> Format {
        let format = match self {
            Self::Q2K | Self::Q2KS | Self::Iq3Xxs | Self::Iq3Xs | Self::Iq3S if model.has_few_kv_heads => Format::Q4K,
            Self::Iq4Nl | Self::Iq4Xs if model.has_few_kv_heads => Format::Q5K,
            Self::Q2K => Format::Q3K,
            Self::Q3KM if place.index < 2 => Format::Q5K,
            Self::Q4KS if place.index < 4 => Format::Q5K,
            Self::Q3KM | Self::Iq3M => Format::Q4K,
            Self::Q3KL => Format::Q5K,
            Self::Q4KM | Self::Q5KM if place.is_favoured() => Format::Q6K,
            _ => self.usual(),
        };
        if model.is_70b && [Format::Q3K, Format::Q4K].contains(&format) { Format::Q5K } else { format }
    }

    fn for_down(self, layer: Place, model: Traits) -> Option<Format> {
        match self {
            Self::Q2K => Some(Format::Q3K),
            Self::Q2KS | Self::Iq3M if layer.is_in_first(8) => Some(Format::Q4K),
            Self::Iq3M if model.experts == 8 && layer.is_favoured() => Some(Format::Q4K),
            Self::Q3KM => Some(if layer.is_in_first(16) { Format::Q5K } else { Format::Q4K }),
            Self::Q3KL => Some(Format::Q5K),
            Self::Q4KM | Self::Q5KM if layer.is_favoured() => Some(Format::Q6K),
            Self::Q4KS | Self::Iq4Nl | Self::Iq4Xs if layer.is_in_first(8) => Some(Format::Q5K),
            _ => None,
        }
    }

    fn for_out(self, model: Traits) -> Option<Format> {
        use Mix::{Iq3M, Iq3S, Iq3Xs, Iq3Xxs, Iq4Nl, Iq4Xs, Q2K, Q3KL, Q3KM, Q3KS, Q4KM, Q4KS};
        match self {
            _ if model.experts == 8 => [Q2K, Q3KS, Q3KM, Q4KS, Q4KM, Iq3Xxs, Iq3Xs, Iq3S, Iq3M, Iq4Nl, Iq4Xs]
                .contains(&self)
                .then_some(Format::Q5K),
            Q2K => Some(Format::Q3K),
            Iq3Xxs => Some(Format::Iq3S),
            Q3KM | Iq3M => Some(Format::Q4K),
            Q3KL => Some(Format::Q5K),
            _ => None,
        }
    }

    /// The format of a matrix, if it is not the usual one. `among` is its place among those of its `role`.
    fn choose(self, role: Role, [layer, among]: [Place; 2], model: Traits) -> Option<Format> {
        if let Some(higher) = self.step_up() {
            return match role {
                Role::Values if model.has_few_kv_heads || model.experts >= 4 => Some(Format::Q4K),
                Role::Keys if model.experts == 8 => Some(Format::Q4K),
                Role::Out if model.experts == 8 => Some(Format::Q5K),
                Role::Out if matches!(self, Self::Iq1M | Self::Iq1S) => Some(Format::Iq2Xxs),
                Role::Out => Some(higher).filter(|&it| it == Format::Iq3S),
                Role::Table | Role::Values => Some(higher),
                Role::Down if among.index < layer.of / 8 => Some(higher),
                _ => None,
            };
        }
        match (role, self) {
            (Role::Keys | Role::Values, _) if model.experts == 8 => Some(Format::Q8_0),
            (Role::Values, _) => Some(self.for_values(among, model)),
            (Role::Down, _) => self.for_down(layer, model),
            (Role::Out, _) => self.for_out(model),
            (Role::Table, Self::Iq3Xxs) => Some(Format::Iq3S),
            (Role::Table, Self::Tq1_0 | Self::Tq2_0) => Some(Format::Q4K),
            (Role::Queries | Role::Keys, Self::Iq3Xs) => Some(Format::Iq3Xxs),
            (Role::Queries | Role::Keys, Self::Iq3Xxs) => Some(Format::Iq2S),
            (Role::Widening, Self::Iq3Xs) if layer.is_in_middle() => Some(Format::Iq3Xxs),
            _ => None,
        }
    }
}

/// `format`, or what takes its place where a `row` is no whole number of its blocks.
fn fitted(format: Format, row: u64) -> Option<Format> {
    let smaller_blocks = match format {
        Format::Q2K | Format::Q3K | Format::Tq1_0 | Format::Tq2_0 => Format::Q4_0,
        Format::Q4K => Format::Q5_0,
        Format::Q5K => Format::Q5_1,
        Format::Q6K => Format::Q8_0,
        _ => Format::Iq4Nl,
    };
    [format, smaller_blocks].into_iter().find(|it| row.is_multiple_of(it.block_elements()))
}

impl Model {
    fn role(&self, linear: &Linear) -> Role {
        match linear.matrix {
            Matrix::Head => Role::Head,
            Matrix::Embedding | Matrix::InputTable if self.tied => Role::Head,
            Matrix::Embedding | Matrix::InputTable => Role::Table,
            Matrix::Q if self.layout.qkv.len() == 1 => Role::Values,
            Matrix::Q => Role::Queries,
            Matrix::K => Role::Keys,
            Matrix::V | Matrix::DeltaQkv => Role::Values,
            Matrix::Out => Role::Out,
            Matrix::Gate | Matrix::Up | Matrix::SharedGate | Matrix::SharedUp => Role::Widening,
            Matrix::Down | Matrix::SharedDown => Role::Down,
            _ => Role::Other,
        }
    }

    pub(super) fn set_mix(&mut self, mix: Mix) {
        let (linears, depth) = (self.all_linears(), self.layers.len());
        let group = self.attentions().next().and_then(|it| it.heads.checked_div(it.kv_heads)).unwrap_or(1);
        let traits = Traits {
            has_few_kv_heads: group >= 4,
            experts: linears.iter().find_map(|(_, it)| it.experts).unwrap_or(1),
            is_70b: depth == 80 && group > 1,
        };
        let roles: Vec<_> = linears.iter().map(|(_, linear)| self.role(linear)).collect();
        let formats = linears.iter().zip(&roles).enumerate().map(|(index, ((layer, linear), &role))| {
            let alike = |roles: &[Role]| roles.iter().filter(|&&other| other == role).count();
            // Gemma 4's files list the shared expert before the others.
            let is_swapped = role == Role::Down && self.layout.has_two_branches && traits.experts > 1;
            let among = Place { index: alike(&roles[..index]) ^ usize::from(is_swapped), of: alike(&roles) };
            let format = match (role, mix) {
                (Role::Head, _) => Some(mix.for_head(linear.inputs)),
                (_, Mix::Mxfp4Moe) => linear.experts.map(|_| Format::Mxfp4),
                _ => mix.choose(role, [Place { index: layer.unwrap_or(0), of: depth }, among], traits),
            };
            fitted(format.unwrap_or(mix.usual()), linear.inputs)
        });
        let formats = formats.collect();
        self.set_formats(linears, formats);
    }
}
