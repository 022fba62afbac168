//! The device's own timestamps, around one compute pass.

use wgpu::BufferUsages;

use super::{Gpu, gpu::buffer};
use crate::{Result, device::DeviceTime};

const BYTES: u64 = 2 * wgpu::QUERY_SIZE as u64;

pub(super) struct Stopwatch {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    readable: wgpu::Buffer,
    /// The greatest common divisor of the differences between all timestamps seen. Browsers round
    /// timestamps far more coarsely than the period that they report.
    step_ticks: u64,
    previous: Option<u64>,
}

impl Stopwatch {
    pub fn new(device: &wgpu::Device) -> Option<Self> {
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(|| Self {
            queries: device.create_query_set(&descriptor),
            resolved: buffer(device, "timestamps", BYTES, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC),
            readable: buffer(device, "timestamps", BYTES, BufferUsages::MAP_READ | BufferUsages::COPY_DST),
            step_ticks: 0,
            previous: None,
        })
    }

    pub fn around_pass(&self) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    /// The pass must have ended. Metal may resolve a timestamp before the pass has written it if both are in one
    /// submission, and then gives the previous pass's. So they are resolved in a submission of their own.
    pub async fn read(&mut self, gpu: &Gpu) -> Result<DeviceTime> {
        let resolve = |encoder: &mut wgpu::CommandEncoder| {
            encoder.resolve_query_set(&self.queries, 0..2, &self.resolved, 0);
            encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readable, 0, BYTES);
        };
        let [start, end]: [u64; 2] =
            bytemuck::pod_read_unaligned(&gpu.read_back(&self.readable, BYTES, resolve).await?);
        if end == 0 || end < start {
            return Ok(DeviceTime::Invalid);
        }
        let since_previous = self.previous.replace(end).map_or(0, |previous| start.abs_diff(previous));
        self.step_ticks = gcd(self.step_ticks, gcd(end - start, since_previous));
        let tick_ms = f64::from(gpu.queue.get_timestamp_period()) / 1e6;
        Ok(DeviceTime::Read { ms: (end - start) as f64 * tick_ms, step_ms: self.step_ticks.max(1) as f64 * tick_ms })
    }
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
