//! The planner: halves a step until every piece fits the device's bindings, its grid, and the time
//! that one submission may take.

use std::ops::Range;

use super::Kernel;
use crate::{
    Error, Result,
    device::Target,
    shader::{Launch, Params, wgsl::binding_range},
    units,
    workload::{Step, Tensors, View},
};

/// Cuts fall on multiples of this where they can. Pieces then keep whole tiles and aligned
/// bindings, and most of them share one shader.
const GRANULE: u64 = 256;

/// Work of more launches than this would run for hours.
const MAX_LAUNCHES: usize = 1 << 15;

/// A direction in which a step can be cut.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Axis {
    /// A dimension of the output.
    Output(usize),
    /// The experts of a mixture. Each piece computes the products that pick one of its own.
    Experts,
    /// The terms of each sum. It needs scratch memory, so it comes last.
    Depth,
}

const OUTPUT_AXES: [Axis; 4] =
    [Axis::Output(View::BATCH), Axis::Output(View::HEAD), Axis::Output(View::ROW), Axis::Output(View::COL)];

/// A limit that the whole of a step passes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Split {
    Grid { workgroups: u32 },
    Binding { bytes: u64 },
    Loops,
    Time,
}

pub struct Planner<'a> {
    pub kernel: &'a dyn Kernel,
    pub params: &'a Params,
    pub target: &'a Target,
    pub flops_per_launch: f64,
}

impl Planner<'_> {
    pub fn lower(&self, step: &Step, tensors: &mut Tensors) -> Result<Vec<Launch>> {
        let mut launches = Vec::new();
        self.add(step, 0, tensors, &mut launches)?;
        Ok(launches)
    }

    /// Each limit for which [`Self::lower`] cuts `step`. A cut for one may have hidden another from it.
    pub fn splits(&self, step: &Step, tensors: &Tensors) -> Vec<Split> {
        let limits = &self.target.limits;
        let whole = self.kernel.lower(step, self.params, self.target, &mut tensors.clone());
        let passed = [
            (
                whole.is_ok_and(|it| self.grid_excess(&it) > 0),
                Split::Grid { workgroups: limits.workgroups_per_dimension },
            ),
            (self.oversized_operand(step).is_some(), Split::Binding { bytes: limits.binding_bytes }),
            (self.loops_too_long(step), Split::Loops),
            (step.flops() > self.flops_per_launch && axis_for_time(step, self.kernel).is_some(), Split::Time),
        ];
        passed.into_iter().filter(|it| it.0).map(|it| it.1).collect()
    }

    fn oversized_operand(&self, step: &Step) -> Option<&'static str> {
        step.operands().into_iter().find(|(_, view)| span(view) > self.target.limits.binding_bytes).map(|it| it.0)
    }

    fn loops_too_long(&self, step: &Step) -> bool {
        self.kernel.loop_trips(step) > self.target.limits.loop_trips && trial_halves(step, Axis::Depth).is_some()
    }

    /// `carries` counts the depth cuts above this piece: each level has its own scratch, so that no
    /// piece writes the carry that it reads.
    fn add(&self, step: &Step, carries: u32, tensors: &mut Tensors, launches: &mut Vec<Launch>) -> Result<()> {
        let seam = seam(step, tensors)?;
        let axis = match seam.map_or_else(|| self.axis_to_cut(step), |(axis, _)| Ok(Some(axis)))? {
            Some(axis) => axis,
            None => {
                let lowered = self.kernel.lower(step, self.params, self.target, tensors)?;
                if self.grid_excess(&lowered) > 0 {
                    self.axis_for_grid(step, self.grid_excess(&lowered), tensors)?
                } else if launches.len() < MAX_LAUNCHES {
                    launches.extend(lowered);
                    return Ok(());
                } else {
                    let why =
                        format!("would take more than the limit of {MAX_LAUNCHES} launches; choose a smaller size");
                    return Err(Error::TooLarge(format!("on this device the work {why}")));
                }
            }
        };
        let carry = &mut |shape| tensors.scratch(&format!("carry {carries}"), shape);
        let parts = match seam {
            Some((_, at)) => cut(step, axis, at, carry),
            None => halves(step, axis, carry),
        };
        for part in parts.ok_or_else(|| cannot_split("this shape"))? {
            if let Some(why) = self.kernel.objection_to(&part) {
                return Err(Error::Unsupported(format!(
                    "{why}, so the work cannot be split to fit this device's limits"
                )));
            }
            self.add(&part, carries + u32::from(axis == Axis::Depth), tensors, launches)?;
        }
        Ok(())
    }

    fn axis_to_cut(&self, step: &Step) -> Result<Option<Axis>> {
        let limits = &self.target.limits;
        let axis = if let Some(name) = self.oversized_operand(step) {
            let axis = shrinking(step, name, &[&OUTPUT_AXES[..], &[Axis::Experts, Axis::Depth]].concat());
            Some(axis.ok_or_else(|| cannot_split(&format!("`{name}` to {}", units::bytes(limits.binding_bytes))))?)
        } else if self.loops_too_long(step) {
            Some(Axis::Depth)
        } else if step.flops() > self.flops_per_launch {
            axis_for_time(step, self.kernel)
        } else {
            None
        };
        if axis != Some(Axis::Depth) {
            return Ok(axis);
        }
        // The carry is as large as the output in f32, so it must fit a binding first.
        let mut carry_bytes = 0;
        halves(step, Axis::Depth, &mut |shape| {
            let carry = Tensors::default().scratch("", shape);
            carry_bytes = span(&carry);
            carry
        });
        if carry_bytes <= limits.binding_bytes {
            return Ok(axis);
        }
        shrinking(step, step.output().0, &OUTPUT_AXES).map(Some).ok_or_else(|| cannot_split("the partial sums"))
    }

    /// By how many workgroups the grids pass the device's limit.
    fn grid_excess(&self, launches: &[Launch]) -> u64 {
        let sides = launches.iter().filter_map(Launch::grid).flatten();
        sides.map(|side| u64::from(side.saturating_sub(self.target.limits.workgroups_per_dimension))).sum()
    }

    /// Only the shader knows how its grid follows from the shape, so each axis is tried.
    fn axis_for_grid(&self, step: &Step, excess: u64, tensors: &Tensors) -> Result<Axis> {
        for axis in OUTPUT_AXES {
            if let Some([first, _]) = trial_halves(step, axis)
                && self.grid_excess(&self.kernel.lower(&first, self.params, self.target, &mut tensors.clone())?)
                    < excess
            {
                return Ok(axis);
            }
        }
        Err(cannot_split(&format!("its grid to {} workgroups", self.target.limits.workgroups_per_dimension)))
    }
}

/// Cuts `step` into parts whose outputs hold at most `elements` and fit a binding of `bytes`.
/// Each comes with the position of its first element in the whole output.
pub fn bands(step: &Step, elements: u64, bytes: u64) -> Vec<([u64; 4], Step)> {
    let (name, output) = step.output();
    let too_large = output.elements() > elements || span(&output) > bytes;
    let axis = too_large.then(|| shrinking(step, name, &OUTPUT_AXES)).flatten();
    let Some((Axis::Output(dim), [first, rest])) = axis.and_then(|axis| Some((axis, trial_halves(step, axis)?))) else {
        return vec![([0; 4], step.clone())];
    };
    let later = bands(&rest, elements, bytes).into_iter().map(|(mut origin, band)| {
        origin[dim] += first.output().1.shape[dim];
        (origin, band)
    });
    bands(&first, elements, bytes).into_iter().chain(later).collect()
}

/// `step`, or if it has more than `flops`, the first of the pieces that a slow device would get it in.
pub fn first_piece(step: &Step, kernel: &dyn Kernel, flops: f64) -> Step {
    let axis = axis_for_time(step, kernel).filter(|&axis| step.flops() > flops && axis != Axis::Depth);
    axis.and_then(|axis| trial_halves(step, axis))
        .map_or_else(|| step.clone(), |[first, _]| first_piece(&first, kernel, flops))
}

fn cannot_split(what: &str) -> Error {
    Error::Unsupported(format!("cannot split {what}, as this device's limits require"))
}

fn span(view: &View) -> u64 {
    let Range { start, end } = binding_range(view);
    end - start
}

fn extent(step: &Step, axis: Axis) -> u64 {
    match axis {
        Axis::Output(dim) => step.output().1.shape[dim],
        Axis::Experts => step.inputs().iter().find(|it| it.0 == "b").map_or(1, |it| it.1.shape[View::HEAD]),
        Axis::Depth => step.depth(),
    }
}

fn halves(step: &Step, axis: Axis, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
    let extent = Some(extent(step, axis)).filter(|&extent| extent > 1)?;
    let granule = (extent.next_power_of_two() / 2).min(GRANULE);
    cut(step, axis, (extent / 2).next_multiple_of(granule), carry)
}

fn cut(step: &Step, axis: Axis, at: u64, carry: &mut dyn FnMut([u64; 4]) -> View) -> Option<[Step; 2]> {
    let extent = extent(step, axis);
    match axis {
        Axis::Output(dim) => Some([step.narrow(dim, &(0..at))?, step.narrow(dim, &(at..extent))?]),
        Axis::Experts => match step {
            Step::Gemm(gemm) => gemm.split_experts(at),
            _ => None,
        },
        Axis::Depth => {
            step.split_depth(Some(at.next_multiple_of(step.depth_granule())).filter(|&at| at < extent)?, carry)
        }
    }
}

/// Where `step` must be cut because an operand goes on in another buffer, if one does.
fn seam(step: &Step, tensors: &Tensors) -> Result<Option<(Axis, u64)>> {
    let crossing = step.inputs().into_iter().find_map(|(name, view)| {
        let first = tensors[view.tensor].pieces(view.byte_range(), u64::MAX).next()?;
        (first != view.byte_range()).then_some((name, view, first))
    });
    let Some((name, view, first)) = crossing else { return Ok(None) };
    let before_seam = |dim: usize| view.format.elements(first.end - first.start).div_ceil(view.strides[dim]);
    // A buffer holds whole experts.
    if view.shape[View::HEAD] > 1 {
        return Ok(Some((Axis::Experts, before_seam(View::HEAD))));
    }
    let rows = before_seam(View::ROW);
    // Only the step knows which of its axes runs along the operand's rows, so each is tried.
    let cuts = [Axis::Output(View::COL), Axis::Depth].map(|axis| (axis, rows * extent(step, axis) / view.rows()));
    let parts_it = |&(axis, at): &(Axis, u64)| {
        let parts = cut(step, axis, at, &mut |shape| Tensors::default().scratch("", shape));
        parts.is_some_and(|[part, _]| part.inputs().iter().any(|it| it.0 == name && it.1.rows() == rows))
    };
    cuts.into_iter().find(parts_it).map(Some).ok_or_else(|| cannot_split(&format!("`{name}` among several buffers")))
}

/// Halves to measure, not to run: their carry belongs to no job.
fn trial_halves(step: &Step, axis: Axis) -> Option<[Step; 2]> {
    halves(step, axis, &mut |shape| Tensors::default().scratch("", shape))
}

/// The one of `axes` along which halving leaves the operand `name` smallest, if any shrinks it.
fn shrinking(step: &Step, name: &str, axes: &[Axis]) -> Option<Axis> {
    let size = |step: &Step| {
        let view = step.operands().into_iter().find(|(operand, _)| *operand == name)?.1;
        Some(view.byte_range().end - view.byte_range().start)
    };
    // Cutting the depth never shrinks what has the output's shape, though its halves swap such operands.
    let has_output_shape = |name: &str| name == step.output().0 || name == "carry";
    let useful = axes.iter().filter(|&&axis| axis != Axis::Depth || !has_output_shape(name));
    let sizes = useful.filter_map(|&axis| Some((trial_halves(step, axis)?.iter().filter_map(size).max()?, axis)));
    sizes.filter(|&(halved, _)| Some(halved) < size(step)).min_by_key(|&(halved, _)| halved).map(|(_, axis)| axis)
}

/// Whole matrices first, then the longer side, then the depth; never below a granule, where the
/// pieces would no longer fill the device.
fn axis_for_time(step: &Step, kernel: &dyn Kernel) -> Option<Axis> {
    let [batch, head, mut longer, mut shorter] = OUTPUT_AXES;
    if extent(step, shorter) > extent(step, longer) {
        (longer, shorter) = (shorter, longer);
    }
    let order = [(batch, 1), (head, 1), (longer, GRANULE), (shorter, GRANULE), (Axis::Depth, GRANULE)];
    let takes = |halves: [Step; 2]| halves.iter().all(|half| kernel.objection_to(half).is_none());
    let can_cut =
        |&(axis, least): &(Axis, u64)| extent(step, axis) > least && trial_halves(step, axis).is_some_and(takes);
    order.into_iter().find(can_cut).map(|(axis, _)| axis)
}
