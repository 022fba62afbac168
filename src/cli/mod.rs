//! The command line: a file for each command, and the only code that prints or exits.

mod adapter;
mod choices;
mod command;
mod compare;
mod contribute;
mod destination;
mod device;
mod files;
mod fit;
mod flags;
mod interrupt;
mod keeper;
mod model_file;
mod own_kernel;
mod progress;
mod records;
mod report;
mod resume;
mod rocblas;
mod run;
mod shader;
mod shapes;
mod stored;
mod suite_file;
mod tilings;
#[cfg_attr(not(feature = "tokenizer"), path = "tokenizer/absent.rs")]
mod tokenizer;
mod tune;
mod tuning;
mod watch;

use std::{io::Write, process::ExitCode, thread};

use clap::{CommandFactory, Parser};

use self::command::{Cli, Command};
use crate::{Error, Record, Result, backend::process, output::terminal::printable};

/// Room for the deepest shader that `own_kernel::depth` lets through.
const STACK_BYTES: usize = 64 << 20;

/// A message may quote the input, which may be anything.
const MAX_LINE_CHARACTERS: usize = 800;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    /// Skipped rows included.
    Fine = 0,
    /// A wrong or failed row, or a regression.
    Failed = 1,
    BadInput = 2,
    NoDevice = 3,
    /// As a shell reports Ctrl-C.
    Interrupted = 130,
}

/// Runs the `wgbench` command on this process's arguments. It sets environment variables and may end
/// the process, so call it only as the whole of a program's `main`.
pub fn main() -> ExitCode {
    process::skip_device_selection();
    // A thread of its own, since the size of the first one's stack is the system's choice.
    match thread::Builder::new().name("wgbench".to_owned()).stack_size(STACK_BYTES).spawn(run) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => run(),
    }
}

fn run() -> ExitCode {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !process::is_catching_panics() {
            usual(panic)
        }
    }));
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        format!("error: {error}").lines().for_each(|line| note(&shortened(line)));
        match error {
            Error::Input(_) | Error::TooLarge(_) | Error::Unsupported(_) => Exit::BadInput,
            Error::NoDevice(_) => Exit::NoDevice,
            Error::Driver(_) => Exit::Failed,
            Error::Timeout(_) => {
                note("That work still occupies the device, so the run ends here.");
                interrupt::leave_now(Exit::Failed)
            }
            Error::Stopped => Exit::Interrupted,
        }
    });
    ExitCode::from(exit as u8)
}

fn dispatch(cli: Cli) -> Result<Exit> {
    match cli.command.unwrap_or(Command::Run(cli.quick.into())) {
        Command::Run(args) => run::suite(&args),
        Command::Workload(command) => run::workload(&command),
        Command::Device(command) => device::main(&command),
        Command::Compare(args) => compare::main(&args),
        Command::Report(args) => report::main(&args),
        Command::Contribute(args) => contribute::main(&args),
        Command::Schema => show(&Record::schema()).map(|()| Exit::Fine),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "wgbench", &mut script);
            show(&script).map(|()| Exit::Fine)
        }
        Command::Tilings(args) => tilings::main(&args),
        Command::Tune(args) => tune::main(&args),
        Command::Shader { workload } => shader::main(&workload),
    }
}

/// Without its middle, if it is long: the cause comes first, and the remedy last.
fn shortened(line: &str) -> String {
    let (all, half) = (line.chars().collect::<Vec<_>>(), MAX_LINE_CHARACTERS / 2);
    match all.len() {
        ..=MAX_LINE_CHARACTERS => line.to_owned(),
        length => all[..half].iter().chain(&['…']).chain(&all[length - half..]).collect(),
    }
}

/// Writes results to stdout. A reader that has gone, as `head` does, is no error.
fn show(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// The columns that a table may take: `COLUMNS`, or the terminal's own. Files and pipes get a fixed width.
fn width() -> usize {
    let terminal = || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
    std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok())
        .or_else(terminal)
        .unwrap_or(crate::output::WIDTH)
}

/// Writes a line to stderr. If even that fails, there is no one left to tell.
fn note(line: &str) {
    writeln!(std::io::stderr(), "{}", printable(line)).unwrap_or_default();
}

#[cfg(test)]
mod damage_tests;
