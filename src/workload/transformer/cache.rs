//! A layer's cache of keys and values.
//!
//! In a whole model, a layer with a window keeps only that many tokens, in a ring: position p has row p modulo the
//! window. One new token sees all of the ring. A prompt's tokens each see another part of it, so they attend over a
//! copy, in which they follow the ring's tokens in order.

use std::ops::Range;

use super::builder::{Builder, UNIT_FILL};
use crate::{
    format::{Dtype, Format},
    model::{Attention, KvSource, Layer, Mixer},
    workload::{Fill, Role, RopeStep, Step, StoreBlocksStep, Tensor, View},
};

/// Where in their sequences the tokens lie that go through the layers together.
pub struct Span {
    pub positions: Range<u64>,
    /// Holds the position of a single token on the device, in place of `positions`.
    pub position: Option<View>,
    /// How many tokens a sequence has in the end.
    pub length: u64,
    /// How keys and values are stored.
    pub format: Format,
    /// Whether the cache starts with generated values, as large as real ones.
    pub has_past: bool,
    /// Whether this is a whole model. Otherwise the cache holds every token, and is in the dump.
    pub is_whole_model: bool,
}

/// The keys or the values of one layer, as [batch, 1, tokens, columns].
pub struct Cache {
    /// What attention reads.
    pub seen: View,
    /// Where the new tokens go.
    pub new: View,
    /// The ring that `seen` is a copy of, if it is one.
    pub ring: Option<View>,
}

/// The runs of rows that `positions` have in a ring of `size`, each with the first of its positions.
fn runs(positions: Range<u64>, size: u64) -> impl Iterator<Item = (u64, Range<u64>)> {
    let wrap = (positions.start + 1).next_multiple_of(size).min(positions.end);
    let parts = [positions.start..wrap, wrap..positions.end].into_iter().filter(|part| !part.is_empty());
    parts.map(move |part| (part.start, part.start % size..(part.end - 1) % size + 1))
}

/// The bytes of each tensor in which a whole model's `layer` remembers one sequence of `length`.
pub fn sizes(layer: &Layer, dtype: Dtype, format: Format, length: u64) -> [u64; 2] {
    match &layer.mixer {
        Mixer::Attention(attention) if attention.kv_source == KvSource::EarlierLayer => [0; 2],
        Mixer::Attention(it) => [format.bytes(it.window.unwrap_or(length).min(length) * it.widths()[1]); 2],
        Mixer::DeltaNet(net) => {
            [(net.taps - 1) * net.channels() * dtype.bytes(), net.widths()[1] * net.key_dim * Dtype::F32.bytes()]
        }
    }
}

impl Builder<'_> {
    /// The `tensor` in which the present layer remembers earlier tokens. It `is_consumed` if a run overwrites what it
    /// starts with.
    pub fn remembered(&mut self, tensor: Tensor, is_consumed: bool, span: &Span) -> View {
        let (name, shape) = (format!("cache.{}.{}", self.layer.unwrap_or(0), tensor.name), tensor.shape.clone());
        let kept = self.keep(Tensor { name: name.clone(), ..tensor }, |builder, added| {
            builder.consumed.extend(is_consumed.then_some(added.values.tensor));
            if !span.is_whole_model {
                builder.name(&name, added.values, &shape);
            }
        });
        kept.values
    }

    /// The cache `name` of the present layer, ready for the tokens of `span`.
    pub fn cache(&mut self, name: &str, attention: &Attention, span: &Span) -> Cache {
        let (Span { positions: Range { start, end }, .. }, [_, width]) = (span, attention.widths());
        let ring_size = attention.window.filter(|_| span.is_whole_model);
        let fill = if span.has_past { UNIT_FILL } else { Fill::Poison };
        let is_consumed = *start > 0 && ring_size.is_some_and(|size| size < span.length);
        let shape = [self.batch, ring_size.unwrap_or(span.length), width];
        let stored = self.remembered(Tensor::new(name, span.format, &shape, Role::State(fill)), is_consumed, span);
        let rows = |view: View, range| view.narrow(View::ROW, &range);
        match ring_size {
            _ if span.position.is_some() => Cache { seen: stored, new: stored, ring: None },
            Some(size) if *end > size => {
                let first = start.saturating_sub(size - 1);
                let copy = self.activation_in(span.format, name, self.batch * (end - first), width);
                let seen = self.by_sequence(copy);
                for (position, run) in runs(first..*start, size) {
                    let to = position - first..position - first + run.end - run.start;
                    self.store(&format!("earlier_{name}"), rows(stored, run), rows(seen, to), span);
                }
                Cache { seen, new: rows(seen, start - first..end - first), ring: Some(stored) }
            }
            _ => Cache { seen: rows(stored, 0..*end), new: rows(stored, *start..*end), ring: None },
        }
    }

    /// Copies `x` to its place in a `cache`.
    pub fn store(&mut self, name: &str, x: View, cache: View, span: &Span) {
        match span.position {
            position if cache.format.is_quantised() => {
                self.step(name, Step::StoreBlocks(StoreBlocksStep { x, y: cache, format: cache.format, position }));
            }
            Some(_) => self.step(name, Step::Rope(RopeStep { position: span.position, ..RopeStep::copy(x, cache) })),
            None => self.copy(name, x, cache),
        }
    }

    /// Leaves the latest tokens in the ring, if attention read a copy of it.
    pub fn update_ring(&mut self, name: &str, cache: &Cache, span @ Span { positions, .. }: &Span) {
        let Some(ring) = cache.ring else { return };
        let latest = positions.start.max(positions.end.saturating_sub(ring.rows()))..positions.end;
        for (position, run) in runs(latest, ring.rows()) {
            let from = position - positions.start..position - positions.start + run.end - run.start;
            self.store(&format!("keep_{name}"), cache.new.narrow(View::ROW, &from), ring.narrow(View::ROW, &run), span);
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn positions_wrap_round_a_ring_at_most_once() {
        let runs = |positions| super::runs(positions, 4).collect::<Vec<_>>();
        assert_eq!(runs(4..8), [(4, 0..4)]);
        assert_eq!(runs(7..10), [(7, 3..4), (8, 0..2)]);
        assert_eq!(runs(0..0), []);
    }
}
