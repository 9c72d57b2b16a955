//! What the driven groups and the indenter do to one atom in one step. CUDA twin: `kernels/cuda/md/mechanics.cuh`.

use glam::{IVec3, Mat3A, Vec3A};
use meniscus_kernels::layout::{AtomKind, CellGrid, GroupSetting, MechanicsParams};

#[inline(always)]
fn groups_of(mechanics: &MechanicsParams, kind: AtomKind) -> impl Iterator<Item = &GroupSetting> {
    let all = mechanics.groups[..mechanics.group_count as usize].iter().enumerate();
    all.filter(move |(number, _)| kind.groups() >> number & 1 == 1).map(|(_, group)| group)
}

/// The whole fixed-point units that are covered in `steps` steps, at `rate` / 2³² of them in each.
fn travel(rate: i64, steps: u64) -> i64 {
    ((i128::from(rate) * i128::from(steps)) >> 32) as i64
}

/// How far a frozen atom moves in this step, in fixed point.
pub(crate) fn group_shift(mechanics: &MechanicsParams, kind: AtomKind, step: u64) -> IVec3 {
    let steps = step - mechanics.first_step;
    let shift = |rate: i64| (travel(rate, steps + 1) - travel(rate, steps)) as i32;
    groups_of(mechanics, kind).map(|group| IVec3::from(group.shift_per_step.map(shift))).sum()
}

#[inline(always)]
pub(crate) fn push_on(mechanics: &MechanicsParams, kind: AtomKind) -> Vec3A {
    groups_of(mechanics, kind).map(|group| Vec3A::from(group.force)).sum()
}

/// The Langevin friction and the kT of the atom's group, if that has a thermostat.
#[inline(always)]
pub(crate) fn group_thermostat(mechanics: &MechanicsParams, kind: AtomKind, step: u64) -> Option<(f32, f32)> {
    let group = groups_of(mechanics, kind).find(|group| group.langevin_loss != 0.0)?;
    let steps = (step + 1 - mechanics.first_step) as f32;
    Some((group.langevin_loss, (group.temperature + group.temperature_change * steps).max(0.0)))
}

/// Adds the indenter's force on the atom at `fixed`, and returns its energy.
#[inline(always)]
pub(crate) fn add_indenter_force(
    grid: &CellGrid,
    mechanics: &MechanicsParams,
    cutoff: f32,
    step: u64,
    fixed: [i64; 3],
    force: &mut Vec3A,
) -> f32 {
    let indenter = &mechanics.indenter;
    let offset = |axis: usize| {
        let apart = fixed[axis]
            - indenter.center[axis]
            - travel(indenter.shift_per_step[axis], step - mechanics.first_step);
        match indenter.edges[axis] {
            0 => apart as f32,
            edge => (apart - edge * (apart as f32 / edge as f32).round_ties_even() as i64) as f32,
        }
    };
    let offset =
        Mat3A::from_cols_array_2d(&grid.to_length) * Vec3A::new(offset(0), offset(1), offset(2)) * cutoff;
    let distance = offset.length();
    let depth = indenter.radius - distance;
    if depth <= 0.0 || distance == 0.0 {
        return 0.0;
    }
    let push = indenter.stiffness * depth * depth;
    *force += offset * (push / distance);
    push * depth / 3.0
}
