//! `wgbench tilings`, which is hidden: it serves the scripts that fit the cost model.

use std::path::PathBuf;

use clap::Args;

use super::{Exit, adapter::AdapterArgs, files, flags::parse_param, note, show};
use crate::{Cache, Control, Device, Kernels, Options, Result, Schedule, Suite};

#[derive(Args)]
pub struct TilingsArgs {
    /// The most tilings of one step
    #[arg(long, value_name = "N", default_value_t = 32)]
    most: usize,
    /// How long the device runs before the first step is timed
    #[arg(long, value_name = "MS", default_value_t = 1500)]
    warm_up: u32,
    /// Time nothing, but print what the compiler made of each step at once
    #[arg(long)]
    untimed: bool,
    /// Time nothing, but print the steps of this survey with today's footprints and prices
    #[arg(long, value_name = "FILE")]
    price: Option<PathBuf>,
    #[command(flatten)]
    adapter: AdapterArgs,
}

/// A line holds an id, and then any of a kernel's name, `portable`, and parameters such as `tile_k=8`.
fn schedule(line: &str, cache: Cache) -> Result<Schedule> {
    let (id, rest) = line.split_once(' ').unwrap_or((line, ""));
    let mut options = Options { cache, ..Options::default() };
    for word in rest.split_whitespace() {
        match parse_param(word) {
            Ok(param) => options.params.push(param),
            Err(_) if word == "portable" => options.portable = true,
            Err(_) => options.kernels = Some(Kernels::named(word)),
        }
    }
    Schedule::new(&Suite::single(id.parse()?), &options)
}

/// Compiles the step on each line of stdin, and answers with an empty line. All are timed when stdin ends, so that
/// several processes can compile at once, and then have the device in turn.
pub fn main(args: &TilingsArgs) -> Result<Exit> {
    if let Some(path) = &args.price {
        let steps = Device::priced_survey(&files::read_text(path)?)?;
        return steps.iter().try_for_each(|step| show(&format!("{step}\n"))).map(|()| Exit::Fine);
    }
    let (_, mut device) = args.adapter.select()?.swap_remove(0);
    let mut survey = pollster::block_on(device.survey(&Control::default()))?;
    // Copies of the inputs only serve the timing.
    let cache = if args.untimed { Cache::Hot } else { Cache::Cold };
    for line in std::io::stdin().lines().map_while(std::io::Result::ok) {
        if let Err(error) = schedule(&line, cache).and_then(|it| pollster::block_on(survey.add(&it, args.most))) {
            note(&format!("warning: {line}: {error}"));
        }
        show(&(if args.untimed { survey.take_untimed() } else { String::new() } + "\n"))?;
    }
    pollster::block_on(survey.time(args.warm_up.into(), |line| show(&(line + "\n")))).map(|()| Exit::Fine)
}
