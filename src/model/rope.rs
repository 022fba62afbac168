//! A layer's RoPE: how fast each pair of a head's columns turns.
//!
//! The key `rope_scaling` gives a scaled RoPE as its kind and its numbers, with colons between them:
//!
//! - `linear:FACTOR`
//! - `llama3:FACTOR:LOW_FREQ_FACTOR:HIGH_FREQ_FACTOR:ORIGINAL_LENGTH`
//! - `yarn:GAIN:FACTOR:ORIGINAL_LENGTH:BETA_FAST:BETA_SLOW:TRUNCATE`
//! - `proportional:SHARE:FACTOR`, where only that share of the pairs turn
//! - `divided:GAIN:` and then a divisor for each pair
//! - `longrope:GAIN:ORIGINAL_LENGTH:` and then the divisors for a context up to that length, and those for a longer one

use std::{f64::consts::TAU, fmt};

use crate::{fields::SpecError, units::decimal};

pub(super) const DEFAULT_THETA: f32 = 1e4;

#[derive(Debug, Clone, PartialEq)]
pub struct Rope {
    pub theta: f32,
    /// How many of a head's columns turn, if not all.
    pub columns: Option<u64>,
    pub scaling: Option<Scaling>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Scaling {
    Linear { factor: f32 },
    Llama3 { factor: f32, low: f32, high: f32, original: f32 },
    Yarn { gain: f32, factor: f32, original: f32, fast: f32, slow: f32, truncate: bool },
    Proportional { share: f32, factor: f32 },
    Divided { gain: f32, divisors: Vec<f32> },
    Long { gain: f32, original: f32, short: Vec<f32>, long: Vec<f32> },
}

impl Scaling {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (kind, numbers) = text.split_once(':')?;
        let numbers = numbers.split(':').map(|it| it.parse().ok().filter(|it: &f32| (0.0..=1e9).contains(it)));
        Some(match (kind, &numbers.collect::<Option<Vec<_>>>()?[..]) {
            ("linear", &[factor]) => Self::Linear { factor },
            ("llama3", &[factor, low, high, original]) => Self::Llama3 { factor, low, high, original },
            ("yarn", &[gain, factor, original, fast, slow, truncate]) => {
                Self::Yarn { gain, factor, original, fast, slow, truncate: truncate != 0.0 }
            }
            ("proportional", &[share, factor]) => Self::Proportional { share, factor },
            ("divided", &[gain, ref divisors @ ..]) => Self::Divided { gain, divisors: divisors.to_vec() },
            ("longrope", &[gain, original, ref both @ ..]) => {
                let (short, long) = both.split_at(both.len() / 2);
                Self::Long { gain, original, short: short.to_vec(), long: long.to_vec() }
            }
            _ => return None,
        })
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, numbers) = match *self {
            Self::Linear { factor } => ("linear", vec![factor]),
            Self::Llama3 { factor, low, high, original } => ("llama3", vec![factor, low, high, original]),
            Self::Yarn { gain, factor, original, fast, slow, truncate } => {
                ("yarn", vec![gain, factor, original, fast, slow, truncate.into()])
            }
            Self::Proportional { share, factor } => ("proportional", vec![share, factor]),
            Self::Divided { gain, ref divisors } => ("divided", [&[gain][..], divisors].concat()),
            Self::Long { gain, original, ref short, ref long } => {
                ("longrope", [&[gain, original][..], short, long].concat())
            }
        };
        f.write_str(kind).and_then(|()| numbers.iter().try_for_each(|number| write!(f, ":{number}")))
    }
}

impl Rope {
    pub(super) fn plain(theta: f32) -> Self {
        Self { theta, columns: None, scaling: None }
    }

    pub fn is_plain(&self) -> bool {
        *self == Self::plain(self.theta)
    }

    pub(super) fn at_length(self, tokens: u64) -> Self {
        let scaling = match self.scaling {
            Some(Scaling::Long { gain, original, short, long }) => {
                Some(Scaling::Divided { gain, divisors: if tokens as f32 > original { long } else { short } })
            }
            other => other.filter(|scaling| *scaling != Scaling::Linear { factor: 1.0 }),
        };
        Self { scaling, ..self }
    }

    /// Refuses what cannot turn a head of `head_dim`.
    pub(super) fn check(&self, head_dim: u64) -> Result<(), SpecError> {
        let (key, columns) = self.columns.map_or(("head_dim", head_dim), |columns| ("rotary_dim", columns));
        if !columns.is_multiple_of(2) || columns > head_dim {
            let why = format!("RoPE turns pairs, so `{key}` must be even and within the head, not {columns}");
            return Err(SpecError::new(key, why));
        }
        let (gain, speeds) = self.speeds(head_dim);
        // Past half a turn for each position, angles would mean nothing.
        let is_sound = (0.1..=10.0).contains(&gain) && speeds.iter().all(|speed| (0.0..TAU / 2.0).contains(speed));
        match &self.scaling {
            Some(scaling) if !is_sound || speeds.len() as u64 != columns / 2 => {
                Err(malformed(&scaling.to_string(), columns))
            }
            _ => Ok(()),
        }
    }

    /// What the turned columns are multiplied by, and the radians by which each pair turns for each position.
    pub fn speeds(&self, head_dim: u64) -> (f32, Vec<f64>) {
        let (theta, columns) = (f64::from(self.theta), self.columns.unwrap_or(head_dim));
        let plain = (0..columns / 2).map(|pair| theta.powf(-2.0 * pair as f64 / columns as f64));
        // Llama 3 and YaRN leave the fast pairs as they are, slow the others down by the factor, and blend between.
        let blend = |speed: f64, factor: f32, kept: f64| {
            speed * (1.0 / decimal(factor) + (1.0 - 1.0 / decimal(factor)) * kept.clamp(0.0, 1.0))
        };
        match self.scaling {
            None => (1.0, plain.collect()),
            Some(Scaling::Linear { factor }) => (1.0, plain.map(|speed| speed / decimal(factor)).collect()),
            Some(Scaling::Llama3 { factor, low, high, original }) => {
                let [low, high, original] = [low, high, original].map(decimal);
                (1.0, plain.map(|it| blend(it, factor, (original * it / TAU - low) / (high - low))).collect())
            }
            Some(Scaling::Yarn { gain, factor, original, fast, slow, truncate }) => {
                // The pair that makes this many turns over the original length.
                let pair_of = |turns| columns as f64 * (decimal(original) / (decimal(turns) * TAU)).log(theta) / 2.0;
                let (first, last) = (pair_of(fast), pair_of(slow));
                let (first, last) = if truncate { (first.floor(), last.ceil()) } else { (first, last) };
                let (first, last) = (first.max(0.0), last.min(columns as f64 - 1.0));
                let width = if first == last { 0.001 } else { last - first };
                let kept = |pair: u32| 1.0 - (f64::from(pair) - first) / width;
                (gain, plain.zip(0..).map(|(speed, pair)| blend(speed, factor, kept(pair))).collect())
            }
            Some(Scaling::Proportional { share, factor }) => {
                let turning = (decimal(share) * columns as f64 / 2.0) as usize;
                (
                    1.0,
                    plain
                        .enumerate()
                        .map(|(pair, it)| if pair < turning { it / decimal(factor) } else { 0.0 })
                        .collect(),
                )
            }
            Some(Scaling::Divided { gain, ref divisors } | Scaling::Long { gain, short: ref divisors, .. }) => {
                // A divisor too many gives a speed too many, which the check refuses.
                let speeds = divisors.iter().zip(plain.chain([0.0])).map(|(&divisor, speed)| speed / decimal(divisor));
                (gain, speeds.collect())
            }
        }
    }
}

pub(super) fn malformed(text: &str, columns: u64) -> SpecError {
    let pairs = columns / 2;
    let why =
        format!("`rope_scaling` must be a kind and its numbers for {pairs} pairs, such as linear:8, not `{text}`");
    SpecError::new("rope_scaling", why)
}
