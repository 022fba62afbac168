//! wgbench as a library: prints the README's table, with the vendor's library beside each row.
//!
//!     cargo run --release --example table [FILTER]

use wgbench::{Control, Device, Event, Options, Record, Result, Spec, Stop, Suite};

/// Runs the rows of the `quick` suite whose id or label holds `filter`, on the best device.
pub async fn measure(filter: &str, options: &Options) -> Result<Record> {
    let mut suite = Suite::built_in("quick", &Spec::default())?;
    suite.filter(filter)?;
    let show_progress = |event: Event| {
        if let Event::Started { index, total, workload, .. } = event {
            eprintln!("[{}/{total}] {}", index + 1, workload.label());
        }
    };
    Device::best().await?.run_suite(&suite, options, &Control::new(Stop::default(), &show_progress)).await
}

fn main() -> Result<()> {
    let filter = std::env::args().nth(1).unwrap_or_default();
    print!("{}", pollster::block_on(measure(&filter, &Options::default()))?.table());
    Ok(())
}
