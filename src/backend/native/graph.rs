//! Launches that are captured once and then replayed, as PyTorch and inference engines run theirs.
//!
//! Kernels that are queued one by one start a microsecond or two apart, however far ahead the host is. Those of a graph
//! do not, and for a small product that gap is a third of the time.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::{
    Gpu,
    adapter::Vendor,
    api::{self, GraphCalls, Handle},
};
use crate::Result;

/// It holds the addresses that its launches were given, so it must go before their memory does.
pub struct Graph {
    gpu: Arc<Gpu>,
    calls: GraphCalls,
    handle: Handle,
}

impl Graph {
    /// Captures what `work` queues on the stream, and runs none of it. The device must be current.
    pub fn capture(gpu: &Arc<Gpu>, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (stack, mut captured, mut handle) = (gpu.stack(), Handle::default(), Handle::default());
        let (calls, check) =
            (GraphCalls::bind(&stack.found, stack.runtime)?, |status| stack.check("capturing a graph", status));
        // The relaxed mode lets a library allocate what it needs on the way.
        // SAFETY: the stream is live, and is not being captured.
        check(unsafe { (calls.begin_capture)(gpu.stream, api::CAPTURE_RELAXED.of(stack.runtime)) })?;
        let queued = work();
        // SAFETY: the capture began above, and must end even if the work failed. It writes one handle.
        let ended = check(unsafe { (calls.end_capture)(gpu.stream, &mut captured) });
        // SAFETY: a capture that ended well gave a graph. It writes one handle.
        let made = queued.and(ended).and_then(|()| check(unsafe { (calls.instantiate)(&mut handle, captured, 0) }));
        if captured != Handle::default() {
            // SAFETY: it is live, and what was made from it does not refer to it.
            unsafe { (calls.destroy_captured)(captured) };
        }
        let graph = made.map(|()| Self { gpu: gpu.clone(), calls, handle })?;
        if let Vendor::Cuda(cuda) = &stack.vendor {
            // Otherwise the first replay would be timed with the upload.
            // SAFETY: the graph and the stream are live.
            check(unsafe { (cuda.upload_graph)(handle, gpu.stream) })?;
        }
        Ok(graph)
    }

    /// # Safety
    /// The memory and the code that the captured launches use must still be live.
    pub unsafe fn queue(&self) -> Result<()> {
        // SAFETY: the graph and the stream are live, and the caller vouches for the rest.
        self.gpu.stack().check("launching a graph", unsafe { (self.calls.launch)(self.handle, self.gpu.stream) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: it is live, and is not used again.
        unsafe { (self.calls.destroy)(self.handle) };
    }
}
