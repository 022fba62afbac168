//! The buffers, pipelines and submissions of one row.

use std::{collections::HashMap, num::NonZeroU64, ops::Range};

use web_time::Instant;
use wgpu::BufferUsages;

use super::{
    Gpu,
    compile::Pipeline,
    gpu::buffer,
    pipelines::{self, Key},
    stopwatch::Stopwatch,
};
use crate::{
    Result,
    backend::{Checks, Copies, Executable, Prepared, foreign_launch},
    device::{DeviceTime, Timing},
    shader::{Dispatch, Launch, Space},
    workload::{Tensor, TensorId, Tensors},
};

pub struct Job {
    pub(super) gpu: Gpu,
    checks: Checks,
    stopwatch: Option<Stopwatch>,
    /// A tensor's id is the index of its buffers. One whose home is in another has none, and a very large one has several.
    pub(super) buffers: Vec<Vec<wgpu::Buffer>>,
    pipelines: HashMap<Key, Pipeline>,
    launches: Vec<Ready>,
    /// The buffer through which the last read went.
    pub(super) staging: Option<wgpu::Buffer>,
    /// Those through which its queue has fetched results, and which are free again.
    pub(super) readable: Vec<wgpu::Buffer>,
    /// Whether its queue has started launches that nobody has waited for.
    pub(super) is_busy: bool,
}

struct Ready {
    dispatch: Dispatch,
    pipeline: Pipeline,
    /// The group, the slot and the buffer of each of its arguments, other than the immediates.
    args: Vec<(u32, u32, wgpu::Buffer)>,
    immediates: Vec<u32>,
    /// The bind groups for each copy of the inputs, made when they are first needed.
    groups: Vec<Vec<wgpu::BindGroup>>,
    /// How many times it has moved on to the next copy of the inputs.
    turn: u64,
}

impl Job {
    pub fn new(gpu: Gpu, checks: Checks) -> Self {
        let stopwatch = Stopwatch::new(&gpu.device);
        Self {
            gpu,
            checks,
            stopwatch,
            buffers: Vec::new(),
            pipelines: HashMap::new(),
            launches: Vec::new(),
            staging: None,
            readable: Vec::new(),
            is_busy: false,
        }
    }

    pub async fn prepare(&mut self, tensors: &Tensors, launches: &[Launch]) -> Result<Prepared> {
        let gpu = self.gpu.clone();
        let new = tensors.iter().skip(self.buffers.len()).filter(|(_, tensor)| tensor.home.is_none());
        gpu.check_room(new.map(|(_, tensor)| tensor.allocated_bytes()).sum()).await?;
        let allocate = |(_, tensor): (_, &Tensor)| -> Vec<_> {
            let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
            let pieces = tensor.pieces(0..if tensor.home.is_none() { tensor.allocated_bytes() } else { 0 }, u64::MAX);
            pieces.map(|Range { start, end }| buffer(&gpu.device, &tensor.name, end - start, usage)).collect()
        };
        let mut missing = tensors.iter().skip(self.buffers.len()).peekable();
        if missing.peek().is_some() {
            gpu.catching(|| self.buffers.extend(missing.map(allocate))).await?;
        }
        let (first, mut compile_ms) = (self.launches.len(), 0.0);
        for launch in launches {
            let Launch::Dispatch(dispatch) = launch else { return Err(foreign_launch()) };
            let key = pipelines::key(dispatch, self.checks);
            let pipeline = match self.pipelines.get(&key) {
                Some(pipeline) => pipeline.clone(),
                None => {
                    let pipeline = gpu.compile(dispatch, self.checks).await?;
                    compile_ms += pipeline.compile_ms;
                    self.pipelines.entry(key).or_insert(pipeline).clone()
                }
            };
            let (immediates, buffers): (Vec<_>, Vec<_>) =
                dispatch.args.iter().partition(|it| it.space == Space::Immediate);
            let args = buffers.into_iter().map(|args| {
                let (usage, size) = match (args.space, 4 * args.words.len() as u64) {
                    (Space::Uniform, bytes) => (BufferUsages::UNIFORM, (bytes + 1).next_multiple_of(16)),
                    (_, bytes) => (BufferUsages::STORAGE, bytes),
                };
                let filled = buffer(&gpu.device, "args", size, usage | BufferUsages::COPY_DST);
                gpu.queue.write_buffer(&filled, 0, bytemuck::cast_slice(&args.words));
                (args.group, args.slot, filled)
            });
            self.launches.push(Ready {
                dispatch: dispatch.clone(),
                pipeline,
                args: args.collect(),
                immediates: immediates.into_iter().flat_map(|args| args.words.clone()).collect(),
                groups: Vec::new(),
                turn: 0,
            });
        }
        Ok(Prepared { launches: first..self.launches.len(), compile_ms })
    }

    pub async fn run(
        &mut self,
        tensors: &Tensors,
        launches: Range<usize>,
        repeats: u32,
        copies: Copies,
    ) -> Result<Timing> {
        let gpu = self.gpu.clone();
        let built_in = self.launches[launches.clone()].iter().all(|ready| ready.dispatch.program.built_in);
        // Work that was only started must not count toward this wall time.
        if std::mem::take(&mut self.is_busy) {
            gpu.finish(true).await?;
        }
        let submit = || {
            let (commands, start) = (self.encode(tensors, launches, repeats, copies, true).finish(), Instant::now());
            gpu.queue.submit([commands]);
            start
        };
        let wait = async |start: Instant| gpu.finish(built_in).await.map(|()| start.elapsed().as_secs_f64() * 1e3);
        let wall_ms = gpu.catching_through(submit, wait).await?;
        let device = match &mut self.stopwatch {
            Some(stopwatch) => stopwatch.read(&gpu).await?,
            None => DeviceTime::Missing,
        };
        Ok(Timing { device, wall_ms })
    }

    pub(super) fn encode(
        &mut self,
        tensors: &Tensors,
        launches: Range<usize>,
        repeats: u32,
        copies: Copies,
        timed: bool,
    ) -> wgpu::CommandEncoder {
        let device = &self.gpu.device;
        let mut encoder = device.create_command_encoder(&Default::default());
        let timestamp_writes = self.stopwatch.as_ref().filter(|_| timed).map(Stopwatch::around_pass);
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        for _ in 0..repeats {
            for ready in &mut self.launches[launches.clone()] {
                pass.set_pipeline(&ready.pipeline.pipeline);
                for (index, group) in (0..).zip(ready.next_groups(device, tensors, &self.buffers, copies)) {
                    pass.set_bind_group(index, group, &[]);
                }
                if !ready.immediates.is_empty() {
                    pass.set_immediates(0, bytemuck::cast_slice(&ready.immediates));
                }
                // Every launch writes the one output, so wgpu puts a barrier before the next.
                let [x, y, z] = ready.dispatch.grid;
                pass.dispatch_workgroups(x, y, z);
            }
        }
        drop(pass);
        encoder
    }

    /// The buffer that holds a tensor, and the byte at which it starts there.
    pub(super) fn place(&self, tensors: &Tensors, id: TensorId) -> (&wgpu::Buffer, u64) {
        place(&self.buffers, tensors, id, 0)
    }

    /// Has each launch look for its tensors afresh.
    pub fn unbind(&mut self) {
        self.launches.iter_mut().for_each(|ready| (ready.groups, ready.turn) = (Vec::new(), 0));
    }

    pub fn forget_from(&mut self, launch: usize) {
        self.launches.truncate(launch);
    }

    /// What the compiler made of a launch that has been prepared.
    pub fn inspect(&self, launch: usize, with_code: bool) -> Option<Executable> {
        let Ready { dispatch, pipeline, .. } = &self.launches[launch];
        let ask = || super::executable::inspect(&self.gpu, dispatch, self.checks, with_code);
        if with_code { ask() } else { pipeline.inspected.get_or_init(ask).clone() }
    }

    pub async fn write(&mut self, tensors: &Tensors, tensor: TensorId, first: u64, data: &[u8]) -> Result<()> {
        let gpu = &self.gpu;
        let send = || {
            for Range { start, end } in tensors[tensor].pieces(first..first + data.len() as u64, u64::MAX) {
                let (buffer, offset) = place(&self.buffers, tensors, tensor, start);
                gpu.queue.write_buffer(buffer, offset, &data[(start - first) as usize..(end - first) as usize]);
            }
            gpu.queue.submit([])
        };
        gpu.catching_through(send, async |_| gpu.finish(true).await).await
    }
}

/// The buffer that holds `byte` of a tensor, and where it does.
pub(super) fn place<'a>(
    buffers: &'a [Vec<wgpu::Buffer>],
    tensors: &Tensors,
    id: TensorId,
    byte: u64,
) -> (&'a wgpu::Buffer, u64) {
    let (home, offset) = tensors.home(id);
    let (at, each) = (offset + byte, tensors[home].buffer_bytes.unwrap_or(u64::MAX));
    (&buffers[home.0][(at / each) as usize], at % each)
}

impl Ready {
    fn next_groups(
        &mut self,
        device: &wgpu::Device,
        tensors: &Tensors,
        buffers: &[Vec<wgpu::Buffer>],
        copies: Copies,
    ) -> &[wgpu::BindGroup] {
        let count = self.dispatch.bindings.iter().map(|binding| tensors[binding.tensor].copies).max().unwrap_or(1);
        let copy = if copies == Copies::Rotate { self.turn % count } else { 0 };
        self.turn += u64::from(copies == Copies::Rotate);
        if self.groups.len() as u64 == copy {
            let storage = self.dispatch.bindings.iter().map(|binding| {
                let (tensor, Range { start, end }) = (&tensors[binding.tensor], &binding.bytes);
                let (buffer, offset) =
                    place(buffers, tensors, binding.tensor, copy % tensor.copies * tensor.pitch() + start);
                let part = wgpu::BufferBinding { buffer, offset, size: NonZeroU64::new(end - start) };
                (binding.group, binding.slot, wgpu::BindingResource::Buffer(part))
            });
            let args = self.args.iter().map(|(group, slot, buffer)| (*group, *slot, buffer.as_entire_binding()));
            let all: Vec<_> = storage.chain(args).collect();
            let group = |(index, layout): (u32, _)| {
                let own = all.iter().filter(|(group, ..)| *group == index).cloned();
                let entries: Vec<_> =
                    own.map(|(_, binding, resource)| wgpu::BindGroupEntry { binding, resource }).collect();
                device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
            };
            self.groups.push((0..).zip(&self.pipeline.layouts).map(group).collect());
        }
        &self.groups[copy as usize]
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        // A browser would otherwise hold the memory until its next garbage collection.
        self.buffers.iter().flatten().chain(&self.staging).for_each(wgpu::Buffer::destroy);
    }
}
