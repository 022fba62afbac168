//! Submits a job's launches without waiting for them, and fetches a small result of each submission later.
//!
//! An error scope would cost a browser a round trip for each submission. So a driver's error is noticed at the next wait.

use std::ops::Range;

use wgpu::BufferUsages;

use super::{
    Job,
    gpu::{Mapping, buffer},
};
use crate::{
    Result, Stop,
    backend::Copies,
    workload::{TensorId, Tensors},
};

pub struct Queue<'a> {
    job: &'a mut Job,
    tensors: &'a Tensors,
    stop: &'a Stop,
}

/// Commands that end by copying a result to where the host can read it.
pub struct Recorded(wgpu::CommandBuffer, wgpu::Buffer);

/// A result that is on its way.
pub struct Fetch(Option<wgpu::SubmissionIndex>, Mapping);

impl<'a> Queue<'a> {
    pub(crate) fn new(job: &'a mut Job, tensors: &'a Tensors, stop: &'a Stop) -> Self {
        Self { job, tensors, stop }
    }

    /// Has the next submission begin by writing `data` to the start of a tensor.
    pub fn write(&mut self, tensor: TensorId, data: &[u8]) -> Result<()> {
        let (buffer, offset) = self.job.place(self.tensors, tensor);
        self.job.gpu.without_panic(|| self.job.gpu.queue.write_buffer(buffer, offset, data))
    }

    /// Submits `launches`, of which nothing is fetched.
    pub fn start(&mut self, launches: Range<usize>) -> Result<()> {
        self.stop.check()?;
        let gpu = self.job.gpu.clone();
        self.job.is_busy = true;
        gpu.without_panic(|| {
            gpu.queue.submit([self.job.encode(self.tensors, launches, 1, Copies::First, false).finish()]);
        })
    }

    /// Records `launches`, after which all of the tensor `result` is fetched.
    pub fn record(&mut self, launches: Range<usize>, result: TensorId) -> Result<Recorded> {
        let (gpu, bytes) = (self.job.gpu.clone(), self.tensors[result].bytes());
        gpu.without_panic(|| {
            let spare = self.job.readable.pop().filter(|it| it.size() == bytes);
            let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
            let readable = spare.unwrap_or_else(|| buffer(&gpu.device, "result", bytes, usage));
            let mut encoder = self.job.encode(self.tensors, launches, 1, Copies::First, false);
            let (source, offset) = self.job.place(self.tensors, result);
            encoder.copy_buffer_to_buffer(source, offset, &readable, 0, bytes);
            Recorded(encoder.finish(), readable)
        })
    }

    pub fn submit(&mut self, Recorded(commands, readable): Recorded) -> Result<Fetch> {
        self.stop.check()?;
        let gpu = &self.job.gpu;
        gpu.without_panic(|| Fetch(gpu.queue.submit([commands]), Mapping::begin(&readable, readable.size())))
    }

    /// Waits for that one submission.
    pub async fn receive(&mut self, Fetch(submission, mapping): Fetch) -> Result<Vec<u8>> {
        self.job.readable.push(mapping.buffer.clone());
        self.job.gpu.mapped(mapping, submission).await
    }
}
