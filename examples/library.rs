//! wgbench as a library: times the workloads whose ids are given, and prints a record of them.
//!
//!     cargo run --release --example library gemm/f16/m=1024

use wgbench::{Device, Options, Record, Result, Status, Workload};

/// Checks and times each workload on the best device.
pub async fn measure(ids: &[String]) -> Result<Record> {
    let workloads = ids.iter().map(|id| id.parse()).collect::<Result<Vec<Workload>>>()?;
    let mut device = Device::best().await?;
    let mut record = Record::new(device.info().clone());
    let mut options = Options::default();
    options.seed = 7;
    for workload in &workloads {
        let row = device.run(workload, &options).await?;
        match (row.status, row.tflops) {
            (Status::Ok, Some(tflops)) => eprintln!("{workload} on {}: {tflops:.3e} TFLOPS", record.device.name),
            (status, _) => eprintln!("{workload}: {status}: {}", row.reason.as_deref().unwrap_or_default()),
        }
        record.results.push(row);
    }
    Ok(record)
}

fn main() -> Result<()> {
    let mut ids: Vec<String> = std::env::args().skip(1).collect();
    if ids.is_empty() {
        ids.push("gemm/f32/m=256".to_owned());
    }
    println!("{}", pollster::block_on(measure(&ids))?.to_json());
    Ok(())
}
