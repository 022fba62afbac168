//! A probe's shader on the device, with the exact answer that it must give.

use std::{ops::Range, sync::Arc};

use serde_json::Value;

use crate::{
    Result,
    backend::{Checks, Connection, Copies, Job},
    device::{DeviceTime, Target, Timing},
    kernel::{self, Args, Binding, Dispatch, Launch, Program, check, shader},
    measure::Load,
    run::Control,
    workload::{Dtype, Fill, Role, Tensor, TensorId, Tensors},
};

/// The slots of the shaders in `shaders/probe/`.
pub const OUTPUT: u32 = 0;
const ARGS: u32 = 1;
pub const SOURCE: u32 = 2;
pub const RESULTS: u32 = 3;

/// What one run does.
pub enum Work {
    Launches(Range<usize>),
    /// One launch that adds 1 to its result.
    Tick(Range<usize>),
    Upload(TensorId, Vec<u8>),
    /// With what the last run fetched.
    Download(TensorId, Vec<u8>),
}

pub struct Bed<'a> {
    pub job: Job,
    pub control: &'a Control<'a>,
    pub work: Work,
    /// Launches that poison whatever the work and the check write.
    pub poison: Range<usize>,
    /// Launches that turn what the work wrote into results.
    pub check: Range<usize>,
    /// Word i of each of these must be `expected(i)`.
    pub results: Vec<TensorId>,
    pub expected: Box<dyn Fn(u32) -> u32>,
    /// Of one run.
    pub flops: f64,
    pub bytes: f64,
    pub compile_ms: f64,
    pub shader_hash: Option<String>,
    /// What the device does with subnormal numbers, if the work has any.
    pub subnormals: Option<&'static str>,
    /// Since the last poisoning.
    runs: u32,
}

/// The shader `name` of `shaders/probe/`, whose template sees the fields of `context`.
pub fn program(name: &str, context: &Value) -> Result<Arc<Program>> {
    shader::standalone(&format!("probe/{name}.wgsl"), context)
}

impl<'a> Bed<'a> {
    pub fn new(connection: &Connection, target: &Target, control: &'a Control<'a>) -> Self {
        Self {
            job: connection.job(Tensors::default(), if target.portable { Checks::All } else { Checks::None }),
            control,
            work: Work::Launches(0..0),
            poison: 0..0,
            check: 0..0,
            results: Vec::new(),
            expected: Box::new(|_| 0),
            flops: 0.0,
            bytes: 0.0,
            compile_ms: 0.0,
            shader_hash: None,
            subnormals: None,
            runs: 0,
        }
    }

    pub fn words(&mut self, name: &str, count: u64) -> TensorId {
        self.job.tensors.add(Tensor::new(name, Dtype::F32, &[count], Role::Scratch)).tensor
    }

    /// A launch that binds each tensor whole, at its slot.
    pub fn launch(
        &self,
        (program, entry): (&Arc<Program>, &str),
        tensors: &[(u32, TensorId)],
        args: &[u32],
        grid: [u32; 3],
    ) -> Launch {
        let bind = |&(slot, tensor): &(u32, TensorId)| Binding {
            slot,
            tensor,
            bytes: 0..self.job.tensors[tensor].pitch(),
            written: slot != SOURCE,
        };
        Launch::Dispatch(Dispatch {
            program: program.clone(),
            entry: entry.to_owned(),
            bindings: tensors.iter().map(bind).collect(),
            args: (!args.is_empty()).then(|| Args { slot: ARGS, words: args.to_vec() }),
            grid,
        })
    }

    /// Prepares the launches that will be timed.
    pub async fn timed(&mut self, launches: &[Launch]) -> Result<Range<usize>> {
        let prepared = self.job.prepare(launches).await?;
        (self.compile_ms, self.shader_hash) = (prepared.compile_ms, kernel::source_hash(launches));
        Ok(prepared.launches)
    }

    /// Names the tensors that [`Self::reset`] poisons, beside the results.
    pub async fn will_poison(&mut self, tensors: &[TensorId], target: &Target) -> Result<()> {
        let mut launches = Vec::new();
        for &tensor in tensors.iter().chain(&self.results) {
            launches.extend(check::fill(&self.job.tensors, tensor, 1, Fill::Poison, 0, target)?);
        }
        self.poison = self.job.prepare(&launches).await?.launches;
        Ok(())
    }

    pub async fn reset(&mut self) -> Result<()> {
        self.runs = 0;
        self.job.run(self.poison.clone(), 1, Copies::First).await.map(drop)
    }

    /// What is wrong with the results of the last run, if anything.
    pub async fn fault(&mut self) -> Result<Option<String>> {
        self.job.run(self.check.clone(), 1, Copies::First).await?;
        if let Work::Download(_, fetched) = &self.work {
            return Ok(mismatch(fetched, &self.expected));
        }
        // The count starts from poison, which is −1.
        let ticks = self.runs.wrapping_sub(1);
        let counted = move |_| ticks;
        let expected: &dyn Fn(u32) -> u32 = if matches!(self.work, Work::Tick(_)) { &counted } else { &self.expected };
        for &tensor in &self.results {
            let bytes = self.job.tensors[tensor].bytes();
            if let Some(fault) = mismatch(&self.job.read(tensor, 0..bytes).await?, expected) {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
}

fn mismatch(bytes: &[u8], expected: &dyn Fn(u32) -> u32) -> Option<String> {
    let mut wrong = words(bytes).zip(0..).filter(|&(got, index)| got != expected(index));
    let (got, index) = wrong.next()?;
    Some(format!(
        "{} of {} results are wrong (result {index}: expected {:#x}, got {got:#x}); the driver is not running shaders \
         correctly",
        1 + wrong.count(),
        bytes.len() / 4,
        expected(index)
    ))
}

impl Load for Bed<'_> {
    async fn run(&mut self, repeats: u32) -> Result<Timing> {
        self.control.check_stop()?;
        self.runs = self.runs.wrapping_add(repeats);
        let start_ms = self.now_ms();
        match &mut self.work {
            Work::Launches(launches) | Work::Tick(launches) => {
                return self.job.run(launches.clone(), repeats, Copies::First).await;
            }
            Work::Upload(tensor, data) => {
                for _ in 0..repeats {
                    self.job.write(*tensor, data).await?;
                }
            }
            Work::Download(tensor, fetched) => {
                for _ in 0..repeats {
                    *fetched = self.job.read(*tensor, 0..self.bytes as u64).await?;
                }
            }
        }
        Ok(Timing { device: DeviceTime::Missing, wall_ms: self.now_ms() - start_ms })
    }

    fn now_ms(&self) -> f64 {
        self.control.now_ms()
    }
}

#[cfg(test)]
mod tests {
    use super::mismatch;

    #[test]
    fn one_wrong_word_is_found() {
        let mut words: Vec<u32> = (0..1000).collect();
        assert_eq!(mismatch(bytemuck::cast_slice(&words), &|index| index), None);
        words[777] += 1;
        let fault = mismatch(bytemuck::cast_slice(&words), &|index| index).unwrap();
        assert!(fault.starts_with("1 of 1000") && fault.contains("result 777"), "{fault}");
    }
}
