//! Reads the values of a graph's tensor from a checkpoint, some lines at a time and in the graph's own form.

use std::{collections::HashMap, ops::Range};

use half::{bf16, f16};

use crate::{
    Result,
    format::Format,
    model::{StoredKind, StoredTensor},
    workload::Tensor,
};

/// By the names that the tensors have before fusion.
#[derive(Debug, Default)]
pub struct Sources(pub(super) HashMap<String, Vec<Run>>);

/// Evenly spaced lines of a tensor, which follow one another in the file. A line is a row, or a single element.
#[derive(Debug, Clone)]
pub(super) struct Run {
    pub first_line: u64,
    pub apart: u64,
    pub lines: u64,
    /// The elements of a line.
    pub width: u64,
    pub from: StoredTensor,
    /// The element of that at which the run starts.
    pub start: u64,
    pub order: Order,
    /// What undoes a change that the file has made to each value.
    pub restore: Option<fn(f32) -> f32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Order {
    AsStored,
    /// Within each head of this many lines, the file has the two lines of each of RoPE's pairs side by side.
    Paired(u64),
    /// The file has the run's columns as its rows.
    Transposed,
}

impl Run {
    /// Its `lines`, in the file's order.
    fn converted(&self, lines: Range<u64>, format: Format) -> Result<Vec<u8>> {
        let stored = if let StoredKind::Known(stored) = self.from.kind { stored } else { format };
        let [first, end] = [lines.start, lines.end].map(|line| self.start + line * self.width);
        let skipped = first % stored.block_elements();
        let bytes = self.from.read(stored.bytes(first - skipped)..stored.bytes(end))?;
        if stored == format && self.restore.is_none() {
            return Ok(bytes);
        }
        let values = (skipped..skipped + end - first).map(|index| stored.decode(&bytes, index));
        let values = values.map(self.restore.unwrap_or(|value| value));
        Ok(match format {
            Format::F16 => values.flat_map(|value| f16::from_f32(value).to_le_bytes()).collect(),
            Format::Bf16 => values.flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect(),
            _ => values.flat_map(f32::to_le_bytes).collect(),
        })
    }

    fn read(&self, lines: Range<u64>, format: Format) -> Result<Vec<u8>> {
        let gather = |bytes: Vec<u8>, size: u64, places: &mut dyn Iterator<Item = u64>| {
            places.fold(Vec::new(), |mut all, at| {
                all.extend_from_slice(&bytes[(at * size) as usize..][..size as usize]);
                all
            })
        };
        Ok(match self.order {
            Order::AsStored => self.converted(lines, format)?,
            Order::Paired(head) => {
                let (first, half) = (lines.start / head * head, head / 2);
                let bytes = self.converted(first..lines.end.next_multiple_of(head), format)?;
                let stored = |line| line / head * head + 2 * (line % half) + line % head / half - first;
                gather(bytes, format.bytes(self.width), &mut lines.map(stored))
            }
            Order::Transposed => {
                let mut places = lines.flat_map(|line| (0..self.width).map(move |col| col * self.lines + line));
                gather(self.converted(0..self.lines, format)?, format.bytes(1), &mut places)
            }
        })
    }
}

impl Sources {
    /// The elements in a line of `tensor`, if the checkpoint holds it.
    pub fn width(&self, tensor: &Tensor) -> Option<u64> {
        Some(self.0.get(&tensor.parts().names[0])?.first()?.width)
    }

    /// Whether a line of `tensor` can be read without reading all the others.
    pub fn has_lines_apart(&self, tensor: &Tensor) -> bool {
        let is_apart = |runs: &Vec<Run>| runs.iter().all(|run| run.order != Order::Transposed);
        tensor.parts().names.iter().all(|name| self.0.get(name).is_some_and(is_apart))
    }

    /// The bytes of `lines` of `tensor`, which fusion may have joined from several.
    pub fn read(&self, tensor: &Tensor, lines: Range<u64>) -> Result<Vec<u8>> {
        let (parts, size) = (tensor.parts(), tensor.format.bytes(self.width(tensor).unwrap_or(0)) as usize);
        let mut bytes = vec![0; (lines.end - lines.start) as usize * size];
        for (part, name) in parts.names.iter().enumerate() {
            let (first_line, apart) = parts.lines_of(part);
            for run in self.0.get(name).into_iter().flatten() {
                let (first, apart) = (first_line + run.first_line * apart, run.apart * apart);
                let within = |line: u64| line.saturating_sub(first).div_ceil(apart).min(run.lines);
                let own = within(lines.start)..within(lines.end);
                if own.is_empty() {
                    continue;
                }
                for (line, read) in own.clone().zip(run.read(own, tensor.format)?.chunks(size)) {
                    bytes[(first + line * apart - lines.start) as usize * size..][..size].copy_from_slice(read);
                }
            }
        }
        Ok(bytes)
    }
}
