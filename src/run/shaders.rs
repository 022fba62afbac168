//! The code that a row runs, for people to read or to take away.

use super::{Device, Options, Schedule};
use crate::{
    DeviceInfo, Error, Result, ShaderLanguage, Stop,
    backend::Job,
    device::Target,
    format::Dtype,
    kernel,
    plan::{Plan, Request},
    shader::{
        self, Dispatch, Header, Launch, Program,
        wgsl::{self, spirv},
    },
    workload::Tensors,
};

/// The complete source of one kernel, with the sizes of its workload filled in.
#[derive(Debug, Clone, PartialEq)]
pub struct Shader {
    program: Program,
    for_browser: bool,
    settings: spirv::Settings,
}

impl Shader {
    pub(super) fn new(program: &Program, plan: &Plan, options: &Options) -> Self {
        let settings = spirv::Settings {
            checked: options.checks().cover(program),
            is_ordered_anyway: plan.target.driver.orders_memory_in_subgroups,
        };
        Self { program: program.clone(), for_browser: plan.target.portable, settings }
    }

    /// Whether it only copies an operand for the kernel that follows.
    pub fn is_copy(&self) -> bool {
        self.program.label == kernel::repack::SHADER
    }
    /// The file that it was made from.
    pub fn label(&self) -> &str {
        &self.program.label
    }

    /// The text that the compiler gets, in WGSL or HIP.
    pub fn source(&self) -> String {
        if self.for_browser { self.program.browser_text() } else { self.program.compiled_text() }.into_owned()
    }

    /// A WGSL shader in another language. SPIR-V is binary, and the others are UTF-8.
    pub fn translate(&self, language: ShaderLanguage) -> Result<Vec<u8>> {
        if self.program.language == shader::text::Language::Hip {
            return Err(Error::Input("a HIP or CUDA kernel prints as HIP only; leave --format out".to_owned()));
        }
        wgsl::translate(&self.program, language, self.settings)
    }
}

impl Device {
    /// The shaders that the schedule's one request would run on this device, in order of first use.
    pub fn shaders(&self, schedule: &Schedule) -> Result<Vec<Shader>> {
        let placed = self.place_one(schedule.only_request(ONE_AT_A_TIME)?);
        let plan = placed.plan(&self.runners[placed.runner], &schedule.options)?;
        let shader = |program: &Program| Shader::new(program, &plan, &schedule.options);
        Ok(shader::programs(&plan.launches()).into_iter().map(shader).collect())
    }

    /// The driver's machine code for the first step of the schedule's one request.
    pub async fn machine_code(&self, schedule: &Schedule) -> Result<String> {
        let placed = self.place_one(schedule.only_request(ONE_AT_A_TIME)?);
        let (runner, options) = (&self.runners[placed.runner], &schedule.options);
        let plan = placed.plan(runner, options)?;
        let code = &plan.steps[0].code;
        let mut job = Job::new(&runner.connect().await?, plan.tensors.clone(), options.checks(), Stop::default());
        let prepared = job.prepare(&code.launches[code.main_launch()..=code.main_launch()]).await?;
        job.inspect(prepared.launches.start, true).and_then(|executable| executable.machine_code).ok_or_else(|| {
            Error::Unsupported(format!(
                "the driver of {} does not give its machine code, as RADV does; try --format spirv",
                self.info.name
            ))
        })
    }
}

const ONE_AT_A_TIME: &str = "one shader is printed at a time; name one kernel";

impl Schedule {
    /// The WGSL of its one request, for someone else's page. It fits WebGPU's default limits, needs no device
    /// here, and opens with a comment that says how to run it.
    pub fn web_shader(&self) -> Result<String> {
        web_shader(self.only_request(ONE_AT_A_TIME)?)
    }
}

fn web_shader(request: &Request) -> Result<String> {
    // Packed storage needs no feature. Only summing in f16 does.
    let needs_f16 = request.workload.precision().acc == Dtype::F16;
    let features = needs_f16.then(|| "shader-f16".to_owned()).into_iter().collect();
    let target = Target::new(&DeviceInfo { features, ..DeviceInfo::default() }, None).restricted(true, false);
    let plan = Plan::new(request, &target, None)?;
    let launches = plan.launches();
    let programs = shader::programs(&launches);
    let [program] = programs[..] else {
        return Err(Error::Input(format!(
            "at WebGPU's default limits this work takes {} shaders; choose one operation, at a smaller size",
            programs.len()
        )));
    };
    let has_toml = |_| Error::Input("--web is for kernels with a header; yours is as a page would have it".to_owned());
    let header = Header::parse(&program.source).map_err(has_toml)?;
    let mut lines = vec![
        format!("{}, by wgbench's `{}` kernel.", request.workload, plan.steps[0].code.kernel),
        format!(
            "It fits WebGPU's default limits, and needs {}.",
            if needs_f16 { "requiredFeatures: [\"shader-f16\"]" } else { "no optional feature" }
        ),
        "Buffers are row-major. Give group 0 an explicit layout, and run the dispatches in order.".to_owned(),
    ];
    for launch in &launches {
        if let Launch::Dispatch(dispatch) = launch {
            lines.extend(instructions(dispatch, &header, &plan.tensors));
        }
    }
    let comment: String = lines.iter().map(|line| format!("// {line}").trim_end().to_owned() + "\n").collect();
    Ok(format!("{comment}\n{}", program.source))
}

fn instructions(dispatch: &Dispatch, header: &Header, tensors: &Tensors) -> Vec<String> {
    let mut bindings: Vec<_> = dispatch.bindings.iter().collect();
    bindings.sort_by_key(|binding| binding.slot);
    let storage = bindings.into_iter().map(|binding| {
        let (tensor, bytes) = (&tensors[binding.tensor], &binding.bytes);
        let name = header.bindings.get(binding.slot as usize).map_or("", |declared| &declared.name);
        let holds = if header.scratch.contains_key(name) {
            "scratch".to_owned()
        } else {
            format!("{} {:?}", tensor.format, tensor.shape)
        };
        let kind = if binding.written { "storage" } else { "read-only-storage" };
        let (slot, offset, size) = (binding.slot, bytes.start, bytes.end - bytes.start);
        format!("  binding {slot}: {kind}, buffer {}, offset {offset}, size {size} ({holds})", tensor.name)
    });
    let uniform = dispatch.args.iter().map(|args| {
        let kind = if args.space == shader::Space::Uniform { "uniform" } else { "read-only-storage" };
        format!("  binding {}: {kind}, u32 {:?}", args.slot, args.words)
    });
    let [x, y, z] = dispatch.grid;
    let call = format!("entryPoint \"{}\", dispatchWorkgroups({x}, {y}, {z})", dispatch.entry);
    [String::new(), call].into_iter().chain(storage).chain(uniform).collect()
}
