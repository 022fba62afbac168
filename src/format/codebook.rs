//! The tables in which some formats look their weights up. They are data, in `assets/codebooks/`.

use std::sync::LazyLock;

pub static IQ1: LazyLock<Codebook> = LazyLock::new(|| parse(include_str!("../../assets/codebooks/iq1.txt")));
pub static IQ2_XXS: LazyLock<Codebook> = LazyLock::new(|| parse(include_str!("../../assets/codebooks/iq2_xxs.txt")));
pub static IQ2_XS: LazyLock<Codebook> = LazyLock::new(|| parse(include_str!("../../assets/codebooks/iq2_xs.txt")));
pub static IQ2_S: LazyLock<Codebook> = LazyLock::new(|| parse(include_str!("../../assets/codebooks/iq2_s.txt")));
pub static IQ3_XXS: LazyLock<Codebook> = LazyLock::new(|| parse(include_str!("../../assets/codebooks/iq3_xxs.txt")));
pub static IQ3_S: LazyLock<Codebook> = LazyLock::new(|| parse(include_str!("../../assets/codebooks/iq3_s.txt")));
pub static IQ4: LazyLock<Codebook> = LazyLock::new(|| parse(include_str!("../../assets/codebooks/iq4.txt")));

pub struct Codebook {
    /// How many numbers an entry has: 1, 4 or 8.
    width: usize,
    numbers: Vec<i8>,
}

fn parse(text: &str) -> Codebook {
    let mut lines = text.lines().filter(|line| !line.starts_with('#'));
    let levels = lines.next().into_iter().flat_map(str::split_whitespace);
    let levels: Vec<i8> = levels.map(|level| level.parse().expect("a codebook's level is a byte")).collect();
    let entries: Vec<_> = lines.flat_map(str::split_whitespace).collect();
    let level = |digit: char| levels[digit.to_digit(16).expect("a codebook's entry has hexadecimal digits") as usize];
    Codebook { width: entries[0].len(), numbers: entries.iter().flat_map(|entry| entry.chars()).map(level).collect() }
}

impl Codebook {
    /// The number that `entry` has for weight `i` of a block.
    pub(super) fn number(&self, entry: usize, i: usize) -> f32 {
        self.numbers[entry * self.width + i % self.width].into()
    }

    /// The table as a shader reads it. An entry of one number is an f32, and a longer one has a byte for each. Eight
    /// that fit a nibble share one word, whose low nibbles are the first four.
    pub fn words(&self) -> Vec<u32> {
        if self.width == 1 {
            return self.numbers.iter().map(|&number| f32::from(number).to_bits()).collect();
        }
        if self.numbers.iter().all(|number| (0..16).contains(number)) && self.width == 8 {
            let pairs = |eight: &[i8; 8]| std::array::from_fn(|i| (eight[i] | eight[i + 4] << 4).cast_unsigned());
            return self.numbers.as_chunks().0.iter().map(pairs).map(u32::from_le_bytes).collect();
        }
        self.numbers.as_chunks().0.iter().map(|four| u32::from_le_bytes(four.map(i8::cast_unsigned))).collect()
    }
}
