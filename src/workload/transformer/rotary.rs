//! A model's RoPE: how fast each pair of a head's columns turns.
//!
//! A spec gives a scaled RoPE as its kind and its numbers, with colons between them:
//!
//! - `linear:FACTOR`
//! - `llama3:FACTOR:LOW_FREQ_FACTOR:HIGH_FREQ_FACTOR:ORIGINAL_LENGTH`
//! - `yarn:GAIN:FACTOR:ORIGINAL_LENGTH:BETA_FAST:BETA_SLOW:TRUNCATE`
//! - `divided:GAIN:` and then a divisor for each pair
//! - `longrope:GAIN:ORIGINAL_LENGTH:` and then the divisors for a context up to that length, and those for a longer one

use std::{f64::consts::TAU, sync::Arc};

use crate::{
    fields::{Field, Fields, SpecError},
    units::decimal,
    workload::{RopeStep, View, rope::in_turns},
};

pub(super) const DEFAULT_THETA: f32 = 1e4;
/// A shader can work out the speeds of this many columns from theta alone.
const MAX_PLAIN_COLUMNS: u64 = 256;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Rotary {
    theta: f32,
    /// How many of a head's columns turn, if not all.
    partial: Option<u64>,
    scaling: Option<String>,
    speeds: Option<Arc<[u32]>>,
    gain: f32,
}

impl Rotary {
    pub fn plain(theta: f32, head_dim: u64) -> Self {
        let speeds = (head_dim > MAX_PLAIN_COLUMNS).then(|| frequencies(theta, head_dim).map(in_turns).collect());
        Self { theta, partial: None, scaling: None, speeds, gain: 1.0 }
    }

    /// For a context of `tokens`.
    pub fn parse(fields: &Fields, theta: f32, head_dim: u64, tokens: u64) -> Result<Self, SpecError> {
        let partial = fields.size_up_to("rotary_dim", head_dim)?.filter(|&columns| columns < head_dim);
        let columns = partial.unwrap_or(head_dim);
        if !columns.is_multiple_of(2) {
            let key = if partial.is_some() { "rotary_dim" } else { "head_dim" };
            return Err(SpecError::new(key, format!("RoPE turns pairs, so `{key}` must be even, not {columns}")));
        }
        let Some(text) = fields.text("rope_scaling").or(partial.map(|_| "linear:1".to_owned())) else {
            return Ok(Self::plain(theta, head_dim));
        };
        let malformed = || {
            let why = format!(
                "`rope_scaling` must be a kind and its numbers for {} pairs, such as linear:8, not `{text}`",
                columns / 2
            );
            SpecError::new("rope_scaling", why)
        };
        let (mut kind, numbers) = text.split_once(':').ok_or_else(malformed)?;
        let numbers = numbers.split(':').map(|it| it.parse().ok().filter(|it: &f32| (0.0..=1e9).contains(it)));
        let mut numbers: Vec<f32> = numbers.collect::<Option<_>>().ok_or_else(malformed)?;
        if let ("longrope", &[gain, original, ref both @ ..]) = (kind, &numbers[..]) {
            let (short, long) = both.split_at(both.len() / 2);
            (kind, numbers) = ("divided", [&[gain][..], if tokens as f32 > original { long } else { short }].concat());
        }
        let wide: Vec<f64> = numbers.iter().map(|&it| decimal(it)).collect();
        let (gain, scaled) = scale(kind, &wide, theta, columns).ok_or_else(malformed)?;
        // Past half a turn for each position, angles would mean nothing.
        if !(0.1..=10.0).contains(&gain) || !scaled.iter().all(|speed| (0.0..TAU / 2.0).contains(speed)) {
            return Err(malformed());
        }
        let scaling = numbers.iter().fold(kind.to_owned(), |text, number| format!("{text}:{number}"));
        let speeds = Some(scaled.into_iter().map(in_turns).collect());
        Ok(Self { theta, partial, scaling: Some(scaling).filter(|it| it != "linear:1"), speeds, gain: gain as f32 })
    }

    pub fn theta(&self) -> f32 {
        self.theta
    }

    pub fn is_plain(&self) -> bool {
        self.speeds.is_none()
    }

    /// Those beside theta.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        let scaling = self.scaling.as_deref().map(|text| Field::always("rope_scaling", text));
        scaling.into_iter().chain(self.partial.map(|columns| Field::always("rotary_dim", columns)))
    }

    pub fn step(&self, x: View, y: View, first_position: u64) -> RopeStep {
        RopeStep {
            first_position,
            theta: self.theta,
            speeds: self.speeds.clone(),
            gain: self.gain,
            ..RopeStep::copy(x, y)
        }
    }
}

/// The radians by which each pair turns for each position, before any scaling.
fn frequencies(theta: f32, columns: u64) -> impl Iterator<Item = f64> {
    (0..columns / 2).map(move |pair| f64::from(theta).powf(-2.0 * pair as f64 / columns as f64))
}

/// The gain and the scaled frequencies, or `None` if `numbers` are not those of `kind`.
fn scale(kind: &str, numbers: &[f64], theta: f32, columns: u64) -> Option<(f64, Vec<f64>)> {
    let plain = frequencies(theta, columns);
    // Llama 3 and YaRN leave the fast pairs as they are, slow the others down by the factor, and blend between.
    let blend = |frequency: f64, factor: f64, kept: f64| {
        frequency * (1.0 / factor + (1.0 - 1.0 / factor) * kept.clamp(0.0, 1.0))
    };
    Some(match (kind, numbers) {
        ("linear", &[factor]) => (1.0, plain.map(|frequency| frequency / factor).collect()),
        ("llama3", &[factor, low, high, original]) => {
            (1.0, plain.map(|it| blend(it, factor, (original * it / TAU - low) / (high - low))).collect())
        }
        ("yarn", &[gain, factor, original, fast, slow, truncate]) => {
            // The pair that makes this many turns over the original length.
            let pair_of = |turns: f64| columns as f64 * (original / (turns * TAU)).ln() / (2.0 * f64::from(theta).ln());
            let (first, last) = if truncate == 0.0 {
                (pair_of(fast), pair_of(slow))
            } else {
                (pair_of(fast).floor(), pair_of(slow).ceil())
            };
            let (first, last) = (first.max(0.0), last.min(columns as f64 - 1.0));
            let width = if first == last { 0.001 } else { last - first };
            (
                gain,
                plain.zip(0..).map(|(it, pair)| blend(it, factor, 1.0 - (f64::from(pair) - first) / width)).collect(),
            )
        }
        ("divided", &[gain, ref divisors @ ..]) if divisors.len() as u64 == columns / 2 => {
            (gain, plain.zip(divisors).map(|(frequency, divisor)| frequency / divisor).collect())
        }
        _ => return None,
    })
}
