//! The tool that carries a free body, a rope or a cloth.
//!
//! It relaxes a velocity towards a bounded one, like the other tools. What it lets go keeps its velocity, so it
//! can throw.

use glam::DVec3;
use meniscus_kernels::layout::fluid::SIDES;

use super::boundaries::solids::Solids;
use super::constants::{SphConstants, TOOL_MACH};
use super::model::SphModel;
use crate::bodies::flexible::spec::FlexibleKind;
use crate::bodies::flexible::step::NodePull;
use crate::bodies::motion::SpatialVector;

/// The pull on a rope or a cloth is at most this many times the weight that it may have to move, and stretches an
/// edge by at most [`MAX_STRAIN`]. A harder pull on one that is tied down would make it whip when it is let go.
const MAX_WEIGHTS: f64 = 20.0;
const MAX_STRAIN: f64 = 0.15;

#[derive(Clone, Copy)]
pub(super) struct BodyGrab {
    /// The index among the solids; or, with a `node`, among the ropes and cloths.
    pub solid: usize,
    pub node: Option<usize>,
    /// From the body's center of mass, or from the node, to the point where it was grabbed.
    pub arm: DVec3,
    pub target: DVec3,
}

impl BodyGrab {
    /// Grabs what is nearest to a point, if there is anything.
    pub(super) fn new(model: &SphModel, solids: &Solids, point: DVec3) -> Option<Self> {
        let arm = |from: DVec3| point - from;
        let bodies = solids.states.iter().enumerate().filter(|(_, state)| state.body.is_some()).map(
            |(solid, state)| {
                let grab = Self { solid, node: None, arm: arm(state.pose.position), target: point };
                (state.distance(model.shape_context(), point), grab)
            },
        );
        let nodes = model.flexibles.iter().zip(&solids.mechanics.flexibles).enumerate().flat_map(
            |(solid, (spec, state))| {
                let is_free = |node: &usize| spec.pins.binary_search_by_key(node, |pin| pin.node).is_err();
                // A point on it may be this far from any node.
                let slack = 0.7 * spec.edges[0].rest_length;
                (0..spec.nodes.len()).filter(is_free).map(move |node| {
                    let grab =
                        Self { solid, node: Some(node), arm: arm(state.positions[node]), target: point };
                    (
                        (model.domain.minimum_image(grab.arm).length() - slack)
                            .max(0.1 * model.fluid.spacing),
                        grab,
                    )
                })
            },
        );
        let closeness = |(gap, grab): &(f64, Self)| (*gap, grab.arm.length());
        bodies
            .chain(nodes)
            .min_by(|a, b| closeness(a).partial_cmp(&closeness(b)).expect("both are finite"))
            .map(|nearest| nearest.1)
    }

    /// Adds the pull on a body to its load for a step of `dt`, or returns the pull on a node.
    pub(super) fn pull(
        &mut self,
        model: &SphModel,
        constants: &SphConstants,
        solids: &Solids,
        loads: &mut [SpatialVector],
        dt: f64,
    ) -> Option<NodePull> {
        let max_speed = TOOL_MACH * constants.sound_speed;
        if let Some(node) = self.node {
            let position = solids.mechanics.flexibles[self.solid].positions[node];
            let rate = max_speed / model.fluid.support_radius();
            let velocity = ((self.target - self.arm - position) * rate).clamp_length_max(max_speed);
            return Some(NodePull {
                flexible: self.solid,
                node,
                velocity,
                max_force: self.max_force(model, constants),
            });
        }
        let state = &solids.states[self.solid];
        let body = state.body.as_ref()?;
        let rate = (max_speed / state.bounding_radius).min(0.1 / dt);
        let relaxation = (1.0 - 1.0 / (1.0 + 4.0 * rate * dt)) / dt;
        let wanted = ((self.target - self.arm - state.pose.position) * rate).clamp_length_max(max_speed);
        let load = &mut loads[self.solid];
        if model.joints.iter().any(|joint| joint.solids.contains(&self.solid)) {
            // It is pulled where it was grabbed, so that a wheel or a door turns.
            let lever = model.domain.minimum_image(self.arm).clamp_length_max(state.bounding_radius);
            let change = wanted - body.velocity.at(lever);
            let mass = 1.0
                / DVec3::AXES
                    .map(|axis| body.inverse_effective_mass(state.pose.rotation, lever, axis))
                    .iter()
                    .sum::<f64>();
            load.add_force(change * (3.0 * mass * relaxation), lever);
            self.arm += glam::DQuat::from_scaled_axis(body.velocity.angular * dt) * lever - lever;
        } else {
            load.linear += (wanted - body.velocity.linear) * (body.mass * relaxation);
            load.angular -=
                body.world_inertia(state.pose.rotation) * body.velocity.angular * (relaxation / 4.0);
        }
        None
    }

    fn max_force(&self, model: &SphModel, constants: &SphConstants) -> f64 {
        let spec = &model.flexibles[self.solid];
        let water = match spec.kind {
            FlexibleKind::Cloth { half_thickness } if !model.is_dry => {
                2.0 * half_thickness * model.fluid.density
            }
            _ => 0.0,
        };
        let own: f64 = spec.nodes.iter().map(|node| node.mass + water * node.extent).sum();
        let tied = spec.pins.iter().filter_map(|pin| model.solids[pin.solid.checked_sub(SIDES)?].body());
        let mass = own + tied.map(|body| body.mass).fold(0.0, f64::max);
        let acceleration =
            model.gravity.length().max(constants.reference_speed.powi(2) / (2.0 * constants.length_scale));
        let edge = spec.edges[0];
        (MAX_WEIGHTS * mass * acceleration).min(MAX_STRAIN * edge.stiffness * edge.rest_length)
    }
}
