//! An open HIP or CUDA device: its stream, its stopwatch, and the code compiled for it.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    Adapter,
    adapter::{Stack, Vendor},
    api::{self, Handle},
    compiler::{Compiler, c_string},
    vendor::Libraries,
};
use crate::{Error, Result, shader::Program};

/// Waits up to this long spin, since a sleep would leave the device idle between samples.
const SPIN: Duration = Duration::from_millis(50);

/// A loaded program. A job holds on to those that it uses.
pub(super) struct Module {
    handle: Handle,
    /// HIP may read the image again when it first launches a kernel.
    _image: Vec<u8>,
}

pub struct Gpu {
    pub(super) adapter: Adapter,
    /// CUDA's primary context, which cuBLAS shares. HIP has none.
    context: Handle,
    pub(super) stream: Handle,
    /// Before and after the timed work.
    events: [Handle; 2],
    compiler: Arc<Compiler>,
    modules: Mutex<HashMap<Arc<Program>, Arc<Module>>>,
    pub(super) libraries: Libraries,
    timeout: Duration,
    /// Work is stuck on the device, so freeing anything would wait for ever.
    stuck: AtomicBool,
    /// Some launches could not be captured in a graph, and were queued one by one.
    pub(super) lacked_graph: AtomicBool,
}

impl Gpu {
    pub fn open(adapter: &Adapter, timeout: Duration) -> Result<Arc<Self>> {
        Self::try_open(adapter, timeout).map_err(|error| match error {
            // After an illegal address CUDA refuses every call, even once its context has been reset.
            Error::Driver(why) if adapter.faulted.load(Ordering::Relaxed) => Error::Unsupported(format!(
                "an earlier kernel faulted, and only a new process can use this back end again ({why}); leave that \
                 kernel out, or finish a suite with --resume"
            )),
            other => other,
        })
    }

    fn try_open(adapter: &Adapter, timeout: Duration) -> Result<Arc<Self>> {
        let stack = &adapter.stack;
        let compiler = |found: &_| Compiler::new(found, stack.runtime, &adapter.native.architecture);
        let compiler = match adapter.library(api::Library::Compiler) {
            Ok(found) => compiler(&found)?,
            // Early releases of ROCm 5 have hiprtc inside the runtime.
            Err(error) => compiler(&stack.found).map_err(|_| error)?,
        };
        let mut gpu = Self {
            adapter: adapter.clone(),
            context: Handle::default(),
            stream: Handle::default(),
            events: Default::default(),
            compiler: compiler.with_wave_size(adapter.wave_size).into(),
            modules: Mutex::default(),
            libraries: Libraries::default(),
            timeout,
            stuck: AtomicBool::new(false),
            lacked_graph: AtomicBool::new(false),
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

    /// Whether some launches have had to run without a graph since this was last asked.
    pub fn take_lacked_graph(&self) -> bool {
        self.lacked_graph.swap(false, Ordering::Relaxed)
    }

    pub(super) fn stack(&self) -> &Stack {
        &self.adapter.stack
    }

    /// Makes this the thread's current device, which every other call assumes.
    pub(super) fn enter(&self) -> Result<()> {
        if self.stuck.load(Ordering::Relaxed) {
            return Err(Error::Timeout(self.timeout.as_secs()));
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

    /// The kernel `entry` of `program`, compiled if it is not loaded. It lasts as long as its module is held.
    pub(super) fn function(&self, program: &Arc<Program>, entry: &str) -> Result<(Handle, Arc<Module>)> {
        let (mut modules, stack) = (self.modules.lock().unwrap_or_else(PoisonError::into_inner), self.stack());
        if !modules.contains_key(program) {
            let (compiler, source, mut handle) = (self.compiler.clone(), program.clone(), Handle::default());
            let compile = move || compiler.compile(&source);
            let image =
                if program.built_in { compile() } else { crate::backend::deadline::within(self.timeout, compile) }?;
            // SAFETY: the image is a whole code object from this runtime's compiler; it writes one handle.
            let status = unsafe { (stack.driver.load_module)(&mut handle, image.as_ptr().cast()) };
            stack.check("loading a kernel", status)?;
            modules.insert(program.clone(), Arc::new(Module { handle, _image: image }));
        }
        let (module, mut function) = (modules[program].clone(), Handle::default());
        // SAFETY: the module is loaded, and the name ends in NUL; it writes one handle.
        let status = unsafe { (stack.driver.function)(&mut function, module.handle, c_string(entry).as_ptr()) };
        if status == api::NOT_FOUND.of(stack.runtime) && !program.built_in {
            let label = &program.label;
            return Err(Error::Input(format!("{label}: `{entry}` must be declared extern \"C\" __global__ void")));
        }
        stack.check("loading a kernel", status).map(|()| (function, module))
    }

    /// Unloads what no job holds. A job calls it before it lets go, so the next finds the harness's own kernels.
    pub(super) fn unload_idle(&self) {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        for (_, module) in modules.extract_if(|_, module| Arc::strong_count(module) == 1) {
            // SAFETY: it is loaded, and no launch can refer to it.
            unsafe { (self.stack().driver.unload_module)(module.handle) };
        }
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
                _ if status != api::NOT_READY.of(stack.runtime) => {
                    self.adapter.faulted.fetch_or(status != 0, Ordering::Relaxed);
                    break stack.check("running a kernel", status)?;
                }
                waited if waited < SPIN => thread::yield_now(),
                waited if waited < self.timeout => thread::sleep(Duration::from_micros(50)),
                _ => {
                    self.stuck.store(true, Ordering::Relaxed);
                    return Err(Error::Timeout(self.timeout.as_secs()));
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
        let libraries = std::mem::take(&mut self.libraries);
        if self.enter().is_err() {
            return std::mem::forget(libraries);
        }
        drop(libraries);
        let driver = self.stack().driver;
        let modules = self.modules.get_mut().unwrap_or_else(PoisonError::into_inner);
        let owned = modules.values().map(|module| (driver.unload_module, module.handle));
        let owned = owned.chain(self.events.map(|event| (driver.destroy_event, event)));
        for (destroy, handle) in owned.chain([(driver.destroy_stream, self.stream)]).filter(|(_, handle)| handle.0 != 0)
        {
            // SAFETY: each handle is live, is of the kind that its function takes, and is not used again.
            unsafe { destroy(handle) };
        }
    }
}
