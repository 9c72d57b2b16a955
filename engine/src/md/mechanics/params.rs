//! Turns a stage's driven groups and its indenter into the parameters of the back ends.

use glam::DVec3;
use meniscus_kernels::layout::{GroupSetting, IndenterParams, MechanicsParams};

use crate::md::model::{MdModel, MdStage};
use crate::space::GridMapping;

/// They depend on the fixed-point unit, so they must be made again when the box changes.
pub(in crate::md) fn compile(
    model: &MdModel,
    stage: &MdStage,
    first_step: u64,
    mapping: &GridMapping,
) -> MechanicsParams {
    let dt = stage.dt();
    let shift_per_step =
        |velocity: DVec3| (mapping.to_fixed * velocity * dt * 2f64.powi(32)).round().as_i64vec3().into();
    let mut params =
        MechanicsParams { group_count: model.driven_groups.len() as u32, ..MechanicsParams::default() };
    for ((setting, action), group) in
        params.groups.iter_mut().zip(&stage.mechanics.groups).zip(&model.driven_groups)
    {
        let [from, to] = action.thermostat.map_or([0.0; 2], |own| own.temperature);
        *setting = GroupSetting {
            shift_per_step: shift_per_step(action.velocity.unwrap_or_default()),
            force: (action.force.unwrap_or_default() / group.ids.len() as f64).as_vec3().into(),
            langevin_loss: action.thermostat.map_or(0.0, |own| -(-dt / own.time).exp_m1() as f32),
            temperature: from as f32,
            temperature_change: ((to - from) / stage.steps.max(1) as f64) as f32,
        };
    }
    let motion = stage.mechanics.indenter;
    if let Some(indenter) = model.indenter.filter(|_| motion.is_active) {
        params.indenter = IndenterParams {
            center: (mapping.to_fixed * (motion.center - mapping.origin)).round().as_i64vec3().into(),
            shift_per_step: shift_per_step(motion.velocity),
            edges: mapping.edges(),
            radius: indenter.radius as f32,
            stiffness: indenter.stiffness as f32,
        };
    }
    MechanicsParams { first_step: if model.drives_atoms() { first_step } else { 0 }, ..params }
}
