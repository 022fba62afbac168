//! The example of using the crate as a library.

use crate::rig::Rig;

#[allow(dead_code, reason = "its `main` would read the test's arguments")]
#[path = "../../examples/library.rs"]
mod example;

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
