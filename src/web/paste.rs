//! A shader for someone else's page: it fits WebGPU's default limits, and says how to run it.

use crate::{
    DeviceInfo, Error, Result,
    device::Target,
    kernel::{self, Dispatch, Launch, source::Header},
    run::{Layout, Worklist},
    workload::{Dtype, Tensors},
};

pub fn shader(list: &Worklist) -> Result<String> {
    let [request] = &list.requests[..] else {
        return Err(Error::Input("one shader is printed at a time; name one kernel".to_owned()));
    };
    // Packed storage needs no feature. Only summing in f16 does.
    let needs_f16 = request.workload.precision().acc == Dtype::F16;
    let features = needs_f16.then(|| "shader-f16".to_owned()).into_iter().collect();
    let target = Target::new(&DeviceInfo { features, ..DeviceInfo::default() }, None).restricted(true, false);
    let layout = Layout::whole(&request.workload.graph(super::options().input_range)?, request, &target)?;
    let launches = layout.launches();
    let programs = kernel::programs(&launches);
    let [program] = programs[..] else {
        return Err(Error::Input(format!(
            "at WebGPU's default limits this work takes {} shaders; choose one operation, at a smaller size",
            programs.len()
        )));
    };
    let header = Header::parse(&program.source).map_err(|(_, why)| Error::Input(why))?;
    let mut lines = vec![
        format!("{}, by wgbench's `{}` kernel.", request.workload, layout.steps[0].kernel),
        format!(
            "It fits WebGPU's default limits, and needs {}.",
            if needs_f16 { "requiredFeatures: [\"shader-f16\"]" } else { "no optional feature" }
        ),
        "Buffers are row-major. Give group 0 an explicit layout, and run the dispatches in order.".to_owned(),
    ];
    for launch in &launches {
        if let Launch::Dispatch(dispatch) = launch {
            lines.extend(instructions(dispatch, &header, &layout.tensors));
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
            format!("{} {:?}", tensor.dtype, tensor.shape)
        };
        let kind = if binding.written { "storage" } else { "read-only-storage" };
        let (slot, offset, size) = (binding.slot, bytes.start, bytes.end - bytes.start);
        format!("  binding {slot}: {kind}, buffer {}, offset {offset}, size {size} ({holds})", tensor.name)
    });
    let uniform = dispatch.args.iter().map(|args| format!("  binding {}: uniform, u32 {:?}", args.slot, args.words));
    let [x, y, z] = dispatch.grid;
    let call = format!("entryPoint \"{}\", dispatchWorkgroups({x}, {y}, {z})", dispatch.entry);
    [String::new(), call].into_iter().chain(storage).chain(uniform).collect()
}
