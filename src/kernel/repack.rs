//! Copies an operand into a form that the matrix kernels can read at full speed. The copy is part of the row's time.
//!
//! There are two reasons to. Rows that are not aligned can only be read an element at a time, and each would be
//! read many times. And WGSL has no bf16, so that type is scaled into f16. `shaders/ops/repack.wgsl` has the details.

use serde_json::json;

use crate::{
    Error, Result,
    device::Target,
    format::{Dtype, Format},
    shader::{Call, Launch, Params, Source, wgsl},
    units,
    workload::{Constant, Operand, Tensors, View},
};

pub const SHADER: &str = "ops/repack.wgsl";

/// Whether each row of `view` can be read 16 bytes at a time.
pub fn is_aligned(view: &View) -> bool {
    let taken = view.strides.iter().zip(view.shape).filter(|&(_, extent)| extent > 1).map(|(&stride, _)| stride);
    let vector = 16 / view.dtype().bytes();
    view.format.is_quantised() || taken.chain([view.offset, view.cols()]).all(|count| count.is_multiple_of(vector))
}

/// The launches that repack some operands of one step.
pub struct Repacker<'a> {
    target: &'a Target,
    tensors: &'a mut Tensors,
    launches: Vec<Launch>,
    /// For each operand that was scaled, the power of two of each of its blocks.
    powers: Vec<Operand>,
}

impl<'a> Repacker<'a> {
    pub fn new(target: &'a Target, tensors: &'a mut Tensors) -> Self {
        Self { target, tensors, launches: Vec::new(), powers: Vec::new() }
    }

    /// A copy of `view` whose rows and columns are padded with zeros to `padded`. If it is bf16, each `block` of the
    /// copy is scaled by itself, and kernels find those powers in the operand `powers`.
    pub fn repack(&mut self, view: View, padded: [u64; 2], block: [u64; 2], powers: &'static str) -> Result<View> {
        let scaled = view.dtype() == Dtype::Bf16;
        // A matrix that the whole batch shares is copied once.
        let x = if view.strides[View::BATCH] == 0 { view.narrow(View::BATCH, &(0..1)) } else { view };
        let [batch, heads, ..] = x.shape;
        let shape = [batch, heads, padded[0], padded[1]];
        let format = if scaled { Format::F16 } else { view.format };
        let (needed, allowed) = (format.bytes(shape.iter().product()), self.target.limits.binding_bytes);
        if needed > allowed {
            let (needed, allowed) = (units::bytes(needed), units::bytes(allowed));
            return Err(Error::Unsupported(format!("needs a copy of {needed}; one binding holds {allowed}")));
        }
        let y = self.tensors.scratch_in(format, &format!("copy for {powers}"), shape);
        let block = if scaled { block } else { [UNSCALED_BLOCK.div_ceil(padded[1]).min(padded[0]), padded[1]] };

        let most = if self.target.is_software() { 64 } else { self.target.limits.invocations.min(512) };
        let threads = (block[0] * block[1] / 16).next_power_of_two().clamp(32, most.into());
        let blocks = padded[0].div_ceil(block[0]) * padded[1].div_ceil(block[1]);
        let trips = block[0] * block[1] / (16 * threads);
        // This many workgroups for each block would give every compute unit four.
        let wanted = 4 * u64::from(self.target.compute_units) / (batch * heads * blocks);
        let shares = if scaled && trips >= TRIPS_TO_SHARE && wanted >= 4 { wanted.min(trips).min(threads) } else { 1 };
        let call = Call {
            inputs: vec![("x", x)],
            outputs: vec![("y", y)],
            constants: vec![("BATCH", Constant::Size(batch)), ("HEADS", Constant::Size(heads))],
            args: Vec::new(),
        };
        let context = json!({
            "threads": threads, "shares": shares, "unroll": if self.target.is_software() { 1 } else { 4 },
            "block_rows": block[0], "block_cols": block[1], "scaled": scaled, "powers": powers,
        });
        let source = Source::built_in(SHADER, &context)?;
        self.launches.extend(wgsl::launches(&source, &call, self.target, self.tensors)?);

        let for_each_product = |copy: View| copy.repeated(view.shape[View::BATCH]);
        if scaled {
            self.powers.push((powers, for_each_product(self.tensors.scratch(powers, [batch, heads, 1, blocks]))));
        }
        Ok(for_each_product(y))
    }

    /// Notes that the last launch has scaled an operand itself, and has written its `powers` in this `shape`.
    pub fn scaled_in_passing(&mut self, powers: &'static str, shape: [u64; 4]) {
        self.powers.push((powers, self.tensors.scratch(powers, shape)));
    }

    /// Whether some block may not have fitted f16, so that its results must be computed again.
    pub fn has_scaled(&self) -> bool {
        !self.powers.is_empty()
    }

    /// Adds the launches of the built-in shader at `path`, which is also given the powers.
    pub fn then(&mut self, path: &str, step: &crate::workload::Step, params: &Params) -> Result<()> {
        let mut call = wgsl::call(step, self.target)?;
        call.inputs.extend(&self.powers);
        let source = Source::built_in(path, &call.context(params, self.target))?;
        self.launches.extend(wgsl::launches(&source, &call, self.target, self.tensors)?);
        Ok(())
    }

    pub fn finish(self) -> Vec<Launch> {
        self.launches
    }
}

/// A workgroup that only copies takes whole rows, and about this many elements.
const UNSCALED_BLOCK: u64 = 4096;

/// A block that one workgroup copies in fewer trips is done before a second launch has paid.
const TRIPS_TO_SHARE: u64 = 8;
