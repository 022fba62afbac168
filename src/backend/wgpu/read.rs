//! Brings parts of a job's tensors to the host.

use std::ops::Range;

use wgpu::BufferUsages;

use super::{Job, gpu::buffer, job::place};
use crate::{
    Result,
    workload::{TensorId, Tensors},
};

/// Large reads go through a staging buffer of this size, a piece at a time.
const READ_BYTES: u64 = 64 << 20;

impl Job {
    /// Reads these bytes of these tensors. Small parts travel together, since a browser takes milliseconds for each trip.
    pub async fn read(&mut self, tensors: &Tensors, parts: &[(TensorId, Range<u64>)]) -> Result<Vec<Vec<u8>>> {
        let (mut data, mut batch, mut batch_bytes) = (vec![Vec::new(); parts.len()], Vec::new(), 0);
        for (part, (tensor, bytes)) in parts.iter().enumerate() {
            let aligned = aligned_down(bytes.start)..bytes.end.next_multiple_of(wgpu::MAP_ALIGNMENT);
            for Range { start, end } in tensors[*tensor].pieces(aligned, READ_BYTES) {
                if batch_bytes + end - start > READ_BYTES {
                    self.fetch(&std::mem::take(&mut batch), &mut data).await?;
                    batch_bytes = 0;
                }
                let (buffer, offset) = place(&self.buffers, tensors, *tensor, start);
                let wanted = (bytes.start.max(start) - start) as usize..(bytes.end.min(end) - start) as usize;
                batch.push(Piece { part, buffer: buffer.clone(), offset, bytes: end - start, wanted });
                batch_bytes += end - start;
            }
        }
        self.fetch(&batch, &mut data).await?;
        Ok(data)
    }

    /// Appends each of `pieces` to its part of `data`, in one trip.
    async fn fetch(&mut self, pieces: &[Piece], data: &mut [Vec<u8>]) -> Result<()> {
        let (gpu, size) = (&self.gpu, pieces.iter().map(|it| it.bytes).sum::<u64>());
        if size == 0 {
            return Ok(());
        }
        // A check makes hundreds of reads, and a new buffer would cost more than each of them.
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let staging = match self.staging.take().filter(|kept| kept.size() >= size) {
            Some(kept) => kept,
            None => gpu.catching(|| buffer(&gpu.device, "staging", size.next_power_of_two(), usage)).await?,
        };
        let starts = || pieces.iter().scan(0, |next, it| Some(std::mem::replace(next, *next + it.bytes)));
        let copy = |encoder: &mut wgpu::CommandEncoder| {
            for (piece, start) in pieces.iter().zip(starts()) {
                encoder.copy_buffer_to_buffer(&piece.buffer, piece.offset, &staging, start, piece.bytes);
            }
        };
        let all = gpu.read_back(&staging, size, copy).await?;
        for (piece, start) in pieces.iter().zip(starts()) {
            data[piece.part].extend_from_slice(&all[start as usize..][piece.wanted.clone()]);
        }
        (self.staging, self.is_busy) = (Some(staging), false);
        Ok(())
    }
}

/// Bytes of one buffer that are copied for a read, and those among them that its part `wanted`.
struct Piece {
    part: usize,
    buffer: wgpu::Buffer,
    offset: u64,
    bytes: u64,
    wanted: Range<usize>,
}

fn aligned_down(byte: u64) -> u64 {
    byte / wgpu::MAP_ALIGNMENT * wgpu::MAP_ALIGNMENT
}
