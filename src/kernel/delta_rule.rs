//! The kernels of a gated DeltaNet's recurrence: one for generating, and one for prompts.

use serde::Serialize;

use super::{Kernel, tiling::params};
use crate::{
    Result,
    device::Target,
    error::unsupported,
    shader::{Call, Launch, Params, wgsl},
    workload::{Constant, Step, Tensors},
};

/// The tokens of a chunk. `shaders/delta_rule/` has four invocations for each.
const CHUNK: u64 = 32;

/// With fewer tokens, most of a chunk would be padding.
const MIN_TOKENS: u64 = CHUNK / 2;

/// `shaders/delta_rule/recurrent.wgsl` draws these.
#[derive(Serialize)]
struct Tiling {
    across: u32,
    slices: u32,
}

/// `delta-recurrent`: takes one token after the other, with the state in registers.
pub struct Recurrent;

impl Kernel for Recurrent {
    fn candidates(&self, _: &Step, target: &Target) -> Result<Vec<Params>> {
        Ok(params([Tiling { across: 8, slices: if target.is_software() { 4 } else { 16 } }]))
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        wgsl::lower("delta_rule/recurrent.wgsl", step, params, target, tensors)
    }
}

/// `delta-chunked`: works out how the tokens of each chunk bear on one another, and then takes a chunk at a time.
pub struct Chunked;

impl Kernel for Chunked {
    fn suits(&self, step: &Step) -> bool {
        matches!(step, Step::DeltaRule(rule) if rule.tokens() >= MIN_TOKENS)
    }

    fn candidates(&self, _: &Step, _: &Target) -> Result<Vec<Params>> {
        Ok(vec![Params::new()])
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let Step::DeltaRule(rule) = step else { return unsupported("computes the delta rule only") };
        let [batch, heads, ..] = rule.y.shape;
        let shape = [batch, heads, rule.tokens().next_multiple_of(CHUNK), 2 * CHUNK + 4];
        wgsl::bind::check_scratch(4 * shape.iter().product::<u64>(), target)?;
        let tables = ("tables", tensors.scratch("tables of chunks", shape));
        let mut launch = |shader, names: &[&str], more: &[_], output| {
            let mut call = wgsl::call(step, target)?;
            call.inputs.retain(|(name, _)| names.contains(name));
            call.inputs.extend(more);
            call.constants.push(("CHUNK", Constant::Size(CHUNK)));
            wgsl::lower_call(shader, &Call { outputs: vec![output], ..call }, params, target, tensors)
        };
        let first = launch("delta_rule/tables.wgsl", &["q", "k", "decays", "strengths", "rates"], &[], tables)?;
        Ok([first, launch("delta_rule/chunked.wgsl", &["q", "k", "v", "state"], &[tables], step.output())?].concat())
    }
}
