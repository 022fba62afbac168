//! The command line: a file for each command, and the only code that prints or exits.

mod adapter;
mod args;
mod compare;
mod device;
mod files;
mod progress;
mod records;
mod report;
mod run;
mod shader;
mod shapes;
mod tune;
mod tuning;

use std::{io::Write, process::ExitCode};

use clap::Parser;

use self::args::{Cli, Command};
use crate::{Error, Record, Result, output::terminal::printable};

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

/// Runs the `wgbench` command on this process's arguments.
pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        note(&format!("error: {error}"));
        match error {
            Error::Input(_) | Error::TooLarge(_) | Error::Unsupported(_) => Exit::BadInput,
            Error::NoDevice(_) => Exit::NoDevice,
            Error::Driver(_) | Error::Timeout(_) => Exit::Failed,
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
        Command::Schema => show(&Record::schema()).map(|()| Exit::Fine),
        Command::Tune(args) => tune::main(&args),
        Command::Shader { workload } => shader::main(&workload),
    }
}

/// Writes results to stdout. A reader that has gone, as `head` does, is no error.
fn show(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Input(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line to stderr. If even that fails, there is no one left to tell.
fn note(line: &str) {
    writeln!(std::io::stderr(), "{}", printable(line)).unwrap_or_default();
}
