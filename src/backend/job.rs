//! The memory and the compiled code of one row, on any back end.

use std::ops::Range;

use web_time::Instant;

#[cfg(not(target_arch = "wasm32"))]
use super::cpu;
#[cfg(any(feature = "hip", feature = "cuda"))]
use super::native;
use super::{Checks, Connection, Executable, wgpu};
use crate::{
    Result, Stop,
    device::{DeviceTime, Timing},
    shader::Launch,
    workload::{TensorId, Tensors},
};

/// Dropping a job frees its memory and its code.
pub struct Job {
    /// Tensors may be added at any time. Each is allocated by the next [`Self::prepare`].
    pub tensors: Tensors,
    /// It is asked before each submission.
    pub stop: Stop,
    /// What the last download fetched.
    pub downloaded: Vec<u8>,
    connection: Connection,
    checks: Checks,
    engine: Engine,
    launches: Vec<Ready>,
}

enum Engine {
    Wgpu(Box<wgpu::Job>),
    #[cfg(any(feature = "hip", feature = "cuda"))]
    Native(Box<native::Job>),
    #[cfg(not(target_arch = "wasm32"))]
    Cpu(cpu::Job),
}

#[derive(Clone)]
enum Ready {
    /// A kernel, under the engine's own number for it.
    Kernel(usize),
    Upload(TensorId, std::sync::Arc<[u8]>),
    Download(TensorId, u64),
}

/// Launches that a job has prepared.
#[derive(Debug, Clone)]
pub struct Prepared {
    /// Their numbers within the job.
    pub launches: Range<usize>,
    pub compile_ms: f64,
}

/// Which copy of the inputs each repeat reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Copies {
    First,
    /// The next, carrying on from the previous run.
    Rotate,
}

impl Job {
    pub fn new(connection: &Connection, tensors: Tensors, checks: Checks, stop: Stop) -> Self {
        let engine = match connection {
            Connection::Wgpu(gpu) => Engine::Wgpu(wgpu::Job::new(gpu.clone(), checks).into()),
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Connection::Native(gpu) => Engine::Native(native::Job::new(gpu.clone()).into()),
            #[cfg(not(target_arch = "wasm32"))]
            Connection::Cpu => Engine::Cpu(cpu::Job::default()),
        };
        Self {
            tensors,
            stop,
            downloaded: Vec::new(),
            connection: connection.clone(),
            checks,
            engine,
            launches: Vec::new(),
        }
    }

    /// Compiles `launches`, which are either all kernels or all transfers.
    pub async fn prepare(&mut self, launches: &[Launch]) -> Result<Prepared> {
        self.stop.check()?;
        let (transfers, kernels) =
            if launches.iter().all(Launch::is_transfer) { (launches, &[][..]) } else { (&[][..], launches) };
        let Prepared { launches: numbers, compile_ms } = match &mut self.engine {
            Engine::Wgpu(job) => job.prepare(&self.tensors, kernels).await,
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Engine::Native(job) => job.prepare(&self.tensors, kernels),
            #[cfg(not(target_arch = "wasm32"))]
            Engine::Cpu(job) => job.prepare(&self.tensors, kernels),
        }?;
        let first = self.launches.len();
        self.launches.extend(numbers.map(Ready::Kernel));
        for transfer in transfers {
            match transfer {
                Launch::Upload { tensor, data } => self.launches.push(Ready::Upload(*tensor, data.clone())),
                Launch::Download { tensor, bytes } => self.launches.push(Ready::Download(*tensor, *bytes)),
                _ => {}
            }
        }
        Ok(Prepared { launches: first..self.launches.len(), compile_ms })
    }

    /// Compiles `launches` side by side, where the back end can. They are still to be prepared.
    pub async fn compile_ahead(&self, launches: &[Launch]) -> Result<()> {
        self.connection.compile_ahead(launches, self.checks).await
    }

    /// Runs `launches` in order, `repeats` times back to back, as one submission.
    pub async fn run(&mut self, launches: Range<usize>, repeats: u32, copies: Copies) -> Result<Timing> {
        self.stop.check()?;
        let Some(&Ready::Kernel(first)) = self.launches[launches.clone()].first() else {
            return self.transfer(launches, repeats).await;
        };
        let kernels = first..first + launches.len();
        match &mut self.engine {
            Engine::Wgpu(job) => job.run(&self.tensors, kernels, repeats, copies).await,
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Engine::Native(job) => job.run(&self.tensors, kernels, repeats, copies),
            #[cfg(not(target_arch = "wasm32"))]
            Engine::Cpu(job) => Ok(job.run(kernels, repeats, copies)),
        }
    }

    /// What the compiler made of a kernel that has been prepared, where the driver tells.
    pub fn inspect(&self, launch: usize, with_code: bool) -> Option<Executable> {
        let &Ready::Kernel(kernel) = self.launches.get(launch)? else { return None };
        match &self.engine {
            Engine::Wgpu(job) => job.inspect(kernel, with_code),
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Engine::Native(job) => job.inspect(kernel),
            #[cfg(not(target_arch = "wasm32"))]
            Engine::Cpu(_) => None,
        }
    }

    /// A way to submit its launches without waiting for them.
    pub fn queue(&mut self) -> Result<wgpu::Queue<'_>> {
        match &mut self.engine {
            // A job that has a queue has only kernels, so the engine's numbers for them are the job's.
            Engine::Wgpu(job) => Ok(wgpu::Queue::new(job, &self.tensors, &self.stop)),
            #[cfg(not(target_arch = "wasm32"))]
            _ => Err(super::foreign_launch()),
        }
    }

    /// Runs `launches` before whatever comes next, and waits for them only where the back end must.
    pub async fn start(&mut self, launches: Range<usize>) -> Result<()> {
        for launch in launches {
            match (&self.engine, &self.launches[launch]) {
                (Engine::Wgpu(_), &Ready::Kernel(kernel)) => self.queue()?.start(kernel..kernel + 1)?,
                _ => drop(self.run(launch..launch + 1, 1, Copies::First).await?),
            }
        }
        Ok(())
    }

    /// Moves each of the tensors to the start of the one beside it.
    pub fn rehome(&mut self, homes: &[(TensorId, TensorId)]) {
        homes.iter().for_each(|&(id, home)| self.tensors[id].home = Some((home, 0)));
        match &mut self.engine {
            Engine::Wgpu(job) => job.unbind(),
            #[cfg(not(target_arch = "wasm32"))]
            _ => {}
        }
    }

    /// The host is one end of a transfer, so only its clock can time one.
    async fn transfer(&mut self, launches: Range<usize>, repeats: u32) -> Result<Timing> {
        let start = Instant::now();
        for launch in (0..repeats).flat_map(|_| launches.clone()) {
            match self.launches[launch].clone() {
                Ready::Upload(tensor, data) => self.write(tensor, &data).await?,
                Ready::Download(tensor, bytes) => self.downloaded = self.read(tensor, 0..bytes).await?,
                _ => return Err(super::foreign_launch()),
            }
        }
        Ok(Timing { device: DeviceTime::Missing, wall_ms: start.elapsed().as_secs_f64() * 1e3 })
    }

    /// Prepares `launches` and runs each once, in a submission of its own. Returns the time that
    /// they ran for, in milliseconds.
    pub async fn run_once(&mut self, launches: &[Launch]) -> Result<f64> {
        let (launches, mut total_ms) = (self.prepare(launches).await?.launches, 0.0);
        for launch in launches.clone() {
            total_ms += self.run(launch..launch + 1, 1, Copies::First).await?.best_guess_ms();
        }
        self.forget_from(launches.start);
        Ok(total_ms)
    }

    /// Likewise, but as [`Self::start`] does, and so untimed.
    pub async fn start_once(&mut self, launches: &[Launch]) -> Result<()> {
        let launches = self.prepare(launches).await?.launches;
        self.start(launches.clone()).await?;
        self.forget_from(launches.start);
        Ok(())
    }

    /// Drops the launches from `first` on. A check makes tens of thousands, and each holds objects of the driver's.
    fn forget_from(&mut self, first: usize) {
        if let (Engine::Wgpu(job), Some(&Ready::Kernel(kernel))) = (&mut self.engine, self.launches.get(first)) {
            job.forget_from(kernel);
            self.launches.truncate(first);
        }
    }

    /// Sends `data` from the host to the start of a tensor, and waits for it to arrive.
    pub async fn write(&mut self, tensor: TensorId, data: &[u8]) -> Result<()> {
        self.write_at(tensor, 0, data).await
    }

    /// Likewise to its byte `first`.
    pub async fn write_at(&mut self, tensor: TensorId, first: u64, data: &[u8]) -> Result<()> {
        match &mut self.engine {
            Engine::Wgpu(job) => job.write(&self.tensors, tensor, first, data).await,
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Engine::Native(job) => job.write(&self.tensors, tensor, first, data),
            #[cfg(not(target_arch = "wasm32"))]
            Engine::Cpu(_) => Err(super::foreign_launch()),
        }
    }

    pub async fn read_all(&mut self, tensor: TensorId) -> Result<Vec<u8>> {
        self.read(tensor, 0..self.tensors[tensor].bytes()).await
    }

    /// Reads `bytes` of the first copy of a tensor.
    pub async fn read(&mut self, tensor: TensorId, bytes: Range<u64>) -> Result<Vec<u8>> {
        Ok(self.read_parts(&[(tensor, bytes)]).await?.remove(0))
    }

    /// Likewise for several parts, in as few trips to the device as it can.
    pub async fn read_parts(&mut self, parts: &[(TensorId, Range<u64>)]) -> Result<Vec<Vec<u8>>> {
        self.stop.check()?;
        match &mut self.engine {
            Engine::Wgpu(job) => job.read(&self.tensors, parts).await,
            #[cfg(any(feature = "hip", feature = "cuda"))]
            Engine::Native(job) => {
                parts.iter().map(|(id, bytes)| job.read(&self.tensors, *id, bytes.clone())).collect()
            }
            #[cfg(not(target_arch = "wasm32"))]
            Engine::Cpu(job) => Ok(parts.iter().map(|(id, bytes)| job.read(*id, bytes.clone())).collect()),
        }
    }
}
