//! The flags that several commands share.

use std::path::PathBuf;

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{adapter::AdapterArgs, files, own_kernel};
use crate::{Cache, Kernels, Options, Result, Spec};

/// The flags that decide which code runs.
#[derive(Args)]
#[command(next_help_heading = "Types and kernel")]
pub struct KernelFlags {
    /// Input type: f32, f16, bf16 or tf32 [default: f32; a whole model's own, or f16]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<String>,
    /// Accumulator type: f32 or f16 [default: f32]
    #[arg(long, value_name = "TYPE")]
    acc: Option<String>,
    /// Output type [default: the input's]
    #[arg(long, value_name = "TYPE")]
    out_dtype: Option<String>,
    /// A built-in kernel, your own file, or all; repeat it to rank several [default: the fastest that the device supports]
    #[arg(long, value_name = "NAME|FILE.wgsl|FILE.hip|FILE.toml|all")]
    kernel: Vec<String>,
    /// Set parameters of the kernel, or constants of your file, such as tile_m=64,tile_k=8
    #[arg(long, value_name = "KEY=N", value_delimiter = ',', value_parser = parse_param)]
    param: Vec<(String, u32)>,
    /// Take the cost model's tilings: time no others, and ignore what `tune` or earlier runs chose
    #[arg(long)]
    no_tuned: bool,
    /// Leave out the matrix units
    #[arg(long)]
    no_matrix: bool,
    /// Only what a browser allows: standard WGSL, with run-time checks on
    #[arg(long)]
    portable: bool,
}

pub fn parse_param(text: &str) -> Result<(String, u32), &'static str> {
    let parsed =
        text.split_once('=').and_then(|(key, value)| Some((key.trim().to_owned(), value.trim().parse().ok()?)));
    parsed.ok_or("give a name and a whole number, such as tile_m=64")
}

/// Names, each with the values to try.
type Swept = Vec<(String, Vec<u32>)>;

/// Reads `TILE=16,32`, and also several such in a row.
fn parse_sweep(text: &str) -> Result<Swept, &'static str> {
    const FORM: &str = "give a name and whole numbers, such as TILE=16,32,64";
    let mut swept = Swept::new();
    for item in text.split([',', ';', ' ']).filter(|item| !item.is_empty()) {
        let (name, value) = item.split_once('=').map_or((None, item), |(name, value)| (Some(name), value));
        swept.extend(name.map(|name| (name.to_owned(), Vec::new())));
        swept.last_mut().ok_or(FORM)?.1.push(value.trim_end_matches('u').parse().map_err(|_| FORM)?);
    }
    if swept.is_empty() { Err(FORM) } else { Ok(swept) }
}

impl KernelFlags {
    pub fn with_types(&self, spec: Spec) -> Spec {
        spec.with("dtype", self.dtype.clone()).with("acc", self.acc.clone()).with("out_dtype", self.out_dtype.clone())
    }

    /// The user's own file, if `--kernel` names one and nothing else.
    pub fn file(&self) -> Option<&str> {
        self.kernel.first().map(String::as_str).filter(|name| self.kernel.len() == 1 && files::is_path(name))
    }

    pub fn options(&self) -> Result<Options> {
        self.read_options(true)
    }

    /// `may_print` says that stdout is free for a starting TOML file.
    fn read_options(&self, may_print: bool) -> Result<Options> {
        let read = |name: &str, may_print| match files::is_path(name) {
            true => own_kernel::read(name, may_print, &mut Vec::new()),
            false => Ok(Kernels::named(name)),
        };
        let kernels = match &self.kernel[..] {
            [] => None,
            [only] => Some(read(only, may_print)?),
            several => Some(Kernels::ranked(several.iter().map(|name| (name.clone(), read(name, false))))),
        };
        let Self { portable, no_matrix, no_tuned, .. } = *self;
        Ok(Options { portable, no_matrix, no_tuned, kernels, params: self.param.clone(), ..Options::default() })
    }

    pub fn apply_tuning(&self, device: &mut crate::Device) {
        if !self.no_tuned {
            device.use_tuned(super::tuning::Tuning::load(device.info()).winners);
            device.use_choices(&super::choices::Remembered::of(device).load());
        }
    }
}

/// The flags of every command that measures.
#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub kernel: KernelFlags,
    /// Run every combination of these parameters or constants, and rank them; may be repeated
    #[arg(long, value_name = "KEY=N,N…", value_parser = parse_sweep)]
    sweep: Vec<Swept>,
    /// Run your own shader as the built-in ones run: without bounds checks, loop guards or zeroed memory
    #[arg(long, conflicts_with = "portable")]
    no_runtime_checks: bool,
    /// Leave out the vendor's library, and our best kernel beside your own
    #[arg(long)]
    no_baseline: bool,
    /// Check and time your kernel again whenever its file is saved, until Ctrl-C
    #[arg(long, requires = "kernel", conflicts_with = "dump")]
    pub watch: bool,
    #[command(flatten)]
    pub adapter: AdapterArgs,

    /// Launches to add to the timed warm-up
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Measuring")]
    warmup: u64,
    /// Take exactly this many samples [default: until the median is steady]
    #[arg(long, value_name = "N", help_heading = "Measuring")]
    iters: Option<u32>,
    /// How many of a model's tokens may be submitted and not yet read back; llama-bench waits for each, as 1 does
    #[arg(long, value_name = "N", default_value_t = Options::default().in_flight, help_heading = "Measuring")]
    in_flight: u32,
    /// Whether the timed launches read small inputs from memory, or may find them in the cache
    #[arg(long, default_value = "cold", help_heading = "Measuring")]
    #[arg(value_parser = PossibleValuesParser::new(["cold", "hot"]).map(|it| if it == "hot" { Cache::Hot } else { Cache::Cold }))]
    cache: Cache,
    /// Picks the input values
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Measuring")]
    seed: u64,
    /// Inputs are uniform in (-R, R)
    #[arg(long, value_name = "R", default_value_t = 1.0, allow_negative_numbers = true, help_heading = "Measuring")]
    input_range: f32,

    /// Print each sample, the best and mean times, and a model's steps
    #[arg(short, long, help_heading = "Output")]
    pub verbose: bool,
    /// Print the record, and nothing else, on stdout
    #[arg(long, help_heading = "Output")]
    pub json: bool,
    /// Where to save the record; a folder with --adapter all [default: a new file in results/]
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    pub output: Option<PathBuf>,
    /// Name the run in its record, which otherwise names no machine
    #[arg(long, value_name = "TEXT", help_heading = "Output")]
    pub label: Option<String>,
    /// Save the inputs and the device's output of one row, as safetensors
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub dump: Option<PathBuf>,
}

impl RunFlags {
    pub fn options(&self) -> Result<Options> {
        let Self { seed, input_range, cache, warmup, iters, in_flight, no_runtime_checks, no_baseline, .. } = *self;
        let (dump, sweep, rest) = (self.dump.is_some(), self.sweep.concat(), self.kernel.read_options(!self.json)?);
        Ok(Options {
            seed,
            input_range,
            cache,
            warmup,
            iters,
            in_flight,
            dump,
            sweep,
            no_runtime_checks,
            no_baseline,
            ..rest
        })
    }
}
