//! The processor as a back end: the `gemm` crate on every core, timed by the wall clock.

mod check;
mod memory;
mod product;

use std::{ops::Range, time::Instant};

use self::memory::Memory;
use super::{Copies, Prepared, foreign_launch};
use crate::{
    DeviceInfo, DeviceKind, Result,
    device::{DeviceTime, Timing},
    shader::{Launch, Task},
    workload::{TensorId, Tensors},
};

const CLOCK_STEP_MS: f64 = 0.001;

pub fn info() -> DeviceInfo {
    let field = |file: &str, key: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        Some(text.lines().find(|line| line.starts_with(key))?.split_once(':')?.1.trim().to_owned())
    };
    let kibibytes =
        field("/proc/meminfo", "MemAvailable").and_then(|text| text.trim_end_matches(" kB").parse::<u64>().ok());
    DeviceInfo {
        name: field("/proc/cpuinfo", "model name").unwrap_or_else(|| "processor".to_owned()),
        kind: DeviceKind::Software,
        api: "CPU".to_owned(),
        driver: Some(format!("{} threads", rayon::current_num_threads())),
        // The other half is for the f32 copies that 16-bit operands and the reference need.
        memory_bytes: kibibytes.map(|size| size * 1024 / 2),
        ..DeviceInfo::default()
    }
}

#[derive(Default)]
pub struct Job {
    memory: Memory,
    tasks: Vec<Task>,
    turn: u64,
}

impl Job {
    pub fn prepare(&mut self, tensors: &Tensors, launches: &[Launch]) -> Result<Prepared> {
        self.memory.allocate(tensors)?;
        let first = self.tasks.len();
        for launch in launches {
            let Launch::Host(task) = launch else { return Err(foreign_launch()) };
            self.tasks.push(task.clone());
        }
        Ok(Prepared { launches: first..self.tasks.len(), compile_ms: 0.0 })
    }

    pub fn run(&mut self, launches: Range<usize>, repeats: u32, copies: Copies) -> Timing {
        let (memory, start) = (&mut self.memory, Instant::now());
        for _ in 0..repeats {
            self.turn += 1;
            memory.turn = if copies == Copies::Rotate { self.turn } else { 0 };
            for task in &self.tasks[launches.clone()] {
                match task {
                    Task::Gemm(step) => product::library(memory, step),
                    Task::Reference(step) => product::reference(memory, step),

                    Task::Fill { tensor, copies, fill, key } => check::fill(memory, *tensor, *copies, *fill, *key),
                    Task::Compare { got, expected, summary } => {
                        check::compare(memory, got, expected.as_ref(), *summary)
                    }
                }
            }
        }
        // This device's own clock is the wall clock.
        let ms = start.elapsed().as_secs_f64() * 1e3;
        Timing { device: DeviceTime::Read { ms, step_ms: CLOCK_STEP_MS }, wall_ms: ms }
    }

    pub fn read(&self, tensor: TensorId, bytes: Range<u64>) -> Vec<u8> {
        bytemuck::cast_slice(&self.memory.buffers[tensor.0])[bytes.start as usize..bytes.end as usize].to_vec()
    }
}
