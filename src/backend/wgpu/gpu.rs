//! An open wgpu device: waiting on it with a deadline, and catching its errors.
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_channel::oneshot;
use web_time::Instant;
use wgpu::{ErrorFilter, Features};

use super::{
    compile::{Pipeline, compile},
    memory,
    pipelines::{self, Kept},
};
use crate::{
    Error, Result,
    backend::{Checks, out_of_memory},
    device::Target,
    shader::{Dispatch, Launch},
    units,
};

/// A software adapter compiles a shader within its first submission, and may take minutes over our largest.
const SOFTWARE_PATIENCE: u32 = 10;

thread_local! {
    static CATCHING_PANICS: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread, at this moment, will become a row's error. It then needs no message.
#[cfg(feature = "cli")]
pub fn is_catching_panics() -> bool {
    CATCHING_PANICS.get()
}

#[derive(Clone)]
pub struct Gpu {
    adapter: wgpu::Adapter,
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    /// Whether its driver orders workgroup memory at a subgroup's barrier unasked.
    #[cfg_attr(target_arch = "wasm32", allow(dead_code))]
    pub(super) is_ordered_anyway: bool,
    pub tells_resources: bool,
    kept: Kept,
    timeout: Duration,
    built_in_timeout: Duration,
    /// The first error that no scope caught, or the reason for which the device was lost.
    broken: Arc<OnceLock<String>>,
}

/// The start of a buffer, which the host has asked to read.
pub(super) struct Mapping {
    pub buffer: wgpu::Buffer,
    bytes: u64,
    done: oneshot::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    pub fn begin(buffer: &wgpu::Buffer, bytes: u64) -> Self {
        let (sender, done) = oneshot::channel();
        buffer.map_async(wgpu::MapMode::Read, ..bytes, move |result| sender.send(result).unwrap_or_default());
        Self { buffer: buffer.clone(), bytes, done }
    }
}

impl Gpu {
    pub(super) async fn open(adapter: &wgpu::Adapter, target: &Target, timeout: Duration) -> Result<Self> {
        #[cfg(target_arch = "wasm32")]
        let adapter = &unused_twin(adapter).await?;
        let mut wanted =
            Features::SHADER_F16 | Features::TIMESTAMP_QUERY | Features::SUBGROUP | Features::SUBGROUP_BARRIER;
        wanted |= Features::IMMEDIATES;
        wanted.set(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, target.has_matrices());
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            // SAFETY: this accepts that wgpu's cooperative matrices may have bugs. It is the only
            // experimental feature asked for, and every result computed with it is checked.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            // Smaller blocks leave less unused beside a model's weights.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let with_resources = super::executable::open(adapter, &descriptor);
        let tells_resources = with_resources.is_some();
        let (device, queue) = match with_resources {
            Some(opened) => opened,
            None => adapter.request_device(&descriptor).await.map_err(driver)?,
        };
        let broken = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (broken.clone(), broken.clone());
        device.on_uncaptured_error(Arc::new(move |error| drop(on_error.set(one_line(&error)))));
        device.set_device_lost_callback(move |_, why| drop(on_loss.set(lost(&why))));
        let is_software = adapter.get_info().device_type == wgpu::DeviceType::Cpu;
        let built_in_timeout = if is_software { SOFTWARE_PATIENCE * timeout } else { timeout };
        let is_ordered_anyway = target.driver.orders_memory_in_subgroups;
        Ok(Self {
            adapter: adapter.clone(),
            device,
            queue,
            is_ordered_anyway,
            tells_resources,
            kept: Kept::default(),
            timeout,
            built_in_timeout,
            broken,
        })
    }

    /// Runs `calls`, and returns the first error that they caused, in place of wgpu's panic.
    pub(super) async fn catching<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        self.catching_through(calls, async |value| Ok(value)).await
    }

    /// Likewise, but `wait` goes on with their value before their errors are known. That saves a browser a round trip.
    pub(super) async fn catching_through<T, U>(
        &self,
        calls: impl FnOnce() -> T,
        wait: impl AsyncFnOnce(T) -> Result<U>,
    ) -> Result<U> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let value = self.without_panic(calls);
        let popped: Vec<_> = scopes.into_iter().rev().map(wgpu::ErrorScopeGuard::pop).collect();
        let value = async { wait(value?).await }.await;
        for scope in popped {
            match scope.await {
                Some(wgpu::Error::OutOfMemory { .. }) => return Err(out_of_memory("the device")),
                Some(error) => return Err(self.health().err().unwrap_or(driver(error))),
                None => {}
            }
        }
        self.health().and(value)
    }

    /// Refuses to allocate `bytes` more if the driver would have to page them.
    pub(super) async fn check_room(&self, bytes: u64) -> Result<()> {
        let too_few = || memory::of(&self.adapter)?.free_bytes.filter(|&free| free < bytes);
        if bytes == 0 || too_few().is_none() {
            return Ok(());
        }
        // The buffers of the row before are freed only once the device is idle.
        self.finish(true).await?;
        too_few().map_or(Ok(()), |free| {
            let [bytes, free] = [bytes, free].map(units::bytes);
            Err(Error::TooLarge(format!(
                "this needs {bytes} more of the device's memory, and only {free} is free, so it would be paged and run \
                 slowly; close other programs that use the GPU, or choose a smaller size"
            )))
        })
    }

    /// A built-in shader that an earlier row has compiled is not compiled again.
    pub(super) async fn compile(&self, dispatch: &Dispatch, checks: Checks) -> Result<Pipeline> {
        let (key, start) = (pipelines::key(dispatch, checks), Instant::now());
        if let Some(pipeline) = self.kept.get(&key) {
            return Ok(pipeline);
        }
        let mut pipeline = self.compile_anew(dispatch, checks).await?;
        pipeline.compile_ms = start.elapsed().as_secs_f64() * 1e3;
        if dispatch.program.built_in {
            self.kept.add(key, pipeline.clone());
        }
        Ok(pipeline)
    }

    /// A user's shader is given up on after the timeout. A browser has a watchdog of its own.
    async fn compile_anew(&self, dispatch: &Dispatch, checks: Checks) -> Result<Pipeline> {
        #[cfg(not(target_arch = "wasm32"))]
        if !dispatch.program.built_in {
            let (gpu, dispatch) = (self.clone(), dispatch.clone());
            let work = move || pollster::block_on(gpu.catching(|| compile(&gpu, &dispatch, checks)));
            return crate::backend::deadline::within(self.timeout, work);
        }
        self.catching(|| compile(self, dispatch, checks)).await
    }

    /// Compiles the built-in shaders of `launches` side by side, and keeps them.
    pub async fn compile_ahead(&self, launches: &[Launch], checks: Checks) -> Result<()> {
        let mut seen = std::collections::HashSet::new();
        let is_new = |it: &&Dispatch| {
            let key = pipelines::key(it, checks);
            it.program.built_in && self.kept.get(&key).is_none() && seen.insert(key)
        };
        let all = launches.iter().filter_map(|it| if let Launch::Dispatch(it) = it { Some(it) } else { None });
        let new: Vec<_> = all.filter(is_new).collect();
        #[cfg(not(target_arch = "wasm32"))]
        let compiled = crate::backend::deadline::side_by_side(&new, |it| pollster::block_on(self.compile(it, checks)));
        // `assets/web/adapter.js` hands each to a thread of the browser's.
        #[cfg(target_arch = "wasm32")]
        let compiled = futures_util::future::try_join_all(new.iter().map(|it| self.compile(it, checks))).await;
        compiled.map(drop)
    }

    /// Some of wgpu's calls, `poll` among them, panic when they find the device lost.
    pub(super) fn without_panic<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        CATCHING_PANICS.set(true);
        // Nothing of this device is used again after an error.
        let outcome = catch_unwind(AssertUnwindSafe(calls));
        CATCHING_PANICS.set(false);
        outcome.map_err(|panic| {
            let message = panic.downcast_ref::<String>().map_or("the device was lost", String::as_str);
            self.health().err().unwrap_or(driver(message))
        })
    }

    fn health(&self) -> Result<()> {
        self.broken.get().map_or(Ok(()), |why| Err(Error::Driver(why.clone())))
    }

    /// Waits until all submitted work is done. `built_in` says that it is known to end.
    pub(super) async fn finish(&self, built_in: bool) -> Result<()> {
        let (sender, done) = oneshot::channel();
        self.queue.on_submitted_work_done(move || sender.send(()).unwrap_or_default());
        self.wait(done, None, if built_in { self.built_in_timeout } else { self.timeout }).await
    }

    /// Submits the commands that `copy` gives, and returns the first `bytes` that they leave in a mappable buffer.
    pub(super) async fn read_back(
        &self,
        buffer: &wgpu::Buffer,
        bytes: u64,
        copy: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Vec<u8>> {
        let submit = || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            copy(&mut encoder);
            self.queue.submit([encoder.finish()]);
            Mapping::begin(buffer, bytes)
        };
        self.catching_through(submit, async |mapping| self.mapped(mapping, None).await).await
    }

    /// The contents of a mapping, once `submission` is done, or else all submitted work.
    pub(super) async fn mapped(
        &self,
        Mapping { buffer, bytes, done }: Mapping,
        submission: Option<wgpu::SubmissionIndex>,
    ) -> Result<Vec<u8>> {
        // Our own launches may still be waiting before it.
        self.wait(done, submission, self.built_in_timeout)
            .await?
            .map_err(|error| self.health().err().unwrap_or(driver(error)))?;
        let contents = buffer.get_mapped_range(..bytes).map_err(driver)?.to_vec();
        buffer.unmap();
        Ok(contents)
    }

    /// A native driver calls back while it is polled; a browser does so by itself.
    async fn wait<T>(
        &self,
        callback: oneshot::Receiver<T>,
        submission_index: Option<wgpu::SubmissionIndex>,
        timeout: Duration,
    ) -> Result<T> {
        let wait = wgpu::PollType::Wait { submission_index, timeout: Some(timeout) };
        match self.without_panic(|| self.device.poll(wait))? {
            Err(wgpu::PollError::Timeout) => {
                // Closing the device would wait for the work that never ends.
                std::mem::forget(self.clone());
                return Err(Error::Timeout(timeout.as_secs()));
            }
            Err(error) if !cfg!(target_arch = "wasm32") => return Err(driver(error)),
            _ => self.health()?,
        }
        callback.await.map_err(|_| Error::Driver("the device went away during a submission".to_owned()))
    }
}

/// A browser's adapter gives one device in its life, so each opening asks for the adapter again.
#[cfg(target_arch = "wasm32")]
async fn unused_twin(adapter: &wgpu::Adapter) -> Result<wgpu::Adapter> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    // After a crash a browser may fall back to another GPU, whose times must not join this one's.
    let same = |twin: &wgpu::Adapter| twin.get_info() == adapter.get_info() && twin.limits() == adapter.limits();
    let twin = instance.enumerate_adapters(wgpu::Backends::all()).await.into_iter().find(same);
    twin.ok_or_else(|| Error::Driver("the device was lost, and the browser no longer offers its adapter".to_owned()))
}

pub(super) fn buffer(device: &wgpu::Device, label: &str, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation: false })
}

fn lost(why: &str) -> String {
    if why.is_empty() { "the device was lost".to_owned() } else { format!("the device was lost ({why})") }
}

fn driver(error: impl ToString) -> Error {
    Error::Driver(one_line(&error))
}

fn one_line(error: &impl ToString) -> String {
    error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}
