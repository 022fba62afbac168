//! Cuts the repeats of a run into laps, each of which is one graph between two events.

use std::ops::Range;

/// Some repeats of some launches.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Lap {
    pub launches: Range<usize>,
    pub repeats: u64,
    /// The copy of the inputs that the first repeat reads, if each later one reads the next.
    pub first_copy: Option<u64>,
}

impl Lap {
    /// The copy that each repeat reads.
    pub fn turns(&self) -> impl Iterator<Item = u64> {
        (0..self.repeats).map(|repeat| self.first_copy.map_or(0, |first| first + repeat))
    }

    pub fn size(&self) -> u64 {
        self.repeats * self.launches.len() as u64
    }

    /// Parts of at most `size` launches, or of one repeat, for inputs of so many `copies`.
    pub fn split(&self, size: u64, copies: u64) -> Vec<Self> {
        let each = (size / self.launches.len().max(1) as u64).max(1);
        let part = |done: u64| Self {
            launches: self.launches.clone(),
            repeats: each.min(self.repeats - done),
            first_copy: self.first_copy.map(|first| (first + done) % copies),
        };
        (0..self.repeats).step_by(each as usize).map(part).collect()
    }
}

/// Which copy of the inputs a run starts with.
#[derive(Default)]
pub struct Rotation {
    next: u64,
}

impl Rotation {
    /// A graph's addresses are fixed. So once the runs have been through all `copies` they start again at the first,
    /// and a few graphs serve every sample.
    pub fn advance(&mut self, repeats: u64, copies: u64) -> u64 {
        let first = if self.next < copies { self.next } else { 0 };
        self.next = first + repeats;
        first
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn samples_read_every_copy_in_turn_from_a_few_graphs() {
        for (repeats, copies, graphs) in [(2500, 341, 5), (3, 8, 3), (600, 1, 2)] {
            let mut rotation = Rotation::default();
            let mut sample = || {
                let first_copy = Some(rotation.advance(repeats, copies));
                Lap { launches: 0..2, repeats, first_copy }.split(1024, copies)
            };
            let laps: Vec<_> = (0..30).flat_map(|_| sample()).collect();
            let read: Vec<_> = laps.iter().flat_map(Lap::turns).map(|turn| turn % copies).collect();
            assert_eq!(read.len() as u64, 30 * repeats);
            assert_eq!(read[..copies as usize], Vec::from_iter(0..copies));
            assert!(laps.iter().all(|lap| lap.size() <= 1024));
            assert_eq!(laps.iter().collect::<HashSet<_>>().len(), graphs);
        }
    }
}
