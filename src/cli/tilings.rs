//! `wgbench tilings`, which is hidden: it serves the scripts that fit the cost model.

use clap::Args;

use super::{Exit, adapter::AdapterArgs, note, show};
use crate::{Control, Error, Kernels, Options, Result, Schedule, Suite};

#[derive(Args)]
pub struct TilingsArgs {
    /// The most tilings of one step
    #[arg(long, value_name = "N", default_value_t = 32)]
    most: usize,
    /// How long the device runs before the first step is timed
    #[arg(long, value_name = "MS", default_value_t = 1500)]
    warm_up: u32,
    #[command(flatten)]
    adapter: AdapterArgs,
}

/// A line holds an id and a kernel's name, and may end with `portable`.
fn schedule(line: &str) -> Result<Schedule> {
    let (id, kernel, portable) = match line.split_whitespace().collect::<Vec<_>>()[..] {
        [id, kernel] => (id, kernel, false),
        [id, kernel, "portable"] => (id, kernel, true),
        _ => return Err(Error::Input(format!("`{line}` is not an id and a kernel, such as gemm/f16/m=512 coop"))),
    };
    let options = Options { portable, kernels: Some(Kernels::named(kernel)), ..Options::default() };
    Schedule::new(&Suite::single(id.parse()?), &options)
}

/// Compiles the step on each line of stdin, and answers with an empty line. All are timed when stdin ends, so that
/// several processes can compile at once, and then have the device in turn.
pub fn main(args: &TilingsArgs) -> Result<Exit> {
    let (_, device) = args.adapter.select()?.swap_remove(0);
    let mut survey = pollster::block_on(device.survey(&Control::default()))?;
    for line in std::io::stdin().lines().map_while(std::io::Result::ok) {
        if let Err(error) = schedule(&line).and_then(|it| pollster::block_on(survey.add(&it, args.most))) {
            note(&format!("warning: {line}: {error}"));
        }
        show("\n")?;
    }
    pollster::block_on(survey.time(args.warm_up.into(), |line| show(&(line + "\n")))).map(|()| Exit::Fine)
}
