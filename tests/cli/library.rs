//! The example of using the crate as a library.

use rig::Rig;

#[allow(dead_code, reason = "its `main` would read the test's arguments")]
#[path = "../../examples/library.rs"]
mod example;

#[allow(dead_code, reason = "its `main` would read the test's arguments")]
#[path = "../../examples/table.rs"]
mod table;

#[test]
fn the_example_measures_a_workload_into_a_record_that_reads_back() {
    if !Rig::system().enter() {
        return;
    }
    let record = pollster::block_on(example::measure(&["gemm/f32/m=16".to_owned()])).unwrap();
    assert_eq!(
        (record.results[0].status, record.results[0].id.as_str()),
        (wgbench::Status::Ok, "gemm/f32/m=16,n=16,k=16")
    );
    assert_eq!(wgbench::Record::from_json(&record.to_json()).unwrap().to_json(), record.to_json());
    assert!(matches!(pollster::block_on(example::measure(&["gemm".to_owned()])), Err(wgbench::Error::Input(_))));
}

#[test]
fn the_library_makes_the_readmes_table_and_compares_and_reports_it() {
    if !Rig::system().enter() {
        return;
    }
    let mut options = wgbench::Options::default();
    (options.iters, options.kernels) = (Some(3), Some(wgbench::Kernels::named("tiled")));
    let record = pollster::block_on(table::measure("gemm/f32/m=256,", &options)).unwrap();
    assert!(
        record
            .table()
            .lines()
            .any(|line| line.starts_with("gemm f32 256³") && line.contains("tiled") && line.contains("ok"))
    );
    assert_eq!(record.compare(&record).ratios().collect::<Vec<_>>(), [("gemm/f32/m=256,n=256,k=256", 1.0)]);
    assert!(wgbench::report([("run".to_owned(), record)], wgbench::ReportFormat::Csv).unwrap().contains("tiled"));
}

#[test]
fn a_stop_ends_the_run_and_the_device_runs_again_afterwards() {
    if !Rig::system().enter() {
        return;
    }
    let (workload, mut options) = ("gemm/f32/m=8".parse::<wgbench::Workload>().unwrap(), wgbench::Options::default());
    options.iters = Some(1);
    let (mut device, stop) = (pollster::block_on(wgbench::Device::best()).unwrap(), wgbench::Stop::default());
    let stop_when_measuring = |event: wgbench::Event| {
        if matches!(event, wgbench::Event::Phase(wgbench::Phase::Measuring)) {
            stop.request()
        }
    };
    let (suite, control) =
        (wgbench::Suite::single(workload.clone()), wgbench::Control::new(stop.clone(), &stop_when_measuring));
    assert_eq!(pollster::block_on(device.run_suite(&suite, &options, &control)).err(), Some(wgbench::Error::Stopped));
    assert_eq!(pollster::block_on(device.run(&workload, &options)).unwrap().status, wgbench::Status::Ok);
}
