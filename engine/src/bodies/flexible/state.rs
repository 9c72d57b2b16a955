//! A rope or a cloth as it is now.

use glam::DVec3;

use super::spec::FlexibleSpec;
use crate::bodies::solid::SolidState;

#[derive(Clone)]
pub(crate) struct FlexibleState {
    /// By node.
    pub positions: Vec<DVec3>,
    pub velocities: Vec<DVec3>,
    /// Over the last step. The fluid sees these.
    pub mean_velocities: Vec<DVec3>,
    /// The mass of the water that moves with each node.
    pub added_masses: Vec<f64>,
    /// By pin: the force on its solid, as a mean over the last step.
    pub pin_forces: Vec<DVec3>,
    /// By point of a rope: the acceleration that its drag gives the fluid, as in `SphObject::reaction`.
    pub reactions: Vec<DVec3>,
    /// The whole force of the fluid in the last step.
    pub fluid_force: DVec3,
}

impl FlexibleState {
    /// At rest. If a solid that it is pinned to does not start where the scene puts it, the nodes follow.
    pub(crate) fn new(spec: &FlexibleSpec, states: &[SolidState]) -> Self {
        let mut positions = spec.starting_positions();
        let moves = |pin: usize| {
            let state = &states[spec.pins[pin].solid];
            let start = spec.nodes[spec.pins[pin].node].position;
            (start, state.pose.apply(state.rest_pose.to_local(start)) - start)
        };
        let moves: Vec<_> = (0..spec.pins.len()).map(moves).collect();
        if spec.pins.iter().any(|pin| states[pin.solid].pose != states[pin.solid].rest_pose) {
            for position in &mut positions {
                let weights =
                    moves.iter().map(|&(start, by)| (1.0 / position.distance(start).max(1e-30), by));
                let (total, sum) = weights
                    .fold((0.0, DVec3::ZERO), |sum, (weight, by)| (sum.0 + weight, sum.1 + by * weight));
                *position += sum / total;
            }
        }
        let mut forces = vec![DVec3::ZERO; positions.len()];
        for edge in &spec.edges {
            let [from, to] = edge.nodes.map(|node| node as usize);
            let along = positions[to] - positions[from];
            let force =
                along.normalize_or_zero() * edge.stiffness * (along.length() - edge.rest_length).max(0.0);
            forces[from] += force;
            forces[to] -= force;
        }
        let zeros = vec![DVec3::ZERO; positions.len()];
        Self {
            added_masses: vec![0.0; positions.len()],
            positions,
            velocities: zeros.clone(),
            mean_velocities: zeros,
            pin_forces: spec.pins.iter().map(|pin| forces[pin.node]).collect(),
            reactions: vec![DVec3::ZERO; spec.points.len()],
            fluid_force: DVec3::ZERO,
        }
    }

    /// Whether it has the nodes, pins and points of `spec`.
    pub(crate) fn fits(&self, spec: &FlexibleSpec) -> bool {
        [self.positions.len(), self.velocities.len(), self.mean_velocities.len(), self.added_masses.len()]
            == [spec.nodes.len(); 4]
            && self.pin_forces.len() == spec.pins.len()
            && self.reactions.len() == spec.points.len()
    }

    /// The largest strain of an edge.
    pub(crate) fn max_strain(&self, spec: &FlexibleSpec) -> f64 {
        let length =
            |nodes: [u32; 2]| self.positions[nodes[0] as usize].distance(self.positions[nodes[1] as usize]);
        spec.edges
            .iter()
            .filter(|edge| !edge.is_diagonal)
            .map(|edge| length(edge.nodes) / edge.rest_length - 1.0)
            .fold(0.0, f64::max)
    }
}
