//! What the page can be asked to run.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::{DeviceInfo, DeviceKind, Error, Options, Result, Schedule, Spec, Suite, Workload, model::Model};

/// A visitor will wait about this long. A row is left out only if it would not fit in what remains.
const BUDGET: Duration = Duration::from_secs(30);
/// On a GPU a row takes two or three seconds whatever its size, and the scores need them all.
const GPU_BUDGET: Duration = Duration::from_secs(60);

/// These run a second time where the browser offers the matrix units.
const ON_MATRIX_UNITS: [&str; 4] = [
    "gemm/f16/m=1024",
    "gemm/f16/m=4096",
    "attention/f16/heads=32,seq=2048,head_dim=128",
    "attention/f16/heads=32,seq=2048,head_dim=128,causal=true",
];
const MATRIX_BUDGET: Duration = Duration::from_secs(15);

/// The sizes of `quick` rise so steeply that a software adapter would have time left, and no row that fits in it.
/// So it then gets some that lie between the smallest and the next.
const FOR_SOFTWARE: &str = r#"
include = ["quick"]
row = [
    { op = "gemm", m = [384, 512], dtype = ["f32", "f16"] },
    { op = "attention", heads = 8, seq = 512, head_dim = 64 },
]
"#;

/// Rows run as under `--portable`, so that they stand beside that flag's. One that uses the matrix units, which
/// only an experimental feature offers, is marked as it runs.
fn schedule(suite: &Suite, no_matrix: bool) -> Result<Schedule> {
    Schedule::new(suite, &Options { portable: true, no_matrix, ..Options::default() })
}

/// What the page's main button runs on `device`, in order.
pub fn default_run(device: &DeviceInfo) -> Result<Vec<Schedule>> {
    let (suite, budget) = match device.kind {
        DeviceKind::Software => (Suite::parse("the default list", FOR_SOFTWARE, &Spec::default())?, BUDGET),
        _ => (Suite::built_in("quick", &Spec::default())?, GPU_BUDGET),
    };
    let mut all = vec![schedule(&suite.with_budget(budget, budget), true)?];
    if !device.matrix_shapes.is_empty() {
        let workloads = ON_MATRIX_UNITS.iter().map(|id| id.parse()).collect::<Result<Vec<Workload>>>()?;
        all.push(schedule(&Suite::of(workloads).with_budget(MATRIX_BUDGET, MATRIX_BUDGET), false)?);
    }
    Ok(all)
}

/// `fields` is a JSON object of texts, with the keys of a suite's row. It runs however long it takes.
/// The key `config` holds a model's figures as JSON, in place of a preset.
pub fn one(fields: &str) -> Result<Schedule> {
    let mut fields: BTreeMap<String, String> =
        serde_json::from_str(fields).map_err(|error| Error::Input(format!("not a form's fields: {error}")))?;
    let config = fields.remove("config").map(|text| Model::from_link(&text).map(Spec::of_model).ok_or(())).transpose();
    let config =
        config.map_err(|()| Error::Input("the link's model is damaged; drop its config.json here again".to_owned()))?;
    let value = |text: String| text.parse::<u64>().map_or_else(|_| text.into(), Value::from);
    let spec = fields.into_iter().fold(Spec::default(), |spec, (key, text)| spec.with(&key, value(text)));
    let spec = config.map_or(spec.clone(), |model| spec.without("model").over_model(&model));
    schedule(&Suite::from_spec(&spec)?, false)
}
