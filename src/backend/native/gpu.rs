//! An open HIP or CUDA device: its stream, its stopwatch, and the code compiled for it.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    Adapter,
    adapter::{Stack, Vendor},
    api::{self, Handle},
    blas::Blas,
    compiler::Compiler,
};
use crate::{Error, Result, device::Runtime, kernel::Program};

/// Submissions are sized to half a second. One that takes this long will never end.
const DEADLINE: Duration = Duration::from_secs(60);

/// Waits up to this long spin, since a sleep would leave the device idle between samples.
const SPIN: Duration = Duration::from_millis(50);

pub struct Gpu {
    pub(super) adapter: Adapter,
    /// CUDA's primary context, which cuBLAS shares. HIP has none.
    context: Handle,
    pub(super) stream: Handle,
    /// Before and after the timed work.
    events: [Handle; 2],
    compiler: Compiler,
    /// Each program's module and function.
    modules: Mutex<HashMap<Arc<Program>, [Handle; 2]>>,
    blas: OnceLock<Result<Blas>>,
    /// Work is stuck on the device, so freeing anything would wait for ever.
    stuck: AtomicBool,
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<Arc<Self>> {
        let stack = &adapter.stack;
        let compiler = |found: &_| Compiler::new(found, stack.runtime, &adapter.native.architecture);
        let compiler = match stack.library(if stack.runtime == Runtime::Hip { "hiprtc" } else { "nvrtc" }) {
            Ok(found) => compiler(&found)?,
            // Early releases of ROCm 5 have hiprtc inside the runtime.
            Err(error) => compiler(&stack.found).map_err(|_| error)?,
        };
        let mut gpu = Self {
            adapter: adapter.clone(),
            context: Handle::default(),
            stream: Handle::default(),
            events: Default::default(),
            compiler: compiler.with_wave_size(adapter.wave_size),
            modules: Mutex::default(),
            blas: OnceLock::new(),
            stuck: AtomicBool::new(false),
        };
        let check = |status| stack.check("opening the device", status);
        if let Vendor::Cuda(cuda) = &stack.vendor {
            // SAFETY: it writes one handle. The context is kept until the process ends.
            check(unsafe { (cuda.retain_context)(&mut gpu.context, adapter.device) })?;
        }
        gpu.enter()?;
        // SAFETY: each writes one handle, for the device that is now current.
        unsafe {
            check((stack.driver.create_stream)(&mut gpu.stream, 0))?;
            gpu.events.iter_mut().try_for_each(|event| check((stack.driver.create_event)(event, 0)))?;
        }
        Ok(Arc::new(gpu))
    }

    pub(super) fn stack(&self) -> &Stack {
        &self.adapter.stack
    }

    /// Makes this the thread's current device, which every other call assumes.
    pub(super) fn enter(&self) -> Result<()> {
        if self.stuck.load(Ordering::Relaxed) {
            return Err(Error::Timeout(DEADLINE.as_secs()));
        }
        // SAFETY: the device and the context came from this runtime.
        let status = unsafe {
            match &self.stack().vendor {
                Vendor::Hip(hip) => (hip.set_device)(self.adapter.device),
                Vendor::Cuda(cuda) => (cuda.set_context)(self.context),
            }
        };
        self.stack().check("choosing the device", status)
    }

    /// The kernel of `program`, compiled when it is first asked for.
    pub(super) fn function(&self, program: &Arc<Program>) -> Result<Handle> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&[_, function]) = modules.get(program) {
            return Ok(function);
        }
        // HIP may read the image again when it first launches the kernel, so the image is never freed.
        let (code, stack) = (self.compiler.compile(program)?.leak(), self.stack());
        let [mut module, mut function] = [Handle::default(); 2];
        // SAFETY: `code` is a whole code object from this runtime's compiler; each call writes one handle.
        unsafe {
            stack.check("loading a kernel", (stack.driver.load_module)(&mut module, code.as_ptr().cast()))?;
            stack.check("loading a kernel", (stack.driver.function)(&mut function, module, c"run".as_ptr()))?;
        }
        modules.insert(program.clone(), [module, function]);
        Ok(function)
    }

    pub(super) fn blas(&self) -> Result<&Blas> {
        self.blas.get_or_init(|| Blas::new(self.stack(), self.stream)).as_ref().map_err(Error::clone)
    }

    /// Queues `work` between two events and waits for it. Returns the milliseconds that the host took
    /// to queue it, and those that the device took to run it.
    pub(super) fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<[f64; 2]> {
        let (stack, [before, after], start) = (self.stack(), self.events, Instant::now());
        // SAFETY: the events and the stream live as long as `self`.
        let record = |event| stack.check("timing", unsafe { (stack.driver.record)(event, self.stream) });
        record(before).and_then(|()| work()).and_then(|()| record(after))?;
        let host_ms = start.elapsed().as_secs_f64() * 1e3;
        loop {
            // SAFETY: as above.
            let status = unsafe { (stack.driver.query)(after) };
            match start.elapsed() {
                _ if status != api::NOT_READY.of(stack.runtime) => break stack.check("running a kernel", status)?,
                waited if waited < SPIN => thread::yield_now(),
                waited if waited < DEADLINE => thread::sleep(Duration::from_micros(50)),
                _ => {
                    self.stuck.store(true, Ordering::Relaxed);
                    return Err(Error::Timeout(DEADLINE.as_secs()));
                }
            }
        }
        let mut device_ms = 0.0;
        // SAFETY: as above; it writes one float.
        stack.check("timing", unsafe { (stack.driver.elapsed)(&mut device_ms, before, after) })?;
        Ok([host_ms, device_ms.into()])
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        let blas = self.blas.take();
        if self.enter().is_err() {
            return std::mem::forget(blas);
        }
        drop(blas);
        let driver = self.stack().driver;
        let modules = self.modules.get_mut().unwrap_or_else(PoisonError::into_inner);
        let owned = modules.values().map(|&[module, _]| (driver.unload_module, module));
        let owned = owned.chain(self.events.map(|event| (driver.destroy_event, event)));
        for (destroy, handle) in owned.chain([(driver.destroy_stream, self.stream)]).filter(|(_, handle)| handle.0 != 0)
        {
            // SAFETY: each handle is live, is of the kind that its function takes, and is not used again.
            unsafe { destroy(handle) };
        }
    }
}
