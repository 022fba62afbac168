//! The memory and the launches of one row.
#![allow(unsafe_code)]

use std::{collections::HashMap, ops::Range, ptr::null_mut, sync::Arc, time::Instant};

use super::{Gpu, api::Handle, gpu::Module};
use crate::{
    Error, Result,
    backend::{Copies, Prepared, foreign_launch},
    device::{DeviceTime, Timing},
    kernel::{HipLaunch, Launch, lang::hip::hold},
    workload::{TensorId, Tensors, View},
};

/// The resolution of events: about half a microsecond in CUDA, and one in HIP.
const EVENT_STEP_MS: f64 = 0.001;

/// A stream takes about a thousand launches before the host has to wait, and a library call may be several.
const QUEUED_LAUNCHES: usize = 256;

/// The longest that a stream is held: the host's first call into a library is no guide to the next.
const MAX_HOLD_MS: f64 = 20.0;

/// The twin of `Args` in `shaders/hip/common/storage.hip`.
#[derive(Default)]
#[repr(C)]
struct Args {
    at: [Handle; HipLaunch::MAX_POINTERS],
    word: [u64; 12],
}

pub struct Job {
    gpu: Arc<Gpu>,
    /// By tensor id.
    buffers: Vec<Handle>,
    /// Each with its kernel, or for a library call with the one that restores C.
    launches: Vec<(Launch, Handle)>,
    modules: Vec<Arc<Module>>,
    /// The kernel that holds the stream.
    hold: Handle,
    /// What one repeat of some launches last took to queue, and to run.
    costs_ms: HashMap<Range<usize>, [f64; 2]>,
    /// How many times the inputs have rotated.
    turn: u64,
}

impl Job {
    pub fn new(gpu: Arc<Gpu>) -> Self {
        Self {
            gpu,
            buffers: Vec::new(),
            launches: Vec::new(),
            modules: Vec::new(),
            hold: Handle::default(),
            costs_ms: HashMap::new(),
            turn: 0,
        }
    }

    pub fn prepare(&mut self, tensors: &Tensors, launches: &[Launch]) -> Result<Prepared> {
        let (gpu, stack) = (self.gpu.clone(), self.gpu.adapter.stack.clone());
        gpu.enter()?;
        for (_, tensor) in tensors.iter().skip(self.buffers.len()) {
            let mut buffer = Handle::default();
            // SAFETY: it writes one address.
            stack.check("allocating", unsafe {
                (stack.driver.allocate)(&mut buffer, tensor.allocated_bytes() as usize)
            })?;
            self.buffers.push(buffer);
        }
        // Now, since compiling between two samples would let the clock drop.
        if self.modules.is_empty() {
            self.hold = self.load(&hold()?)?;
        }
        let (first, start) = (self.launches.len(), Instant::now());
        for launch in launches {
            let kernel = match launch {
                Launch::Hip(kernel) => Some(kernel),
                Launch::Library { restore, .. } => gpu.blas().map(|_| restore.as_ref())?,
                _ => return Err(foreign_launch()),
            };
            let function = kernel.map(|kernel| self.load(kernel)).transpose()?;
            self.launches.push((launch.clone(), function.unwrap_or_default()));
        }
        Ok(Prepared { launches: first..self.launches.len(), compile_ms: start.elapsed().as_secs_f64() * 1e3 })
    }

    fn load(&mut self, kernel: &HipLaunch) -> Result<Handle> {
        let (function, module) = self.gpu.function(&kernel.program, &kernel.entry)?;
        self.modules.push(module);
        Ok(function)
    }

    pub fn run(&mut self, tensors: &Tensors, launches: Range<usize>, repeats: u32, copies: Copies) -> Result<Timing> {
        self.gpu.enter()?;
        // A library adds to C in place. On its own it is timed without the copy that restores C, and
        // then runs once more for the check. Among other launches, later ones need its true result.
        let lone_restore = match &self.launches[launches.clone()] {
            [(Launch::Library { restore: Some(restore), .. }, function)] => Some((restore, *function)),
            _ => None,
        };
        let (mut left, mut device_ms, mut step_ms, start) = (u64::from(repeats), 0.0, 0.0, Instant::now());
        while left > 0 {
            let count = left.min((QUEUED_LAUNCHES / launches.len().max(1)).max(1) as u64);
            if let Some((restore, function)) = lone_restore {
                self.launch(tensors, restore, function, 0)?;
            }
            self.hold_stream(&launches, count)?;
            let turns = (self.turn..self.turn + count).map(|turn| if copies == Copies::Rotate { turn } else { 0 });
            let queue = |turn| self.queue(tensors, &launches, turn, lone_restore.is_none());
            let costs_ms = self.gpu.time(|| turns.into_iter().try_for_each(queue))?;
            self.costs_ms.insert(launches.clone(), costs_ms.map(|ms| ms / count as f64));
            self.turn += if copies == Copies::Rotate { count } else { 0 };
            (left, device_ms, step_ms) = (left - count, device_ms + costs_ms[1], step_ms + EVENT_STEP_MS);
        }
        let wall_ms = start.elapsed().as_secs_f64() * 1e3;
        if lone_restore.is_some() && repeats > 1 {
            self.gpu.time(|| self.queue(tensors, &launches, 0, true))?;
        }
        let device = if device_ms >= 0.0 { DeviceTime::Read { ms: device_ms, step_ms } } else { DeviceTime::Invalid };
        Ok(Timing { device, wall_ms })
    }

    /// A short kernel ends before the host has queued the next, and the events would then time the host.
    /// So the stream is first held until the host is far enough ahead, at half its last pace.
    fn hold_stream(&self, launches: &Range<usize>, repeats: u64) -> Result<()> {
        let Some(&[host_ms, device_ms]) = self.costs_ms.get(launches) else { return Ok(()) };
        let hold_ms = (2.0 * host_ms + repeats as f64 * (2.0 * host_ms - device_ms).max(0.0)).min(MAX_HOLD_MS);
        let mut args = Args::default();
        args.word[0] = (hold_ms * f64::from(self.gpu.adapter.native.clock_khz)) as u64;
        self.call(self.hold, [1; 3], [1; 3], args)
    }

    fn queue(&self, tensors: &Tensors, launches: &Range<usize>, turn: u64, restoring: bool) -> Result<()> {
        for (launch, function) in &self.launches[launches.clone()] {
            match launch {
                Launch::Hip(kernel) => self.launch(tensors, kernel, *function, turn)?,
                Launch::Library { gemm, restore } => {
                    if let Some(restore) = restore.as_ref().filter(|_| restoring) {
                        self.launch(tensors, restore, *function, turn)?;
                    }
                    let address = |view: &View| self.address(tensors, view.tensor, view.byte_range().start, turn);
                    // SAFETY: views lie inside their tensors, and `prepare` allocated every copy of those.
                    unsafe { self.gpu.blas()?.gemm(gemm, address) }?;
                }
                _ => return Err(foreign_launch()),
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

    pub fn write(&self, tensors: &Tensors, tensor: TensorId, data: &[u8]) -> Result<()> {
        self.gpu.enter()?;
        if data.len() as u64 > tensors[tensor].pitch() {
            return Err(Error::Driver(format!("a write past the end of `{}`", tensors[tensor].name)));
        }
        let (stack, to) = (self.gpu.stack(), self.address(tensors, tensor, 0, 0));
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
        if self.gpu.enter().is_ok() {
            for &buffer in &self.buffers {
                // SAFETY: it came from `allocate`, and is not used again.
                unsafe { (self.gpu.stack().driver.free)(buffer) };
            }
            self.gpu.unload_idle();
        }
    }
}
