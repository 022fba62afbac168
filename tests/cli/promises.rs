//! What the first release offered keeps working. `tests/fixtures/released/` was written by that release.

use serde_json::Value;
use wgbench::{
    Accuracy, Cache, Device, DeviceInfo, DeviceKind, Error, Note, Options, Record, Row, Spec, Status, Subgroup, Suite,
    Workload,
};

use crate::sandbox::Sandbox;

/// Each line is a name, a colon, and words.
fn listed(text: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
    text.lines()
        .map(|line| line.split_once(':').unwrap())
        .map(|(name, words)| (name, words.split_whitespace().collect()))
}

#[test]
fn every_released_command_keeps_its_flags() {
    for (command, flags) in listed(include_str!("../fixtures/released/flags.txt")) {
        let help = Sandbox::new().stdout(&format!("{command} --help"));
        let offered: Vec<_> = help.split([' ', ',', '\n']).collect();
        for flag in flags {
            assert!(offered.contains(&flag), "`wgbench {command}` has lost {flag}");
        }
    }
}

#[test]
fn every_released_id_still_names_its_workload() {
    for id in include_str!("../fixtures/released/ids.txt").lines() {
        assert_eq!(id.parse::<Workload>().unwrap().to_string(), id);
    }
}

#[test]
fn every_released_field_is_still_in_the_schema() {
    let schema: Value = serde_json::from_str(&Record::schema()).unwrap();
    for (name, fields) in listed(include_str!("../fixtures/released/fields.txt")) {
        let object = if name == "Record" { &schema } else { &schema["$defs"][name] };
        for field in fields {
            assert!(object["properties"].get(field).is_some(), "{name} has lost `{field}`");
        }
    }
}

#[test]
fn a_released_suite_opens_whole() {
    let text = include_str!("../fixtures/released/suite.toml");
    assert_eq!(
        Suite::parse("suite.toml", text, &Spec::default()).unwrap().workloads().count(),
        text.matches("[[row]]").count()
    );
}

#[test]
fn a_released_record_tells_whose_kernel_each_row_ran() {
    let mut record: Value = serde_json::from_str(include_str!("../fixtures/record-format-1.json")).unwrap();
    let mut origin = |backend: &str, kernel: &str| {
        (record["results"][0]["backend"], record["results"][0]["kernel"]) = (backend.into(), kernel.into());
        format!("{:?}", Record::from_json(&record.to_string()).unwrap().results[0].origin())
    };
    let found =
        [origin("wgpu", "norm+coop"), origin("cuda", "cublas"), origin("torch", "flash"), origin("wgpu", "mine.wgsl")];
    assert_eq!(found, ["BuiltIn", "Vendor", "Vendor", "User"]);
}

/// This fails by not compiling.
#[test]
fn released_types_can_still_cross_threads() {
    fn crosses<T: Send + Sync + std::fmt::Debug>() {}
    crosses::<(Device, DeviceInfo, DeviceKind, Subgroup, Error, Options)>();
    crosses::<(Accuracy, Cache, Note, Record, Row, Status, Workload)>();
}
