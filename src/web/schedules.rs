//! What the page can be asked to run.

use std::{collections::BTreeMap, str::FromStr, time::Duration};

use serde_json::Value;

use crate::{
    DeviceInfo, DeviceKind, Error, Fit, Memory, Options, Result, Schedule, Spec, Suite, Workload, model::Model,
};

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

/// One shape or one model, as a form or a caller of the package gives it.
pub struct Form {
    spec: Spec,
    options: Options,
    /// The most that a model may take. A browser does not say how much there is.
    memory_bytes: Option<u64>,
}

/// Takes the value of `key` out of `fields`. `kind` says what it must be.
fn take<T: FromStr>(fields: &mut BTreeMap<String, String>, key: &str, kind: &str) -> Result<Option<T>> {
    let parse = |text: String| text.parse().map_err(|_| Error::Input(format!("`{key}` must be {kind}, not {text}")));
    fields.remove(key).map(parse).transpose()
}

impl Form {
    /// `fields` is a JSON object of texts, with the keys of a suite's row, and with those of a few flags.
    /// The key `config` holds a model's figures as JSON, in place of a preset.
    pub fn parse(fields: &str) -> Result<Self> {
        const COUNT: &str = "a whole number";
        const SWITCH: &str = "true or false";
        let mut fields: BTreeMap<String, String> =
            serde_json::from_str(fields).map_err(|error| Error::Input(format!("not a form's fields: {error}")))?;
        let usual = Options::default();
        let options = Options {
            portable: true,
            seed: take(&mut fields, "seed", COUNT)?.unwrap_or(usual.seed),
            iters: take(&mut fields, "iters", COUNT)?,
            in_flight: take(&mut fields, "in_flight", COUNT)?.unwrap_or(usual.in_flight),
            no_matrix: take(&mut fields, "no_matrix", SWITCH)?.unwrap_or(usual.no_matrix),
            no_tuned: take(&mut fields, "no_tuned", SWITCH)?.unwrap_or(usual.no_tuned),
            no_baseline: take(&mut fields, "no_baseline", SWITCH)?.unwrap_or(usual.no_baseline),
            ..usual
        };
        let memory_bytes = take(&mut fields, "memory", "a whole number of bytes")?;
        let damaged = || Error::Input("the link's model is cut short or damaged; drop its file here again".to_owned());
        let model = fields.remove("config").map(|text| Model::from_link(&text).ok_or_else(damaged)).transpose()?;
        let value = |text: String| text.parse::<u64>().map_or_else(|_| text.into(), Value::from);
        let spec = fields.into_iter().fold(Spec::default(), |spec, (key, text)| spec.with(&key, value(text)));
        let spec = model.map_or(spec.clone(), |model| spec.without("model").over_model(&Spec::of_model(model)));
        Ok(Self { spec, options, memory_bytes })
    }

    pub fn is_model(&self) -> bool {
        self.spec.fields().text("op").as_deref() == Some("model")
    }

    /// Those of a whole model's rows.
    pub fn workloads(&self) -> Result<Vec<Workload>> {
        self.spec.rows()?.iter().map(Workload::try_from).collect()
    }

    /// Whether a whole model fits both the `device`'s limits and the memory that was given.
    pub fn fit(&self, device: Memory) -> Result<Fit> {
        self.spec.fit(Memory { bytes: self.memory_bytes.or(device.bytes), ..device })
    }

    /// It runs however long it takes.
    pub fn schedule(&self) -> Result<Schedule> {
        let suite = if self.is_model() { Suite::required(self.workloads()?) } else { Suite::from_spec(&self.spec)? };
        Schedule::new(&suite, &self.options)
    }
}
