//! An open wgpu device: waiting on it with a deadline, and catching its errors.
#![allow(unsafe_code)]

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures_channel::oneshot;
use wgpu::{ErrorFilter, Features};

use crate::{Error, Result};

/// Submissions are sized to half a second. One that takes this long will never end.
const DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    /// The first error that no scope caught, or the reason for which the device was lost.
    broken: Arc<OnceLock<String>>,
}

impl Gpu {
    pub(super) async fn open(adapter: &wgpu::Adapter, matrices: bool) -> Result<Self> {
        #[cfg(target_arch = "wasm32")]
        let adapter = &unused_twin(adapter).await?;
        let mut wanted =
            Features::SHADER_F16 | Features::TIMESTAMP_QUERY | Features::SUBGROUP | Features::SUBGROUP_BARRIER;
        wanted.set(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, matrices);
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wanted,
            required_limits: adapter.limits(),
            // SAFETY: this accepts that wgpu's cooperative matrices may have bugs. It is the only
            // experimental feature asked for, and every result computed with it is checked.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            ..Default::default()
        };
        let (device, queue) = adapter.request_device(&descriptor).await.map_err(driver)?;
        let broken = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (broken.clone(), broken.clone());
        device.on_uncaptured_error(Arc::new(move |error| drop(on_error.set(one_line(&error)))));
        device.set_device_lost_callback(move |_, why| drop(on_loss.set(format!("the device was lost ({why})"))));
        Ok(Self { device, queue, broken })
    }

    /// Runs `calls`, and returns the first error that they caused, in place of wgpu's panic.
    pub(super) async fn catching<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let value = calls();
        let popped: Vec<_> = scopes.into_iter().rev().map(wgpu::ErrorScopeGuard::pop).collect();
        for scope in popped {
            match scope.await {
                Some(wgpu::Error::OutOfMemory { .. }) => {
                    return Err(Error::TooLarge(
                        "the device ran out of memory; free some, or choose a smaller size".to_owned(),
                    ));
                }
                Some(error) => return Err(self.health().err().unwrap_or(driver(error))),
                None => {}
            }
        }
        self.health().map(|()| value)
    }

    fn health(&self) -> Result<()> {
        self.broken.get().map_or(Ok(()), |why| Err(Error::Driver(why.clone())))
    }

    /// Waits until all submitted work is done.
    pub(super) async fn finish(&self) -> Result<()> {
        let (sender, done) = oneshot::channel();
        self.queue.on_submitted_work_done(move || sender.send(()).unwrap_or_default());
        self.wait(done).await
    }

    /// The contents of a mappable buffer, once the work that writes it is done.
    pub(super) async fn contents(&self, buffer: &wgpu::Buffer, bytes: u64) -> Result<Vec<u8>> {
        let (sender, mapped) = oneshot::channel();
        buffer.map_async(wgpu::MapMode::Read, ..bytes, move |result| sender.send(result).unwrap_or_default());
        self.wait(mapped).await?.map_err(|error| self.health().err().unwrap_or(driver(error)))?;
        let contents = buffer.get_mapped_range(..bytes).map_err(driver)?.to_vec();
        buffer.unmap();
        Ok(contents)
    }

    /// A native driver calls back while it is polled; a browser does so by itself.
    async fn wait<T>(&self, callback: oneshot::Receiver<T>) -> Result<T> {
        match self.device.poll(wgpu::PollType::Wait { submission_index: None, timeout: Some(DEADLINE) }) {
            Err(wgpu::PollError::Timeout) => {
                // Closing the device would wait for the work that never ends.
                std::mem::forget(self.clone());
                return Err(Error::Timeout(DEADLINE.as_secs()));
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

fn driver(error: impl ToString) -> Error {
    Error::Driver(one_line(&error))
}

fn one_line(error: &impl ToString) -> String {
    error.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}
