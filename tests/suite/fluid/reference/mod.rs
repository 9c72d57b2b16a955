//! Checks single steps of each back end against the plain reference in `equations.rs`, particle by particle.
//!
//! The tolerances are bounds on `f32` rounding (`bounded.rs`). To show that they are tight, each test also
//! makes each term of the reference 1% too large in turn, and requires the comparison to fail.

mod bounded;
mod equations;

use glam::DVec3;
use meniscus_engine::Simulation;
use meniscus_engine::internal::{SphSnapshot, inspect_fluid};

use self::bounded::{Real, Vector};
use self::equations::{Physics, Step, Term};
use super::set_state::noise;
use crate::rig::{Rig, RowValues, scene};
use crate::{Test, named};

pub const TESTS: [Test; 9] = named![
    a_full_box_in_2d,
    a_full_box_in_3d,
    a_free_surface_and_a_free_body_in_2d,
    a_free_surface_and_a_free_body_in_3d,
    a_rough_floor_and_a_submerged_body_in_2d,
    a_rough_floor_and_a_submerged_body_in_3d,
    surface_tension_in_2d,
    surface_tension_in_3d,
    a_film_on_a_repellent_block,
];

const SPACING: f64 = 0.01;
const GRAVITY: f64 = 90.0;
/// The largest random displacement along each axis, in spacings.
const DISORDER: f64 = 0.17;
/// The compressive strain at the center of the squeezed region.
const SQUEEZE: f64 = 0.12;
/// The largest random velocity along each axis.
const AGITATION: f64 = 0.2;
/// The index of the scene's one solid, after the sides of the box.
const SOLID: usize = 6;

/// Sets of terms that act together.
#[derive(Clone, Copy, PartialEq)]
enum Regime {
    /// Morris's viscosity. The solid is driven.
    FullBox,
    /// Monaghan's viscosity. The solid is a free body near the surface.
    FreeSurface,
    /// A full box with the wall law on its floor. The solid is a free body, and has free slip.
    RoughFloor,
    /// Surface tension, and shifting along the surface. The solid is driven, and thin.
    SurfaceTension,
    /// The same at an obtuse contact angle, with only two layers of fluid over the solid.
    RepelledFilm,
}

impl Regime {
    fn has_surface_tension(self) -> bool {
        matches!(self, Self::SurfaceTension | Self::RepelledFilm)
    }

    /// The terms in which this regime must detect an error of 1%. Every term is in some regime.
    fn terms(self) -> Vec<Term> {
        use Term::*;
        let everywhere = [
            Gravity,
            ReferencePressure,
            ReferenceGradient,
            AcousticDamper,
            PressureGradient,
            KernelSum,
            Divergence,
            MovingBoundaryDivergence,
            DensityDiffusion,
            DiffusionHydrostatics,
            VolumeRelaxation,
            Overpacking,
            ForceOnSolid,
        ];
        let own: &[Term] = match self {
            Self::FullBox => &[
                BoundaryPressure,
                BoundaryHydrostatics,
                BoundaryAcceleration,
                BoundaryVelocity,
                GhostVelocity,
                MorrisViscosity,
                Shifting,
                AntiPairing,
            ],
            Self::FreeSurface => &[
                BoundaryVelocity,
                GhostVelocity,
                MonaghanViscosity,
                TorqueOnSolid,
                Shifting,
                WallSuction,
                LooseFluid,
            ],
            Self::RepelledFilm => return vec![ContactAngle, DisjoiningPressure],
            Self::RoughFloor => &[WallLaw, Archimedes],
            Self::SurfaceTension => &[
                MonaghanViscosity,
                Shifting,
                SurfaceShifting,
                SurfaceTension,
                CurvatureDepth,
                ContactAngle,
                ContactLineFriction,
                ShiftHydrostatics,
                MirroredPressure,
            ],
        };
        [&everywhere, own].concat()
    }
}

/// A box with periodic sides, a no-slip floor and a free-slip lid, and a moving block in the fluid. Gravity,
/// viscosity and surface tension are strong enough that no term is lost beside the others.
fn start(rig: &Rig, dimensions: usize, regime: Regime) -> (Simulation, Physics) {
    // Vectors are written for 3D. In 2D the middle component is dropped, and rotations are about z.
    let flat =
        |[x, y, z]: [f64; 3]| if dimensions == 3 { DVec3::new(x, y, z) } else { DVec3::new(x, z, 0.0) };
    let vector = |components: [f64; 3]| format!("{:?}", &flat(components).to_array()[..dimensions]);
    let rotation =
        |[x, y, z]: [f64; 3]| if dimensions == 3 { format!("{:?}", [x, y, z]) } else { y.to_string() };
    let physics = Physics {
        dimensions,
        period: flat([0.14, 0.1, 0.0]),
        spacing: SPACING,
        density: 1000.0,
        viscosity: match regime {
            Regime::RoughFloor => 1e-3,
            Regime::SurfaceTension | Regime::RepelledFilm => 1e-4,
            _ => 0.005,
        },
        surface_tension: if regime.has_surface_tension() { 10.0 } else { 0.0 },
        gravity: flat([4.0, -3.0, -GRAVITY]),
        has_free_surface: regime == Regime::FreeSurface || regime.has_surface_tension(),
        roughness: if regime == Regime::RoughFloor { 1.0 } else { 0.0 },
        contact_angle: if regime == Regime::RepelledFilm { 2.4 } else { 1.0 },
        has_thin_solid: regime.has_surface_tension(),
        body_volume: 0.04_f64.powi(dimensions as i32),
    };
    let driven = format!(
        "motion.sine = {{ amplitude = {}, angle = {}, period = 0.025 }}",
        vector([0.0005, 0.0003, -0.0004]),
        rotation([0.01, 0.02, -0.01])
    );
    let motion = match regime {
        Regime::FullBox | Regime::SurfaceTension | Regime::RepelledFilm => driven,
        Regime::FreeSurface | Regime::RoughFloor => format!(
            "density = 1500\nslip = {}\nvelocity = {}\nangular_velocity = {}",
            regime == Regime::RoughFloor,
            vector([0.1, -0.05, 0.05]),
            rotation([1.0, 3.0, -2.0])
        ),
    };
    let floor_and_lid = "['wall', 'slip_wall']";
    let boundary = if dimensions == 3 {
        format!("y = 'periodic', z = {floor_and_lid}")
    } else {
        format!("y = {floor_and_lid}")
    };
    // The corners of a bump on the surface have a high curvature.
    let bump = match regime {
        Regime::SurfaceTension | Regime::RepelledFilm => format!(
            "[[fill]]\nregion.box = {{ min = {}, max = {} }}",
            vector([0.08, 0.03, 0.11]),
            vector([0.12, 0.07, 0.14])
        ),
        _ => String::new(),
    };
    let lift = if matches!(regime, Regime::RepelledFilm | Regime::RoughFloor) { SPACING } else { 0.0 };
    // A body counts as submerged only well away from the floor and the lid.
    let depth = if regime == Regime::RoughFloor { 0.14 } else { 0.11 };
    let text = format!(
        "gravity = {gravity}
         [box]
         size = {size}
         boundary = {{ x = 'periodic', {boundary} }}
         roughness = {roughness}
         [fluid]
         spacing = {SPACING}
         viscosity = {viscosity}
         surface_tension = {surface_tension}
         contact_angle = {contact_angle}
         sound_speed = 10
         [[fill]]
         region.box = {{ min = {origin}, max = {fill} }}
         velocity = {fast}
         {bump}
         [[solid]]
         name = 'block'
         shape.box = {{ min = {block_min}, max = {block_max} }}
         {motion}
         [gauge.load]
         force = 'block'
         [[stage]]
         steps = 100
        ",
        gravity = vector([4.0, -3.0, -GRAVITY]),
        size = vector([0.14, 0.1, if physics.has_free_surface { 0.19 } else { depth }]),
        viscosity = physics.viscosity * physics.density,
        surface_tension = physics.surface_tension,
        roughness = physics.roughness,
        contact_angle = physics.contact_angle,
        // This only sets the reference speed, and with it the rate of volume relaxation.
        fast = vector([9.0, 0.0, 0.0]),
        origin = vector([0.0; 3]),
        fill = vector([0.14, 0.1, depth]),
        // Within a support radius of a periodic side, so that its pairs cross that side.
        block_min = vector([0.01, 0.03, 0.04 + lift].map(|x| if regime == Regime::FullBox {
            x - SPACING
        } else {
            x
        })),
        block_max = vector([0.05, 0.07, 0.08 + lift]),
    );
    let mut simulation = rig.start(&scene(&text, &[]));

    // The disorder leaves every particle clear of the distance at which solids would stop it. Away from the
    // block, the fluid is also squeezed beyond the threshold of overpacking.
    let mut positions = simulation.snapshot().unwrap().positions().to_vec();
    for (index, position) in positions.iter_mut().enumerate() {
        let point = DVec3::from(*position);
        let offset = point - flat([0.1, 0.05, 0.05]);
        let squeeze = -SQUEEZE * offset * (-offset.length_squared() / 0.03_f64.powi(2)).exp();
        *position = (point + squeeze + noise(index, 0, dimensions) * DISORDER * SPACING).into();
    }
    let velocities: Vec<_> =
        (0..positions.len()).map(|index| (noise(index, 1, dimensions) * AGITATION).to_array()).collect();
    simulation.set_positions(&positions).unwrap();
    simulation.set_velocities(&velocities).unwrap();
    (simulation, physics)
}

/// One value of a back end, beside the reference's.
struct Comparison {
    what: &'static str,
    index: usize,
    found: f64,
    expected: Real,
}

impl Comparison {
    /// The difference, as a fraction of the tolerance.
    fn mismatch(&self) -> f64 {
        (self.found - self.expected.value).abs() / self.expected.error.max(1e-30)
    }

    fn of_vectors(what: &'static str, index: usize, found: DVec3, expected: Vector) -> [Self; 3] {
        [0, 1, 2].map(|axis| Self { what, index, found: found[axis], expected: expected.0[axis] })
    }
}

/// A back end's step: its states before and after, and its force on the solid before.
struct Observed {
    before: SphSnapshot,
    after: SphSnapshot,
    force: DVec3,
}

impl Observed {
    fn take_step(simulation: &mut Simulation, dimensions: usize) -> Self {
        let row = simulation.measure().unwrap();
        let z = if dimensions == 3 { row.get("load.z") } else { 0.0 };
        let before = inspect_fluid(simulation).unwrap().unwrap();
        simulation.advance(1).unwrap();
        let after = inspect_fluid(simulation).unwrap().unwrap();
        Self { before, after, force: DVec3::new(row.get("load.x"), row.get("load.y"), z) }
    }

    /// Every result of the step. They are computed as they are asked for.
    fn compare<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = Comparison> + 'a {
        let values = step.boundary_values();
        let transport = step.transport_velocities();
        let markers = step.surface_markers(&values);
        let tension = step.surface_tension_kicks();

        let (force, torque) = step.load(&values, SOLID);
        let mut loads = Vec::from(Comparison::of_vectors("force on solid", SOLID, self.force, force));
        let [before, after] = [&self.before, &self.after].map(|state| state.solids[SOLID].angular_momentum);
        if let Some((before, after)) = before.zip(after) {
            let found = (after - before) / self.before.kick_dt;
            loads.extend(Comparison::of_vectors("torque on solid", SOLID, found, torque));
        }

        let fluid = self.after.particles.iter().enumerate().filter(|(_, particle)| particle.is_fluid());
        loads.into_iter().chain(fluid.flat_map(move |(index, particle)| {
            let scalar = |what, found, expected| Comparison { what, index, found, expected };
            let velocity = step.kicked_velocity(&values, index) + tension[index];
            let displacement = step.displacement(&values, index);
            Comparison::of_vectors("velocity of particle", index, particle.velocity, velocity)
                .into_iter()
                .chain(Comparison::of_vectors(
                    "displacement of particle",
                    index,
                    step.found_displacement(index),
                    displacement,
                ))
                .chain([
                    scalar(
                        "pressure of particle",
                        particle.pressure,
                        step.pressure(&values, &transport, index),
                    ),
                    scalar(
                        "surface level of particle",
                        particle.surface_level.into(),
                        step.surface_level(&markers, index),
                    ),
                ])
        }))
    }

    #[track_caller]
    fn assert_matches(&self, step: &Step) {
        for comparison in self.compare(step) {
            let Comparison { what, index, found, expected: Real { value, error } } = comparison;
            assert!(comparison.mismatch() <= 1.0, "{what} {index}: {found:e} is not {value:e} ± {error:.1e}");
        }
    }
}

fn check(rig: &Rig, dimensions: usize, regime: Regime) {
    let (mut simulation, physics) = start(rig, dimensions, regime);
    // Three steps roughen the pressures, find the free surface and give the solid an acceleration.
    simulation.advance(3).unwrap();
    let first = Observed::take_step(&mut simulation, dimensions);
    let mut step = Step::new(physics, &first.before, &first.after);
    first.assert_matches(&step);

    let is_missed = |&term: &Term| {
        step.wrong_term = Some(term);
        first.compare(&step).all(|comparison| comparison.mismatch() <= 1.0)
    };
    let missed: Vec<_> = regime.terms().into_iter().filter(is_missed).collect();
    assert!(missed.is_empty(), "an error of 1% in these terms would pass: {missed:?}");

    // By now the particles have moved from where the lists were built.
    simulation.advance(2).unwrap();
    let later = Observed::take_step(&mut simulation, dimensions);
    later.assert_matches(&Step::new(physics, &later.before, &later.after));
}

fn a_full_box_in_2d(rig: &Rig) {
    check(rig, 2, Regime::FullBox);
}

fn a_full_box_in_3d(rig: &Rig) {
    check(rig, 3, Regime::FullBox);
}

fn a_free_surface_and_a_free_body_in_2d(rig: &Rig) {
    check(rig, 2, Regime::FreeSurface);
}

fn a_free_surface_and_a_free_body_in_3d(rig: &Rig) {
    check(rig, 3, Regime::FreeSurface);
}

fn a_rough_floor_and_a_submerged_body_in_2d(rig: &Rig) {
    check(rig, 2, Regime::RoughFloor);
}

fn a_rough_floor_and_a_submerged_body_in_3d(rig: &Rig) {
    check(rig, 3, Regime::RoughFloor);
}

fn surface_tension_in_2d(rig: &Rig) {
    check(rig, 2, Regime::SurfaceTension);
}

fn surface_tension_in_3d(rig: &Rig) {
    check(rig, 3, Regime::SurfaceTension);
}

fn a_film_on_a_repellent_block(rig: &Rig) {
    check(rig, 3, Regime::RepelledFilm);
}
