//! Advances the ropes and cloths through one step of the fluid, in substeps of semi-implicit Euler.
//!
//! All of them take the same substeps, because several may pull on one body.

use glam::DVec3;

pub(crate) use super::contacts::Surroundings;
use super::contacts::{self, Contact, Partner};
use super::spec::{FlexibleKind, FlexibleSpec};
use super::state::FlexibleState;
use super::water::{Medium, Wetting};
use crate::bodies::motion::SpatialVector;

/// An edge's damper is this times √(stiffness × mass of a node). It damps the vibration of single edges, which
/// means nothing, to half of critical, and leaves longer waves nearly alone.
const EDGE_DAMPING: f64 = 0.5;
/// The substep, as a share of the longest that is stable.
const SAFETY: f64 = 0.9;
/// The most substeps in a step. The time step is shortened to keep to it.
const MAX_SUBSTEPS: f64 = 500.0;

/// A node that the user pulls.
#[derive(Clone, Copy)]
pub(crate) struct NodePull {
    pub flexible: usize,
    pub node: usize,
    pub velocity: DVec3,
    pub max_force: f64,
}

/// What the ropes and cloths have done to one solid in a step.
pub(crate) struct SolidImpulse {
    pub solid: usize,
    pub total: SpatialVector,
    pub of_contacts: DVec3,
}

/// A pin during the substeps.
struct Hold {
    node: usize,
    partner: usize,
    /// From the solid's position.
    arm: DVec3,
}

/// One rope or cloth during the substeps.
struct Stepper<'a> {
    spec: &'a FlexibleSpec,
    state: &'a mut FlexibleState,
    /// By node: 0 for a pinned one.
    inverse_masses: Vec<f64>,
    weights: Vec<DVec3>,
    forces: Vec<DVec3>,
    /// By edge.
    dampers: Vec<f64>,
    holds: Vec<Hold>,
    contacts: Vec<Contact>,
}

/// The longest stable substep for nodes with these inverse masses, from Gershgorin's bound on the frequencies.
fn stable_substep(spec: &FlexibleSpec, inverse_masses: &[f64], dampers: &[f64]) -> f64 {
    let mut sums = vec![[0.0; 2]; inverse_masses.len()];
    for (edge, damper) in spec.edges.iter().zip(dampers) {
        for node in edge.nodes {
            sums[node as usize][0] += edge.stiffness;
            sums[node as usize][1] += damper;
        }
    }
    let rate = |([stiffness, damping], inverse_mass): (&[f64; 2], &f64)| {
        let damping = damping * inverse_mass;
        damping + (damping * damping + 2.0 * stiffness * inverse_mass).sqrt()
    };
    SAFETY * 2.0 / sums.iter().zip(inverse_masses).map(rate).fold(0.0, f64::max)
}

fn dampers(spec: &FlexibleSpec, mass: impl Fn(usize) -> f64) -> Vec<f64> {
    let lighter = |nodes: [u32; 2]| mass(nodes[0] as usize).min(mass(nodes[1] as usize));
    spec.edges.iter().map(|edge| EDGE_DAMPING * (edge.stiffness * lighter(edge.nodes)).sqrt()).collect()
}

/// The longest time step in which a dry rope or cloth takes no more than [`MAX_SUBSTEPS`].
pub(crate) fn max_dt(spec: &FlexibleSpec) -> f64 {
    let inverse_masses: Vec<_> = spec.nodes.iter().map(|node| 1.0 / node.mass).collect();
    MAX_SUBSTEPS * stable_substep(spec, &inverse_masses, &dampers(spec, |node| spec.nodes[node].mass))
}

impl<'a> Stepper<'a> {
    /// Applies the fluid's kick, and finds the contacts.
    fn new(
        spec: &'a FlexibleSpec,
        state: &'a mut FlexibleState,
        wettings: &[Wetting],
        medium: Medium,
        around: Surroundings,
        dt: f64,
        partners: &mut Vec<Partner>,
    ) -> Self {
        let mut holds = Vec::new();
        for pin in &spec.pins {
            let solid = &around.states[pin.solid];
            let arm = solid.pose.rotation * solid.rest_pose.to_local(spec.nodes[pin.node].position);
            let partner = around.partner(partners, pin.solid);
            state.positions[pin.node] = solid.pose.position + arm;
            state.velocities[pin.node] = partners[partner].velocity.at(arm);
            holds.push(Hold { node: pin.node, partner, arm });
        }
        let mut weights = match spec.kind {
            FlexibleKind::Rope { .. } => {
                state.apply_fluid(spec, &beside_solids(state, wettings, around), medium)
            }
            FlexibleKind::Cloth { .. } => state.apply_fluid(spec, wettings, medium),
        };
        let mass = |node: usize| spec.nodes[node].mass + state.added_masses[node];
        let mut inverse_masses: Vec<_> = (0..spec.nodes.len()).map(|node| 1.0 / mass(node)).collect();
        let dampers = dampers(spec, mass);
        for &Hold { node, partner, arm } in &holds {
            // A pinned node hands its kick on to its solid.
            let velocity = partners[partner].velocity.at(arm);
            weights[node] += (state.velocities[node] - velocity) / (inverse_masses[node] * dt);
            state.velocities[node] = velocity;
            inverse_masses[node] = 0.0;
        }
        let contacts = contacts::find(spec, state, &inverse_masses, around, dt, partners);
        state.mean_velocities.clone_from(&state.positions);
        state.pin_forces.fill(DVec3::ZERO);
        Self { spec, state, inverse_masses, forces: weights.clone(), weights, dampers, holds, contacts }
    }

    /// `pin_counts` is by partner. A pinned node counts with its share of its body's mass.
    fn stable_substep(&self, partners: &[Partner], pin_counts: &[f64]) -> f64 {
        let mut inverse_masses = self.inverse_masses.clone();
        for hold in &self.holds {
            inverse_masses[hold.node] =
                partners[hold.partner].inverse_effective_mass(hold.arm) * pin_counts[hold.partner];
        }
        stable_substep(self.spec, &inverse_masses, &self.dampers)
    }

    fn kick(&mut self, partners: &mut [Partner], dt: f64) {
        let FlexibleState { positions, velocities, pin_forces, .. } = &mut *self.state;
        self.forces.copy_from_slice(&self.weights);
        for (edge, damper) in self.spec.edges.iter().zip(&self.dampers) {
            let [from, to] = edge.nodes.map(|node| node as usize);
            let along = positions[to] - positions[from];
            let length = along.length().max(1e-9 * edge.rest_length);
            let stretch = length - edge.rest_length;
            let direction = along * (1.0 / length);
            let tension = if stretch > 0.0 {
                (edge.stiffness * stretch + damper * (velocities[to] - velocities[from]).dot(direction))
                    .max(0.0)
            } else {
                edge.slack_stiffness * stretch
            };
            self.forces[from] += direction * tension;
            self.forces[to] -= direction * tension;
        }
        for ((velocity, force), inverse_mass) in
            velocities.iter_mut().zip(&self.forces).zip(&self.inverse_masses)
        {
            *velocity += force * (inverse_mass * dt);
        }
        for (hold, sum) in self.holds.iter().zip(pin_forces) {
            partners[hold.partner].push(self.forces[hold.node] * dt, hold.arm);
            *sum += self.forces[hold.node] * dt;
        }
    }

    fn pull(&mut self, pull: NodePull, dt: f64) {
        let velocity = &mut self.state.velocities[pull.node];
        *velocity += (pull.velocity - *velocity)
            .clamp_length_max(pull.max_force * self.inverse_masses[pull.node] * dt);
    }

    fn collide(&mut self, partners: &mut [Partner], dt: f64) {
        for contact in &self.contacts {
            contact.resolve(self.spec, &mut self.state.velocities, &self.inverse_masses, partners, dt);
        }
    }

    fn drift(&mut self, partners: &[Partner], dt: f64) {
        let FlexibleState { positions, velocities, .. } = &mut *self.state;
        self.holds
            .iter()
            .for_each(|hold| velocities[hold.node] = partners[hold.partner].velocity.at(hold.arm));
        self.contacts.iter_mut().for_each(|contact| contact.drift(self.spec, velocities, partners, dt));
        positions.iter_mut().zip(&*velocities).for_each(|(position, velocity)| *position += velocity * dt);
    }

    /// Turns the sums over the whole step of `dt` into means.
    fn finish(self, dt: f64, max_speed: f64) {
        let FlexibleState { positions, velocities, mean_velocities, pin_forces, .. } = self.state;
        mean_velocities.iter_mut().zip(&*positions).for_each(|(start, end)| *start = (end - *start) / dt);
        velocities.iter_mut().for_each(|velocity| *velocity = velocity.clamp_length_max(max_speed));
        pin_forces.iter_mut().for_each(|force| *force /= dt);
    }
}

/// The wettings of a rope's nodes, with each share taken of the space that the nearest solid leaves open.
fn beside_solids(state: &FlexibleState, wettings: &[Wetting], around: Surroundings) -> Vec<Wetting> {
    /// In spacings: the distance from a wall beyond which it takes nothing of the kernel's weight.
    const RANGE: f64 = 2.2;
    /// Disorder alone leaves a share this far below 1.
    const FULL: f64 = 0.92;
    let correct = |(&position, wetting): (&DVec3, &Wetting)| {
        if wetting.share == 0.0 {
            return *wetting;
        }
        let gap =
            around.gaps(position).map(|(_, gap)| gap / (RANGE * around.context.spacing)).fold(1.0, f64::min);
        let open = 1.0 - 0.5 * (1.0 - gap.max(0.0)).powi(2);
        Wetting { share: (wetting.share / (FULL * open)).min(1.0), ..*wetting }
    };
    state.positions.iter().zip(wettings).map(correct).collect()
}

/// What a step needs besides the ropes and cloths.
#[derive(Clone, Copy)]
pub(crate) struct FlexibleStep<'a> {
    pub around: Surroundings<'a>,
    /// For the points of all of them, in order.
    pub wettings: &'a [Wetting],
    pub medium: Medium,
    pub pull: Option<NodePull>,
    pub dt: f64,
    pub max_speed: f64,
}

impl FlexibleStep<'_> {
    pub(crate) fn take(mut self, specs: &[FlexibleSpec], states: &mut [FlexibleState]) -> Vec<SolidImpulse> {
        let mut partners = Vec::new();
        let mut steppers = Vec::new();
        for (spec, state) in specs.iter().zip(states) {
            let wettings = self.wettings.split_off(..spec.points.len()).expect("each point has a wetting");
            steppers.push(Stepper::new(
                spec,
                state,
                wettings,
                self.medium,
                self.around,
                self.dt,
                &mut partners,
            ));
        }
        let mut pin_counts = vec![0.0; partners.len()];
        steppers.iter().flat_map(|stepper| &stepper.holds).for_each(|hold| pin_counts[hold.partner] += 1.0);
        let stable = steppers
            .iter()
            .map(|stepper| stepper.stable_substep(&partners, &pin_counts))
            .fold(self.dt, f64::min);
        let count = (self.dt / stable).ceil();
        let dt = self.dt / count;
        for _ in 0..count as u64 {
            partners.iter_mut().for_each(|partner| partner.accelerate(dt));
            steppers.iter_mut().for_each(|stepper| stepper.kick(&mut partners, dt));
            if let Some(pull) = self.pull {
                steppers[pull.flexible].pull(pull, dt);
            }
            steppers.iter_mut().for_each(|stepper| stepper.collide(&mut partners, dt));
            steppers.iter_mut().for_each(|stepper| stepper.drift(&partners, dt));
        }
        steppers.into_iter().for_each(|stepper| stepper.finish(self.dt, self.max_speed));
        let result = |partner: Partner| SolidImpulse {
            solid: partner.solid,
            total: partner.impulse,
            of_contacts: partner.contact_impulse,
        };
        partners.into_iter().map(result).collect()
    }
}
