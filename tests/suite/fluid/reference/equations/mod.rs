//! One SPH step from the equations of `docs/fluid-physics.md`: every pair, in `f64` and SI units.
//!
//! It shares no code or constant with the engine. It takes only the time step, the speed of sound and the
//! reference speed and length from it. Inlets, tools, cavitation and contacts between solids are not covered.

mod surface_tension;
mod walls;

use glam::DVec3;
use meniscus_engine::internal::{InspectedParticle, InspectedSolid, SphSnapshot};

use super::bounded::{ROUNDING, Real, Vector};

/// The error of each component of a separation, in support radii. The CPU rounds each position to 2⁻²⁰; a
/// GPU stages coordinates of up to 8 support radii as `f32`, which has steps of 2⁻²¹ there.
const SEPARATION_ERROR: f64 = 1.0 / (1 << 20) as f64;
/// The relative error of the CPU's approximate reciprocal in Monaghan's viscosity.
const RECIPROCAL_ERROR: f64 = 1.5 / 4096.0;
/// The relative error of a volume in the continuity pass, where its lowest 8 bits hold the surface marker.
const PACKED_VOLUME_ERROR: f64 = 255.0 * ROUNDING;
/// The error of a stored position in support radii: in a grid this small, 26 bits resolve a cell, which
/// is under two of them wide.
const POSITION_ERROR: f64 = 1.0 / (1 << 25) as f64;

/// The terms of the equations, each of which the test makes 1% too large in turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    BoundaryPressure,
    BoundaryHydrostatics,
    BoundaryAcceleration,
    BoundaryVelocity,
    GhostVelocity,
    WallLaw,
    ContactLineFriction,
    WallSuction,
    MirroredPressure,
    ReferencePressure,
    ReferenceGradient,
    Gravity,
    PressureGradient,
    MonaghanViscosity,
    MorrisViscosity,
    KernelSum,
    Shifting,
    AntiPairing,
    SurfaceShifting,
    SurfaceTension,
    CurvatureDepth,
    ContactAngle,
    DisjoiningPressure,
    Divergence,
    MovingBoundaryDivergence,
    DensityDiffusion,
    DiffusionHydrostatics,
    ShiftHydrostatics,
    VolumeRelaxation,
    Overpacking,
    LooseFluid,
    AcousticDamper,
    Archimedes,
    ForceOnSolid,
    TorqueOnSolid,
}

/// What the scene says.
#[derive(Clone, Copy)]
pub struct Physics {
    pub dimensions: usize,
    /// The box's length along each periodic axis, and 0 along the others.
    pub period: DVec3,
    pub spacing: f64,
    pub density: f64,
    /// Kinematic.
    pub viscosity: f64,
    pub surface_tension: f64,
    pub gravity: DVec3,
    pub has_free_surface: bool,
    /// Of the box's walls.
    pub roughness: f64,
    pub contact_angle: f64,
    pub has_thin_solid: bool,
    /// The volume of the scene's solid if it is a free body.
    pub body_volume: f64,
}

impl Physics {
    /// Twice the default smoothing length of 1.5 spacings.
    pub fn support_radius(&self) -> f64 {
        3.0 * self.spacing
    }

    pub fn minimum_image(&self, r: DVec3) -> DVec3 {
        DVec3::select(self.period.cmpgt(DVec3::ZERO), r - self.period * (r / self.period).round(), r)
    }

    /// Σ V f(r, t) over the sites of a lattice, with each row displaced by `shear` spacings from the last.
    fn lattice_sum(&self, shear: f64, f: impl Fn(DVec3, f64) -> f64) -> f64 {
        let layers = if self.dimensions == 3 { -4..=4 } else { 0..=0 };
        let mut sum = 0.0;
        for z in layers.map(f64::from) {
            for y in (-4..=4).map(f64::from) {
                for x in (-4..=4).map(f64::from) {
                    let r = DVec3::new(x + shear * y, y, z) * self.spacing;
                    sum += f(r, (1.0 - r.length() / self.support_radius()).max(0.0));
                }
            }
        }
        sum * self.spacing.powi(self.dimensions as i32)
    }
}

/// Particle j, within the support radius of particle i.
#[derive(Clone, Copy)]
struct Neighbor {
    j: usize,
    /// x_i − x_j.
    r: Vector,
    /// 1 − |r| / support radius.
    t: Real,
    /// V_j W.
    w: Real,
    /// V_j ∇W = −f r.
    f: Real,
}

/// Pressure and velocity as the momentum equation uses them: extrapolated ones for a boundary particle.
#[derive(Clone, Copy, Default)]
pub struct Values {
    pressure: Real,
    velocity: Vector,
    /// 1 for a boundary particle that has fluid close on both sides, or in a gap beside a free body.
    is_narrow: Real,
}

/// The step from one state of a back end to its next. Each pass starts from the back end's own results
/// where the states show them, so that the bounds on errors do not compound.
pub struct Step<'a> {
    physics: Physics,
    before: &'a SphSnapshot,
    after: &'a SphSnapshot,
    neighbors_before: Vec<Vec<Neighbor>>,
    neighbors_midway: Vec<Vec<Neighbor>>,
    neighbors_after: Vec<Vec<Neighbor>>,
    /// The part of gravity across the periodic axes.
    hydrostatic_gravity: DVec3,
    monaghan_viscosity: f64,
    morris_viscosity: f64,
    /// The distance from a wall at which the fluid's velocity is sampled.
    wall_distance: f64,
    /// The physical plus the numerical one.
    total_viscosity: f64,
    pub wrong_term: Option<Term>,
}

fn ramp(x: Real, from: f64, to: f64) -> Real {
    ((x - from) / (to - from)).clamp(0.0, 1.0)
}

/// Wendland's C2 kernel and its gradient, both normalized on a lattice, for every pair in range.
/// `error` is that of a separation, in support radii.
fn all_pairs(
    physics: &Physics,
    particles: &[InspectedParticle],
    points: &[DVec3],
    error: f64,
) -> Vec<Vec<Neighbor>> {
    let radius = physics.support_radius();
    let kernel_norm = kernel_norm(physics);
    let gradient_norm = gradient_norm(physics);
    let neighbor = |i: usize, j: usize| {
        if i == j || !(particles[i].is_fluid() || particles[j].is_fluid()) {
            return None;
        }
        let r = physics.minimum_image(points[i] - points[j]);
        (r.length() < radius * (1.0 + 2.0 * error)).then(|| {
            let r = Vector::from(r).give_or_take(error * radius);
            let t = (Real::from(1.0) - r.length() / radius).at_least(0.0);
            let w = t.powi(4) * (t * -4.0 + 5.0) * (kernel_norm * particles[j].volume);
            Neighbor { j, r, t, w, f: t.powi(3) * (gradient_norm * particles[j].volume) }
        })
    };
    (0..points.len()).map(|i| (0..points.len()).filter_map(|j| neighbor(i, j)).collect()).collect()
}

fn kernel_norm(physics: &Physics) -> f64 {
    1.0 / physics.lattice_sum(0.0, |_, t| t.powi(4) * (5.0 - 4.0 * t))
}

/// Makes the gradient of a linear field exact on a lattice.
fn gradient_norm(physics: &Physics) -> f64 {
    1.0 / physics.lattice_sum(0.0, |r, t| t.powi(3) * r.x * r.x)
}

impl<'a> Step<'a> {
    pub fn new(physics: Physics, before: &'a SphSnapshot, after: &'a SphSnapshot) -> Self {
        let points = |state: &SphSnapshot| state.particles.iter().map(|p| p.position).collect::<Vec<_>>();
        let midway: Vec<_> = (before.particles.iter().zip(&after.particles))
            .map(|(old, new)| old.position + physics.minimum_image(new.position - old.position) / 2.0)
            .collect();

        // Numerical viscosity tops the physical one up to α h c / (2 (d + 2)), with α = 0.01.
        let two_more = physics.dimensions as f64 + 2.0;
        let artificial = 0.01 * (physics.support_radius() / 2.0) * before.sound_speed / (2.0 * two_more);
        let capillary = 0.09 * (physics.surface_tension * physics.spacing / physics.density).sqrt();
        let numerical = (artificial.max(capillary) - physics.viscosity).max(0.0);
        // Monaghan's form is calibrated halfway between a sheared lattice and a glass.
        let shear = |r: DVec3, t: f64| t.powi(3) * (r.x * r.y).powi(2) / r.length_squared().max(1e-30);
        let calibration = (two_more * gradient_norm(&physics) * physics.lattice_sum(0.25, shear) + 1.0) / 2.0;
        let (monaghan, morris) = match physics.has_free_surface {
            true => (physics.viscosity / calibration, 0.0),
            false => (0.0, physics.viscosity),
        };
        let across_rows = |power: i32| {
            physics.lattice_sum(0.25, |r, t| {
                let share =
                    if physics.has_free_surface { r.x * r.x / r.length_squared().max(1e-30) } else { 1.0 };
                t.powi(3) * share * r.y.abs().powi(power)
            })
        };
        Self {
            wall_distance: across_rows(2) / across_rows(1) / 2.0,
            total_viscosity: physics.viscosity + numerical,
            neighbors_before: all_pairs(&physics, &before.particles, &points(before), SEPARATION_ERROR),
            // Half a displacement is added to each position, with a second rounding.
            neighbors_midway: all_pairs(&physics, &before.particles, &midway, 3.0 * SEPARATION_ERROR),
            neighbors_after: all_pairs(&physics, &after.particles, &points(after), SEPARATION_ERROR),
            hydrostatic_gravity: DVec3::select(
                physics.period.cmpgt(DVec3::ZERO),
                DVec3::ZERO,
                physics.gravity,
            ),
            monaghan_viscosity: monaghan + numerical,
            morris_viscosity: morris,
            wrong_term: None,
            physics,
            before,
            after,
        }
    }

    /// The factor on a term: 1, unless this is the term that is made wrong on purpose.
    fn factor(&self, term: Term) -> f64 {
        if self.wrong_term == Some(term) { 1.01 } else { 1.0 }
    }

    /// From a solid's center to one of its boundary particles.
    fn arm(&self, state: &SphSnapshot, i: usize, solid: usize) -> Vector {
        let arm = self.physics.minimum_image(state.particles[i].position - state.solids[solid].center);
        Vector::from(arm).give_or_take(4.0 * ROUNDING * state.particles[i].position.length())
    }

    /// 1 in the bulk, and 0 near the free surface.
    fn bulk_weight(&self, i: usize) -> f64 {
        ((31.0 - f64::from(self.before.particles[i].surface_level)) / 30.0).clamp(0.0, 1.0)
    }

    /// The hydrostatic pressure over one support radius.
    fn head(&self) -> f64 {
        self.physics.density * self.hydrostatic_gravity.length() * self.physics.support_radius()
    }

    /// pᵢ + pⱼ. Where there are thin solids, a boundary particle mirrors the fluid particle's pressure.
    fn pair_pressure(&self, values: &[Values], i: usize, n: &Neighbor) -> Real {
        let particles = &self.before.particles;
        if !self.physics.has_thin_solid || (particles[i].is_fluid() && particles[n.j].is_fluid()) {
            return values[i].pressure + values[n.j].pressure;
        }
        let (fluid, towards_wall) = if particles[i].is_fluid() { (i, -1.0) } else { (n.j, 1.0) };
        let hydrostatic = n.r.dot(self.hydrostatic_gravity) * (towards_wall * self.physics.density);
        let mirrored = (values[fluid].pressure + hydrostatic) * self.factor(Term::MirroredPressure);
        values[fluid].pressure + self.held_by_wall(mirrored, self.bulk_weight(fluid).into())
    }

    /// The acceleration by the pair sum of a linear pressure field, which is `pressure` at particle i.
    fn linear_field_acceleration(&self, i: usize, pressure: Real, gradient: Vector) -> Vector {
        let term = |n: &Neighbor| n.r * (n.f * (pressure * 2.0 - n.r.dot(gradient)));
        self.neighbors_before[i].iter().map(term).sum::<Vector>() / self.physics.density
    }

    /// The acceleration of a fluid or boundary particle by pressure and viscosity.
    fn pair_acceleration(&self, values: &[Values], i: usize) -> Vector {
        let particles = &self.before.particles;
        let monaghan = 2.0 * (self.physics.dimensions as f64 + 2.0) * self.monaghan_viscosity;
        let morris = 2.0 * self.morris_viscosity;
        let term = |n: &Neighbor| {
            let pressure = self.pair_pressure(values, i, n) / self.physics.density;
            let push = n.r * (pressure * self.factor(Term::PressureGradient));
            if particles[i].is_free_slip || particles[n.j].is_free_slip {
                return push * n.f;
            }
            let v = values[i].velocity - values[n.j].velocity;
            let radial = (v.dot(n.r) / n.r.dot(n.r)).give_or_take_fraction(RECIPROCAL_ERROR);
            let drag = n.r * radial * (monaghan * self.factor(Term::MonaghanViscosity))
                + v * (morris * self.factor(Term::MorrisViscosity));
            (push - drag) * n.f
        };
        self.neighbors_before[i].iter().map(term).sum()
    }

    /// The velocity of a fluid particle after the momentum equation.
    pub fn kicked_velocity(&self, values: &[Values], i: usize) -> Vector {
        let gravity = self.physics.gravity * self.factor(Term::Gravity);
        // In the bulk, the pair sum of a hydrostatic reference pressure gives way to its exact gradient.
        let pressure = self.before.particles[i].pressure;
        let threshold = if self.physics.has_free_surface { self.head() } else { 0.0 };
        let reference = ((Real::from(pressure) - threshold) * 1.25).at_least(0.0).at_most(pressure)
            * (self.bulk_weight(i) * self.factor(Term::ReferencePressure));
        let share = self.bulk_weight(i) * (pressure.abs() / self.head()).min(1.0);
        let exact = Vector::from(self.hydrostatic_gravity) * share;
        let gradient = exact * (self.physics.density * self.factor(Term::ReferenceGradient));
        let correction = self.linear_field_acceleration(i, reference, gradient) + exact;
        values[i].velocity + (self.pair_acceleration(values, i) + gravity - correction) * self.before.kick_dt
    }

    /// The fluid's force on a solid, and its torque about the solid's center.
    pub fn load(&self, values: &[Values], solid: usize) -> (Vector, Vector) {
        let particles = &self.before.particles;
        let own = || (0..particles.len()).filter(|&i| particles[i].solid == Some(solid));
        // For a submerged body, the pair sum of the ambient pressure gives way to Archimedes' force.
        let InspectedSolid { submergence, ambient_pressure, angular_velocity, .. } =
            self.before.solids[solid];
        let weight = Vector::from(self.hydrostatic_gravity * self.physics.density);
        let buoyancy = weight * (-submergence * self.physics.body_volume * self.factor(Term::Archimedes));
        let force = |i: usize| {
            let ambient = self.arm(self.before, i, solid).dot(weight) + ambient_pressure;
            // Morris's viscosity lacks the stress μ ∇vᵀ, which a turning wall has.
            let wetted: Vector = self.neighbors_before[i].iter().map(|n| n.r * n.f).sum();
            let viscosity = if particles[i].is_free_slip { 0.0 } else { self.morris_viscosity };
            let turning = Vector::from(angular_velocity).cross(wetted) * (2.0 * viscosity);
            (self.pair_acceleration(values, i) + turning
                - self.linear_field_acceleration(i, ambient, weight) * submergence)
                * (self.physics.density * particles[i].volume)
        };
        let torque = |i: usize| self.arm(self.before, i, solid).cross(force(i));
        (
            (own().map(force).sum::<Vector>() + buoyancy) * self.factor(Term::ForceOnSolid),
            own().map(torque).sum::<Vector>() * self.factor(Term::TorqueOnSolid),
        )
    }

    /// Σ V W, with the particle itself.
    fn kernel_sum(&self, i: usize) -> Real {
        let own = Real::from(self.before.particles[i].volume * kernel_norm(&self.physics));
        self.neighbors_before[i].iter().map(|n| n.w).chain([own]).sum::<Real>() * self.factor(Term::KernelSum)
    }

    /// Minus the gradient of the concentration, per support radius.
    fn concentration_gradient(&self, i: usize) -> Vector {
        let anti_pairing = |t: Real| t.powi(6) * (3.0 * self.factor(Term::AntiPairing)) + 1.0;
        let terms = self.neighbors_before[i].iter().map(|n| n.r * (n.f * anti_pairing(n.t)));
        terms.sum::<Vector>() * self.physics.support_radius()
    }

    /// For each particle, a whole number that is positive at the free surface.
    pub fn surface_markers(&self, values: &[Values]) -> Vec<Real> {
        let marker = |i: usize| {
            if !self.before.particles[i].is_fluid() {
                return values[i].is_narrow * 128.0;
            }
            let by_sum = (Real::from(0.88) - self.kernel_sum(i)) * 5.0;
            let by_gradient = self.concentration_gradient(i).length() - 0.8;
            let marker = match self.bulk_weight(i) {
                1.0 => (Real::from(0.78) - self.kernel_sum(i)) * 5.0,
                _ => by_sum + (by_gradient - by_sum).at_least(0.0),
            };
            (marker * 80.0 + 0.5).floor().clamp(0.0, 255.0) * f64::from(self.physics.has_free_surface)
        };
        (0..values.len()).map(marker).collect()
    }

    /// How near the free surface a fluid particle is, for the next step.
    pub fn surface_level(&self, markers: &[Real], i: usize) -> Real {
        // The CPU takes a particle to be 10⁻⁴ support radii from itself.
        let own = markers[i].give_or_take_fraction(1e-4);
        let exposure = self.neighbors_midway[i].iter().map(|n| n.t * markers[n.j]).chain([own]).sum::<Real>();
        let level = (exposure * 5.0 + 1.5).floor().at_most(31.0);
        let deficit = ((Real::from(1.0) - self.kernel_sum(i)) * 100.0).floor().clamp(0.0, 32.0);
        level + deficit * (level - 30.5).is_positive()
    }

    /// The displacement of a fluid particle by particle shifting.
    fn shift(&self, values: &[Values], i: usize) -> Vector {
        let Physics { spacing, density, surface_tension, .. } = self.physics;
        let ceiling = 0.1 * self.physics.support_radius();
        let particles = &self.before.particles;
        let neighbors = || self.neighbors_before[i].iter();

        let gradient = self.concentration_gradient(i);
        let strain2 = |n: &Neighbor| n.f * (values[i].velocity - values[n.j].velocity).dot(n.r).powi(2);
        let speed =
            neighbors().map(strain2).sum::<Real>().sqrt() * 16.0 / (gradient.length() / 0.03).at_least(1.0);
        let capillary = (0.5 * (surface_tension / (density * spacing)).sqrt() * self.before.dt).min(ceiling);
        let length = (speed * self.before.dt + capillary).at_most(ceiling);
        let in_bulk = gradient * (length * (self.bulk_weight(i) * self.factor(Term::Shifting)));

        // A shortfall of the kernel sum of up to 2% is disorder.
        let deficit = |k: usize| f64::from(particles[k].surface_level.saturating_sub(31 + 2));
        let fluid = neighbors().filter(|n| particles[n.j].is_fluid());
        let normal =
            fluid.map(|n| n.r * (n.f * (deficit(i) - deficit(n.j)))).sum::<Vector>().normalize_or_zero();
        let weight = ramp(self.kernel_sum(i), 0.55, 0.7)
            * ((1.0 - self.bulk_weight(i)) * self.factor(Term::SurfaceShifting));
        let shift = in_bulk + (gradient - normal * gradient.dot(normal)) * (weight * capillary);
        shift / (shift.length() / (0.05 * spacing)).at_least(1.0)
    }

    /// The displacement of a fluid particle in the step.
    pub fn displacement(&self, values: &[Values], i: usize) -> Vector {
        let displacement = self.kicked_velocity(values, i) * self.before.dt + self.shift(values, i);
        displacement.give_or_take(POSITION_ERROR * self.physics.support_radius())
    }

    /// The displacement that the back end gave a particle.
    pub fn found_displacement(&self, i: usize) -> DVec3 {
        self.physics.minimum_image(self.after.particles[i].position - self.before.particles[i].position)
    }

    /// The velocity of every particle in the continuity equation.
    pub fn transport_velocities(&self) -> Vec<Vector> {
        let dt = self.before.dt;
        let velocity = |i: usize| match self.before.particles[i].solid {
            None => {
                let displacement = Vector::from(self.found_displacement(i));
                displacement.give_or_take(POSITION_ERROR * self.physics.support_radius()) / dt
            }
            Some(owner) => {
                let solid = &self.after.solids[owner];
                let omega = Vector::from(solid.angular_velocity);
                let arm = self.arm(self.after, i, owner);
                let midway = arm - omega.cross(arm) * (dt / 2.0);
                (omega.cross(midway) + solid.velocity) * self.factor(Term::MovingBoundaryDivergence)
            }
        };
        (0..self.before.particles.len()).map(velocity).collect()
    }

    /// The pressure of a fluid particle after the step.
    pub fn pressure(&self, values: &[Values], transport: &[Vector], i: usize) -> Real {
        let SphSnapshot { particles, dt, sound_speed, reference_speed, length_scale, .. } = self.before;
        let weight = self.hydrostatic_gravity * self.physics.density;
        let bulk_modulus = self.physics.density * sound_speed * sound_speed;
        let neighbors = || self.neighbors_midway[i].iter();
        let f = |n: &Neighbor| n.f.give_or_take_fraction(PACKED_VOLUME_ERROR);

        let divergence: Real = neighbors().map(|n| f(n) * (transport[i] - transport[n.j]).dot(n.r)).sum();
        let excess_pressure = |n: &Neighbor| {
            let hydrostatic = n.r.dot(weight) * self.factor(Term::DiffusionHydrostatics);
            values[n.j].pressure - values[i].pressure + hydrostatic
        };
        let fluid = neighbors().filter(|n| particles[n.j].is_fluid());
        let laplacian = fluid.map(|n| f(n) * excess_pressure(n)).sum::<Real>() * 2.0;
        let diffusivity = 0.1 * (self.physics.support_radius() / 2.0) * sound_speed;

        let shift = (transport[i] - self.kicked_velocity(values, i)) * *dt;
        let damping = particles[i].damping_pressure;
        let pressure =
            values[i].pressure - damping + shift.dot(weight) * self.factor(Term::ShiftHydrostatics);

        // Volume errors relax into pressure, and overpacking beyond 5% sets a floor on it at once.
        let kernel_sum = self.kernel_sum(i);
        let volume_error = match self.physics.has_free_surface {
            true => {
                (kernel_sum - 1.005).at_least(0.0)
                    + (kernel_sum - 0.995 - pressure.at_most(0.0) / bulk_modulus).at_most(0.0)
                        * self.bulk_weight(i)
            }
            false => kernel_sum - 1.0 - pressure / bulk_modulus,
        };
        let relaxation = (0.1 * reference_speed / length_scale).min(0.01 / dt);
        // Fluid that is looser than a free surface explains loses its pressure.
        let deficit = Real::from(1.0) - kernel_sum;
        let is_loose = (deficit - self.concentration_gradient(i).length() * 0.35 - 0.03).is_positive();
        let most = deficit * (5.0 * bulk_modulus * relaxation * dt);
        let relief = (most - (most - pressure.at_least(0.0)).at_least(0.0))
            * is_loose
            * (f64::from(self.physics.has_free_surface) * self.factor(Term::LooseFluid));
        let overpacking = kernel_sum - 1.055;
        let floor = overpacking * (0.5 * bulk_modulus * self.factor(Term::Overpacking));
        let pressure = pressure + (floor - pressure).at_least(0.0) * overpacking.is_positive();

        let rate = volume_error * (bulk_modulus * relaxation * self.factor(Term::VolumeRelaxation))
            - divergence * (bulk_modulus * self.factor(Term::Divergence))
            + laplacian * (diffusivity * self.factor(Term::DensityDiffusion));
        let rise = divergence * (-bulk_modulus * dt * self.factor(Term::AcousticDamper));
        pressure - relief + rate * *dt + rise * 0.2 + 0.8 * damping
    }
}
