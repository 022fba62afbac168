//! Groups the rows of a mixture's product by their experts, so that a tiled kernel reads each expert's weights once.
//!
//! The step has a product of one row for each pair of a token and an expert. Those rows are sorted into slots, each of
//! which holds rows of one expert. The kernel then runs a product for each slot, and the results go back to their pairs.
//!
//! ```text
//! pairs    3 0 3 1 0 3   →   slots  │0 0│1 ·│3 3│3 ·│· ·│   →   products   →   pairs
//! ```

use std::ops::RangeInclusive;

use crate::{
    Result,
    device::Target,
    kernel::{Kernel, cost::Tiling},
    shader::{Call, Launch, Params, wgsl},
    workload::{Constant, GemmStep, Step, Tensors, View},
};

/// With fewer rows for an expert, reading its weights once for each row is quicker.
const MIN_ROWS: u64 = 3;

/// The rows of a slot. These are the heights of the kernels' tiles.
const SLOT_ROWS: [u64; 4] = [16, 32, 64, 128];

/// The kernel `K`, which is given a mixture's products in groups, and any other as it is.
pub struct Grouped<K>(pub K);

pub fn suits(gemm: &GemmStep) -> bool {
    let is_plain = gemm.c_in.is_none() && gemm.carry.is_none() && gemm.c.rows() == 1 && !gemm.trans_a;
    is_plain && gemm.pick.is_some_and(|pick| pick.elements() >= MIN_ROWS * gemm.experts().of)
}

/// The products of the slots, on scratch that is added to `tensors`, if `step` is to be grouped.
fn by_slot(step: &Step, tensors: &mut Tensors) -> Option<GemmStep> {
    let Step::Gemm(gemm) = step else { return None };
    let (pairs, experts) = (gemm.pick.filter(|_| suits(gemm))?.elements(), gemm.b.shape[View::HEAD]);
    // A slot has room for an even share. Padding to more would cost more than the second slots that it saves.
    let rows = SLOT_ROWS.into_iter().find(|rows| rows * gemm.experts().of >= pairs).unwrap_or(SLOT_ROWS[3]);
    let slots = (pairs + experts * (rows - 1)) / rows;
    let mut slotted = |name, like: View| {
        let whole_blocks = like.cols().next_multiple_of(like.format.block_elements());
        tensors.scratch_in(like.format, name, [slots, 1, rows, whole_blocks]).narrow(View::COL, &(0..like.cols()))
    };
    let (a, c) = (slotted("grouped inputs", gemm.a), slotted("grouped outputs", gemm.c));
    let for_each = |view: View| view.narrow(View::BATCH, &(0..1)).repeated(slots);
    let pick = Some(tensors.scratch("experts of slots", [slots, 1, 1, 1]));
    Some(GemmStep {
        a,
        b: for_each(gemm.b),
        b_scales: gemm.b_scales.map(for_each),
        pick,
        share: None,
        c,
        ..gemm.clone()
    })
}

/// The step that the kernel will be given.
fn as_given(step: &Step) -> Step {
    by_slot(step, &mut Tensors::default()).map_or_else(|| step.clone(), Step::Gemm)
}

impl<K: Kernel> Kernel for Grouped<K> {
    fn suits(&self, step: &Step) -> bool {
        self.0.suits(&as_given(step))
    }

    fn gives_way(&self, step: &Step, target: &Target) -> bool {
        self.0.gives_way(&as_given(step), target)
    }

    fn tilings(&self, step: &Step, target: &Target) -> Result<Vec<Tiling>> {
        self.0.tilings(&as_given(step), target)
    }

    fn candidates(&self, step: &Step, target: &Target) -> Result<Vec<Params>> {
        self.0.candidates(&as_given(step), target)
    }

    fn range_of(&self, key: &str) -> RangeInclusive<u32> {
        self.0.range_of(key)
    }

    fn loop_trips(&self, step: &Step) -> u64 {
        self.0.loop_trips(step)
    }

    fn lower(&self, step: &Step, params: &Params, target: &Target, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let (
            Step::Gemm(gemm @ GemmStep { pick: Some(picks), .. }),
            Some(slotted @ GemmStep { pick: Some(experts), .. }),
        ) = (step, by_slot(step, tensors))
        else {
            return self.0.lower(step, params, target, tensors);
        };
        let [slots, _, rows, _] = slotted.a.shape;
        wgsl::bind::check_scratch(slotted.a.byte_range().end.max(slotted.c.byte_range().end), target)?;
        let order = tensors.scratch("pairs of slots", [slots, 1, 1, rows]);
        let sizes = [
            ("PAIRS", picks.elements()),
            ("EXPERTS", gemm.b.shape[View::HEAD]),
            ("FIRST_PICK", gemm.experts().first),
            ("SLOTS", slots),
            ("ROWS", rows),
        ];
        let mut launch = |shader, inputs, outputs, is_back| {
            let constants = sizes
                .map(|(name, size)| (name, Constant::Size(size)))
                .into_iter()
                .chain([("IS_BACK", Constant::Flag(is_back))]);
            let call = Call { inputs, outputs, constants: constants.collect(), args: Vec::new() };
            wgsl::lower_call(shader, &call, &Params::new(), target, tensors)
        };
        let sort = launch(
            "ops/sort_pairs.wgsl",
            vec![("picks", *picks)],
            vec![("experts", experts), ("order", order)],
            false,
        )?;
        let moved = |x| vec![("x", x), ("experts", experts), ("order", order)];
        let gather = launch("ops/move_pairs.wgsl", moved(gemm.a), vec![("y", slotted.a)], false)?;
        let scatter = launch("ops/move_pairs.wgsl", moved(slotted.c), vec![("y", gemm.c)], true)?;
        Ok([sort, gather, self.0.lower(&Step::Gemm(slotted), params, target, tensors)?, scatter].concat())
    }
}
