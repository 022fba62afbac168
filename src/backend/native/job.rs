//! The memory and the launches of one row.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ops::Range,
    ptr::null_mut,
    sync::{Arc, atomic::Ordering},
    time::Instant,
};

use super::{
    Gpu,
    api::{self, Handle},
    gpu::Module,
    graph::Graph,
    laps::{Lap, Rotation},
    vendor::Call,
};
use crate::{
    Error, Result,
    backend::{Copies, Executable, Prepared, foreign_launch},
    device::{Backend, DeviceTime, Resources, Timing},
    shader::{HipLaunch, Launch, hip::hold},
    workload::{TensorId, Tensors, View},
};

/// The resolution of events: about half a microsecond in CUDA, and one in HIP.
const EVENT_STEP_MS: f64 = 0.001;

/// The most launches in a lap. HIP may queue a graph's launches one by one, a stream takes about a thousand before the
/// host has to wait, and a library call may be several. CUDA queues a graph whole, and starting it costs microseconds.
const HIP_LAP: u64 = 256;
const CUDA_LAP: u64 = 1024;

/// Graphs are dropped once they hold this many launches, since each change of the repeats in a warm-up adds one.
const KEPT_LAUNCHES: u64 = 1 << 16;

/// The host takes a few tens of microseconds to launch a graph, however few launches that has.
const LEAST_HOLD_MS: f64 = 0.1;

/// The longest that a stream is held: the host's first call into a library is no guide to the next.
const MAX_HOLD_MS: f64 = 20.0;

/// A library's algorithms are each timed this often, for about this long. Slow ones get fewer rounds, so that the whole
/// race takes about [`RACE_MS`].
const RACE_ROUNDS: usize = 4;
const LAP_MS: f64 = 2.0;
const RACE_MS: f64 = 300.0;

/// The twin of `Args` in `shaders/hip/common/storage.hip`.
#[derive(Default)]
#[repr(C)]
struct Args {
    at: [Handle; HipLaunch::MAX_POINTERS],
    word: [u64; 12],
}

/// A launch that is ready to be queued. With both parts, the kernel restores C for the library.
struct Ready {
    kernel: Option<(HipLaunch, Handle)>,
    call: Option<Call>,
}

pub struct Job {
    gpu: Arc<Gpu>,
    /// A tensor's id is the index of its buffer.
    buffers: Vec<Handle>,
    launches: Vec<Ready>,
    /// The address and the size of the scratch memory that all library calls share.
    workspace: (Handle, usize),
    modules: Vec<Arc<Module>>,
    /// The kernel that holds the stream.
    hold: Handle,
    /// What one repeat of some launches last took to queue, and to run.
    costs_ms: HashMap<Range<usize>, [f64; 2]>,
    rotation: Rotation,
    /// It is `None` once a capture has failed.
    graphs: Option<HashMap<Lap, Graph>>,
}

impl Job {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        Self {
            gpu,
            buffers: Vec::new(),
            launches: Vec::new(),
            workspace: Default::default(),
            modules: Vec::new(),
            hold: Handle::default(),
            costs_ms: HashMap::new(),
            rotation: Rotation::default(),
            graphs: Some(HashMap::new()),
        }
    }

    pub fn prepare(&mut self, tensors: &Tensors, launches: &[Launch]) -> Result<Prepared> {
        let gpu = self.gpu.clone();
        gpu.enter()?;
        for (_, tensor) in tensors.iter().skip(self.buffers.len()) {
            self.buffers.push(self.allocate(tensor.allocated_bytes() as usize)?);
        }
        // This is compiled now, because compiling between two samples would let the clock drop.
        if self.modules.is_empty() {
            self.hold = self.load(&hold()?)?;
        }
        let (first, start) = (self.launches.len(), Instant::now());
        for launch in launches {
            let (kernel, call) = match launch {
                Launch::Hip(kernel) => (Some(kernel), None),
                Launch::Library { call, restore } => {
                    (restore.as_ref(), Some(gpu.libraries.prepare(call, &gpu.adapter, gpu.stream)?))
                }
                _ => return Err(foreign_launch()),
            };
            let kernel = kernel.map(|it| self.load(it).map(|function| (it.clone(), function))).transpose()?;
            if let Some(bytes) = call.as_ref().map(Call::workspace_bytes).filter(|&bytes| bytes > self.workspace.1) {
                let larger = (self.allocate(bytes)?, bytes);
                let (smaller, _) = std::mem::replace(&mut self.workspace, larger);
                self.forget_graphs();
                self.free(smaller);
            }
            self.launches.push(Ready { kernel, call });
        }
        Ok(Prepared { launches: first..self.launches.len(), compile_ms: start.elapsed().as_secs_f64() * 1e3 })
    }

    /// What the compiler made of a launch. A library does not say which kernels it runs.
    pub fn inspect(&self, launch: usize) -> Option<Executable> {
        let Ready { kernel: Some((_, function)), call: None } = &self.launches[launch] else { return None };
        self.gpu.enter().ok()?;
        let [registers, spill_bytes, workgroup_bytes] =
            [api::REGISTERS, api::LOCAL_BYTES, api::SHARED_BYTES].map(|which| {
                let (stack, mut value) = (self.gpu.stack(), 0);
                // SAFETY: the job holds the function's module, and the call writes one int.
                let status =
                    unsafe { (stack.driver.function_attribute)(&mut value, which.of(stack.runtime), *function) };
                u64::try_from(value).ok().filter(|_| status == 0)
            });
        let resources = Resources { registers, spill_bytes, workgroup_bytes, ..Resources::default() };
        Some(Executable { resources, machine_code: None })
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let (stack, mut buffer) = (self.gpu.stack(), Handle::default());
        // SAFETY: it writes one address.
        stack.check("allocating", unsafe { (stack.driver.allocate)(&mut buffer, bytes) }).map(|()| buffer)
    }

    /// `buffer` is null or came from [`Self::allocate`], and must not be used again.
    fn free(&self, buffer: Handle) {
        if buffer != Handle::default() {
            // SAFETY: as above, and every run has waited for its work.
            unsafe { (self.gpu.stack().driver.free)(buffer) };
        }
    }

    fn load(&mut self, kernel: &HipLaunch) -> Result<Handle> {
        let (function, module) = self.gpu.function(&kernel.program, &kernel.entry)?;
        self.modules.push(module);
        Ok(function)
    }

    pub fn run(&mut self, tensors: &Tensors, launches: Range<usize>, repeats: u32, copies: Copies) -> Result<Timing> {
        self.gpu.enter()?;
        launches.clone().try_for_each(|launch| self.keep_fastest_algorithm(tensors, launch))?;
        self.time(tensors, launches, repeats, copies)
    }

    /// The algorithms that a library still has for a launch. The first is the one that runs.
    fn algorithms(&mut self, launch: usize) -> Option<&mut Vec<Vec<u64>>> {
        match &mut self.launches[launch].call {
            Some(Call::Lt(product)) => Some(&mut product.candidates),
            _ => None,
        }
    }

    /// Times each algorithm that the library offers for a launch, and drops all but the fastest. This waits for the
    /// first run, when the inputs have their values. The algorithms take turns, so that a rising clock favours none.
    fn keep_fastest_algorithm(&mut self, tensors: &Tensors, launch: usize) -> Result<()> {
        let count = self.algorithms(launch).map_or(0, |all| all.len());
        if count < 2 {
            return Ok(());
        }
        let (mut best_ms, mut repeats, mut fastest) = (vec![f64::INFINITY; count], 1, 0);
        for round in 1..=RACE_ROUNDS {
            for best_ms in &mut best_ms {
                match self.time(tensors, launch..launch + 1, repeats, Copies::Rotate) {
                    Ok(timing) => *best_ms = best_ms.min(timing.best_guess_ms() / f64::from(repeats)),
                    // The heuristic sometimes offers an algorithm that the library then refuses.
                    Err(Error::Unsupported(_)) => {}
                    Err(error) => return Err(error),
                }
                self.algorithms(launch).into_iter().for_each(|all| all.rotate_left(1));
                self.forget_graphs();
            }
            fastest = (0..count).min_by(|&a, &b| best_ms[a].total_cmp(&best_ms[b])).unwrap_or(0);
            repeats = ((LAP_MS / best_ms[fastest]) as u32).clamp(1, 32);
            if best_ms[fastest] * (round * count) as f64 > RACE_MS {
                break;
            }
        }
        self.algorithms(launch).into_iter().for_each(|all| *all = vec![all.swap_remove(fastest)]);
        Ok(())
    }

    fn time(&mut self, tensors: &Tensors, launches: Range<usize>, repeats: u32, copies: Copies) -> Result<Timing> {
        let count = tensors.iter().map(|(_, tensor)| tensor.copies).max().unwrap_or(1);
        let first_copy = (copies == Copies::Rotate).then(|| self.rotation.advance(repeats.into(), count));
        let whole = Lap { launches: launches.clone(), repeats: repeats.into(), first_copy };
        let laps = whole.split(if self.gpu.stack().runtime == Backend::Cuda { CUDA_LAP } else { HIP_LAP }, count);
        let needs_one_more = self.lone_restore(&launches).is_some() && repeats > 1;
        let for_check = needs_one_more.then(|| Lap { repeats: 1, first_copy: Some(0), ..whole.clone() });
        // A lone launch needs no graph, so a library's first call, in which it loads its kernels, is never captured. In a
        // longer run even a lap of one launch has a graph, since the answer that gets checked must be a graph's.
        if whole.size() > 1 {
            self.capture(tensors, laps.iter().chain(&for_check))?;
        }

        let (mut device_ms, start) = (0.0, Instant::now());
        for lap in &laps {
            self.restore(tensors, &launches)?;
            self.hold_stream(&launches, lap.repeats)?;
            let costs_ms = self.gpu.time(|| self.replay(tensors, lap))?;
            self.costs_ms.insert(launches.clone(), costs_ms.map(|ms| ms / lap.repeats as f64));
            device_ms += costs_ms[1];
        }
        let (wall_ms, step_ms) = (start.elapsed().as_secs_f64() * 1e3, laps.len() as f64 * EVENT_STEP_MS);
        if let Some(lap) = &for_check {
            self.restore(tensors, &launches)?;
            self.gpu.time(|| self.replay(tensors, lap))?;
        }
        let device = if device_ms >= 0.0 { DeviceTime::Read { ms: device_ms, step_ms } } else { DeviceTime::Invalid };
        Ok(Timing { device, wall_ms })
    }

    /// A library adds to C in place. On its own it is timed without this kernel, which restores C, and then runs once
    /// more for the check. Among other launches, later ones need its true result.
    fn lone_restore(&self, launches: &Range<usize>) -> Option<&(HipLaunch, Handle)> {
        match &self.launches[launches.clone()] {
            [Ready { kernel, call: Some(_) }] => kernel.as_ref(),
            _ => None,
        }
    }

    fn restore(&self, tensors: &Tensors, launches: &Range<usize>) -> Result<()> {
        self.lone_restore(launches).map_or(Ok(()), |(kernel, function)| self.launch(tensors, kernel, *function, 0))
    }

    /// Queues a lap from its graph, or launch by launch if it has none.
    fn replay(&self, tensors: &Tensors, lap: &Lap) -> Result<()> {
        match self.graphs.as_ref().and_then(|graphs| graphs.get(lap)) {
            // SAFETY: the job holds the buffers and the modules, and forgets its graphs before it frees any.
            Some(graph) => unsafe { graph.queue() },
            None => self.queue_lap(tensors, lap),
        }
    }

    /// Makes a graph of each lap that has none.
    fn capture<'a>(&mut self, tensors: &Tensors, laps: impl Iterator<Item = &'a Lap>) -> Result<()> {
        if self.graphs.iter().flat_map(HashMap::keys).map(Lap::size).sum::<u64>() > KEPT_LAUNCHES {
            self.forget_graphs();
        }
        for lap in laps {
            if self.graphs.as_ref().is_none_or(|graphs| graphs.contains_key(lap)) {
                continue;
            }
            match Graph::capture(&self.gpu, || self.queue_lap(tensors, lap)) {
                Ok(graph) => drop(self.graphs.get_or_insert_default().insert(lap.clone(), graph)),
                Err(_) => {
                    // A call that the library refuses on the stream as well says nothing against graphs.
                    self.try_library_calls(tensors, lap)?;
                    self.graphs = None;
                    self.gpu.lacked_graph.store(true, Ordering::Relaxed);
                }
            }
        }
        Ok(())
    }

    /// Makes the library calls of one repeat of `lap`. They can be repeated unnoticed, which a probe's kernel cannot.
    fn try_library_calls(&self, tensors: &Tensors, lap: &Lap) -> Result<()> {
        let mut calls = lap.launches.clone().filter(|&launch| self.launches[launch].call.is_some());
        self.gpu.time(|| calls.try_for_each(|launch| self.queue(tensors, &(launch..launch + 1), 0, true))).map(drop)
    }

    fn forget_graphs(&mut self) {
        self.graphs.iter_mut().for_each(HashMap::clear);
    }

    fn queue_lap(&self, tensors: &Tensors, lap: &Lap) -> Result<()> {
        let restoring = self.lone_restore(&lap.launches).is_none();
        lap.turns().try_for_each(|turn| self.queue(tensors, &lap.launches, turn, restoring))
    }

    /// A short kernel ends before the host has queued the next, and the events would then time the host.
    /// So the stream is first held until the host is far enough ahead, even if it queues at half its last speed.
    fn hold_stream(&self, launches: &Range<usize>, repeats: u64) -> Result<()> {
        let Some(&[host_ms, device_ms]) = self.costs_ms.get(launches) else { return Ok(()) };
        let lag_ms = 2.0 * host_ms + repeats as f64 * (2.0 * host_ms - device_ms).max(0.0);
        let hold_ms = lag_ms.clamp(LEAST_HOLD_MS, MAX_HOLD_MS);
        let mut args = Args::default();
        args.word[0] = (hold_ms * f64::from(self.gpu.adapter.native.clock_khz)) as u64;
        self.call(self.hold, [1; 3], [1; 3], args)
    }

    fn queue(&self, tensors: &Tensors, launches: &Range<usize>, turn: u64, restoring: bool) -> Result<()> {
        for Ready { kernel, call } in &self.launches[launches.clone()] {
            if let Some((kernel, function)) = kernel.as_ref().filter(|_| restoring || call.is_none()) {
                self.launch(tensors, kernel, *function, turn)?;
            }
            if let Some(call) = call {
                let address = |view: &View| self.address(tensors, view.tensor, view.byte_range().start, turn);
                // SAFETY: views lie inside their tensors, and `prepare` allocated the workspace and every copy of those.
                unsafe { call.queue(address, self.workspace.0) }?;
            }
        }
        Ok(())
    }

    fn address(&self, tensors: &Tensors, id: TensorId, offset: u64, turn: u64) -> Handle {
        Handle(self.buffers[id.0].0 + (turn % tensors[id].copies * tensors[id].pitch() + offset) as usize)
    }

    fn launch(&self, tensors: &Tensors, kernel: &HipLaunch, function: Handle, turn: u64) -> Result<()> {
        let mut args = Args::default();
        for (at, pointer) in args.at.iter_mut().zip(&kernel.pointers) {
            *at = pointer.map_or(Handle(0), |(tensor, offset)| self.address(tensors, tensor, offset, turn));
        }
        args.word[..kernel.words.len()].copy_from_slice(&kernel.words);
        self.call(function, kernel.grid, kernel.threads, args)
    }

    fn call(&self, function: Handle, [x, y, z]: [u32; 3], threads: [u32; 3], mut args: Args) -> Result<()> {
        let (stack, stream, first) = (self.gpu.stack(), self.gpu.stream, (&raw mut args).cast::<Handle>());
        // The first serves a kernel that takes `Args`, as well as one that takes each pointer apart.
        let mut parameters: [_; HipLaunch::MAX_POINTERS] = std::array::from_fn(|slot| first.wrapping_add(slot).cast());
        // SAFETY: a kernel takes one of those two forms, which is asserted when a user's is compiled, and the
        // driver copies the parameters before it returns. Ours stay inside their tensors; a user's is native
        // code that they asked to run.
        let status = unsafe {
            let ([across, down, deep], parameters) = (threads, parameters.as_mut_ptr());
            (stack.driver.launch)(function, x, y, z, across, down, deep, 0, stream, parameters, null_mut())
        };
        stack.check("launching a kernel", status)
    }

    pub fn write(&self, tensors: &Tensors, tensor: TensorId, first: u64, data: &[u8]) -> Result<()> {
        self.gpu.enter()?;
        if first + data.len() as u64 > tensors[tensor].pitch() {
            return Err(Error::Driver(format!("a write past the end of `{}`", tensors[tensor].name)));
        }
        let (stack, to) = (self.gpu.stack(), self.address(tensors, tensor, first, 0));
        // SAFETY: both ranges hold `data.len()` bytes, and every run has waited for its work.
        stack.check("writing", unsafe { (stack.driver.upload)(to, data.as_ptr().cast(), data.len()) })?;
        // The call may return while the last bytes are still on their way.
        self.gpu.time(|| Ok(())).map(drop)
    }

    pub fn read(&self, tensors: &Tensors, tensor: TensorId, bytes: Range<u64>) -> Result<Vec<u8>> {
        self.gpu.enter()?;
        if bytes.end > tensors[tensor].pitch() {
            return Err(Error::Driver(format!("a read past the end of `{}`", tensors[tensor].name)));
        }
        let (stack, mut data) = (self.gpu.stack(), vec![0u8; (bytes.end - bytes.start) as usize]);
        let from = self.address(tensors, tensor, bytes.start, 0);
        // SAFETY: both ranges hold `data.len()` bytes, and every run has waited for its work.
        stack.check("reading", unsafe { (stack.driver.download)(data.as_mut_ptr().cast(), from, data.len()) })?;
        Ok(data)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let launches = (self.graphs.take(), std::mem::take(&mut self.launches));
        if self.gpu.enter().is_err() {
            return std::mem::forget(launches);
        }
        drop(launches);
        self.buffers.iter().chain([&self.workspace.0]).for_each(|&buffer| self.free(buffer));
        self.gpu.unload_idle();
    }
}
