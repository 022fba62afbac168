//! Every reader, on seeded damage to a good input. It may take or refuse what it gets, but not panic,
//! and tests are built with overflow checks on.

use std::cell::Cell;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

use super::tuning::Tuning;
use crate::{
    DeviceInfo, Options, Record, Result, Schedule, Suite, Workload,
    compare::{Comparison, fleet::Run, predictions::Predictions, select::Filter},
    device::{Backend, Target},
    kernel::Choice,
    output,
    own_kernel::UserKernel,
    plan::{Plan, Request},
    workload::Spec,
};

const RECORD: &str = include_str!("../../tests/fixtures/record-format-1.json");

/// What takes the place of a number.
const NUMBERS: [&str; 14] = [
    "0",
    "1",
    "3",
    "-1",
    "255",
    "65537",
    "16777216",
    "4294967295",
    "4294967296",
    "18446744073709551615",
    "1e308",
    "1e-320",
    "0.5",
    "null",
];

const SCRAPS: [&str; 16] =
    ["\"", "[", "]", "{", "}", ",", "=", "\n", "\0", "é", "\u{feff}", "/*", "//!", "#", ";", "/"];

#[derive(Debug, Clone)]
enum Damage {
    Number(&'static str),
    Insert(&'static str),
    Remove(usize),
    RepeatLine,
    Truncate,
}

fn boundary(text: &str, near: usize) -> usize {
    (0..=near).rfind(|&at| text.is_char_boundary(at)).unwrap()
}

fn damaged(mut text: String, (place, damage): &(Index, Damage)) -> String {
    let at = boundary(&text, place.index(text.len() + 1));
    match *damage {
        Damage::Number(new) => {
            let is_part = |c: char| c.is_ascii_digit() || c == '.';
            let start = text[at..].find(|c: char| c.is_ascii_digit()).map_or(text.len(), |ahead| at + ahead);
            let start = text[..start].trim_end_matches(is_part).len();
            text.replace_range(start..text.len() - text[start..].trim_start_matches(is_part).len(), new);
        }
        Damage::Insert(scrap) => text.insert_str(at, scrap),
        Damage::Remove(bytes) => text.replace_range(at..boundary(&text, at + bytes), ""),
        Damage::RepeatLine => {
            let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
            let line = text[start..].split_inclusive('\n').next().unwrap_or_default().to_owned();
            text.insert_str(start, &line);
        }
        Damage::Truncate => text.truncate(at),
    }
    text
}

/// Some damage must be taken and some refused, or the test has not reached both ways through `read`.
fn survives(cases: u32, good: &str, read: impl Fn(&str) -> Result<()>) {
    read(good).unwrap();
    let damage = prop_oneof![
        6 => select(&NUMBERS[..]).prop_map(Damage::Number),
        2 => select(&SCRAPS[..]).prop_map(Damage::Insert),
        2 => (1..20usize).prop_map(Damage::Remove),
        1 => Just(Damage::RepeatLine),
        1 => Just(Damage::Truncate),
    ];
    let (config, taken) = (Config { cases, failure_persistence: None, ..Config::default() }, Cell::new(0));
    let mut runner = TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &[10; 32]));
    let outcome = runner.run(&vec((any::<Index>(), damage), 1..4), |all| {
        let result = read(&all.iter().fold(good.to_owned(), damaged));
        prop_assert!(result.as_ref().err().is_none_or(|error| !error.to_string().is_empty()));
        taken.set(taken.get() + u32::from(result.is_ok()));
        Ok(())
    });
    outcome.unwrap();
    assert!((1..cases).contains(&taken.get()), "{} of {cases} were taken", taken.get());
}

/// All the arithmetic that is done on a size before a device sees it.
fn measure_up(workload: &Workload) -> Result<()> {
    let graph = workload.graph(1.0)?;
    assert!(
        graph.steps.iter().map(|(_, step)| step.flops()).sum::<f64>().is_finite()
            && graph.steps.iter().map(|(_, step)| step.bytes_moved()).sum::<f64>().is_finite()
            && graph.peak_bytes() <= graph.tensors.bytes()
    );
    assert_eq!(workload.to_string().parse::<Workload>()?.label(), workload.label());
    Ok(())
}

#[test]
fn ids() {
    let small = Target::new(&DeviceInfo { memory_bytes: Some(64 << 20), ..DeviceInfo::default() }, None);
    for id in [
        "gemm/f32/m=8,n=9,k=10,batch=2,alpha=2,beta=3,lda=11,ldb=12,ldc=13",
        "attention/f32/batch=2,heads=4,kv_heads=2,seq=8,kv_seq=9,head_dim=16,causal=true",
        "conv2d/f32/batch=2,height=9,width=8,in_channels=3,out_channels=4,filter=3,stride=2,padding=1",
        "norm/f32/rows=4,hidden=8",
        "forward/f32/hidden=16,intermediate=8,heads=4,kv_heads=2,layers=2,batch=2,seq=3,kv_seq=5",
        "divergence/f32/ways=4",
    ] {
        survives(300, id, |id| {
            let request = Request::new(id.parse()?, 1.0)?;
            measure_up(&request.workload)?;
            Plan::new(&request, &small, None).map(drop)
        });
    }
}

#[test]
fn suites() {
    for good in [include_str!("../../assets/suites/ladder.toml"), include_str!("../../assets/suites/quick.toml")] {
        survives(500, good, |text| {
            let suite = Suite::parse("s.toml", text, &Spec::default())?;
            suite.rows.iter().try_for_each(|entry| measure_up(&entry.workload))?;
            Schedule::new(&suite, &Options::default()).map(drop)
        });
    }
}

#[test]
fn model_configs() {
    let good = r#"{"model_type": "llama", "hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 8,
        "num_key_value_heads": 2, "head_dim": 8, "rms_norm_eps": 0.001, "rope_theta": 10000, "sliding_window": 32}"#;
    survives(1000, good, |text| {
        let flags = Spec::default().with("op", "forward").with("seq", 8);
        measure_up(&Workload::from_spec(&flags.over_model(&Spec::from_config("c.json", text)?))?)
    });
}

#[test]
fn configs_of_hybrid_and_quantised_models() {
    for good in [
        include_str!("../../tests/fixtures/models/families/qwen3_5_moe.json"),
        include_str!("../../tests/fixtures/models/families/gemma4.json"),
        include_str!("../../tests/fixtures/models/ignore-list.json"),
    ] {
        survives(200, good, |text| {
            Spec::from_config("c.json", text)?.with("prompt", 0).fit(Default::default()).map(drop)
        });
    }
}

#[test]
fn predictions() {
    let (record, good) = (
        Record::from_json(RECORD).unwrap(),
        "op;dtype;m;n;k;time (ms)\ngemm;f32;256;256;256;1,5\ngemm;f16;1024;1024;1024;2\n",
    );
    survives(1000, good, |text| {
        let validation = Predictions::parse("p.csv", text, &Spec::default())?.validate(&record, &Filter::default())?;
        assert!(!output::comparison::predictions(&validation).is_empty());
        Ok(())
    });
}

#[test]
fn records() {
    let mut base = Record::from_json(include_str!("../../results/reference/nvidia-h200.json")).unwrap();
    base.results.truncate(4);
    base.device.limits.retain(|name, _| name.contains("Compute"));
    base.results.iter_mut().chain(&mut base.peaks).for_each(|row| row.samples_ms.truncate(3));
    survives(500, &base.to_json(), |text| {
        let runs = [Run { name: "r.json".to_owned(), record: Record::from_json(text)? }];
        let compared = Comparison::new(&base, &runs[0].record, &[Filter::default(), Filter::default()]);
        let shown = [
            output::terminal::render(&runs, &[], 100),
            output::markdown::render(&runs, &[]),
            output::csv::render(&runs),
        ];
        assert!(shown.iter().chain([&output::comparison::records(&compared)]).all(|text| !text.is_empty()));
        output::html::render(&runs, &[]).map(drop)
    });
}

#[test]
fn tuning_files() {
    let request = Request::new("gemm/f32/m=64".parse().unwrap(), 1.0).unwrap();
    let (graph, plain) = (request.workload.graph(1.0).unwrap(), Target::new(&DeviceInfo::default(), None));
    let class = crate::kernel::tuned::class(&graph.steps[0].1, "register", &plain);
    let params = r#"{"tile_m": 32, "tile_n": 32, "tile_k": 4, "thread_m": 4, "thread_n": 4, "splits": 2, "band": 2}"#;
    let good =
        format!(r#"{{"format": 1, "device": "d", "driver": "", "shaders": "s", "winners": {{"{class}": {params}}}}}"#);
    survives(150, &good, |text| {
        let tuning: Tuning = serde_json::from_str(text).map_err(|error| crate::Error::Input(error.to_string()))?;
        let mut target = plain.clone();
        target.tuned = tuning.winners;
        // Parameters that make no sense give way to the built-in ones.
        Plan::new(&request, &target, None).map(drop).unwrap();
        Ok(())
    });
}

#[test]
fn kernels() {
    for (name, good, target) in [
        ("k.wgsl", include_str!("../../examples/kernels/gemm.wgsl"), Target::new(&DeviceInfo::default(), None)),
        ("k.wgsl", include_str!("../../tests/fixtures/two_passes.wgsl"), Target::new(&DeviceInfo::default(), None)),
        (
            "k.hip",
            include_str!("../../examples/kernels/gemm.hip"),
            Target::native(&DeviceInfo::default(), Backend::Hip, 1),
        ),
    ] {
        survives(1000, good, |text| {
            let kernel = Choice::User(std::sync::Arc::new(UserKernel::new(name, text)?));
            let request = Request::new("gemm/f32/m=40".parse()?, 1.0)?.with_kernel(kernel);
            Plan::new(&request, &target, None).map(drop)
        });
    }
}

#[test]
fn damaged_manifests_and_logs_are_refused_or_read() {
    let (toml, wgsl) = (
        include_str!("../../tests/fixtures/kernels/from-an-engine.toml"),
        include_str!("../../tests/fixtures/kernels/from-an-engine.wgsl"),
    );
    let plan = |toml: &str, wgsl: &str| {
        let kernel = UserKernel::from_manifest("k.toml", toml, &mut |name| Ok((name.to_owned(), wgsl.to_owned())))?;
        let request =
            Request::new("gemm/f32/m=40".parse()?, 1.0)?.with_kernel(Choice::User(std::sync::Arc::new(kernel)));
        Plan::new(&request, &Target::new(&DeviceInfo::default(), None).restricted(true, false), None).map(drop)
    };
    survives(300, toml, |text| plan(text, wgsl));
    survives(300, wgsl, |text| plan(toml, text).and(crate::Kernels::starting_toml("k.wgsl", text).map(drop)));
    for log in [
        include_str!("../../tests/fixtures/logs/rocblas-bench.log"),
        include_str!("../../tests/fixtures/logs/cublaslt.log"),
    ] {
        survives(300, log, |text| Suite::from_log("calls.log", text.as_bytes(), &crate::Spec::default()).map(drop));
    }
}
