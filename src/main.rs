//! The `wgbench` command.

fn main() -> std::process::ExitCode {
    wgbench::main()
}
