//! The reference for pair forces: all pairs in double precision, with forces by finite differences.

use glam::{DMat3, DVec3};
use meniscus_engine::{Frame, Simulation};

#[derive(Clone, Copy, Debug)]
pub enum Scheme {
    Truncated,
    Shifted,
    ForceShifted,
}

impl Scheme {
    pub const ALL: [Self; 3] = [Self::Truncated, Self::Shifted, Self::ForceShifted];

    pub fn name(self) -> &'static str {
        ["truncated", "shifted", "force_shifted"][self as usize]
    }
}

pub struct Physics<'a> {
    /// The pair energy by the two species and their distance, without a cutoff.
    pub energy: &'a dyn Fn(usize, usize, f64) -> f64,
    pub cutoff: &'a dyn Fn(usize, usize) -> f64,
    pub scheme: Scheme,
    pub periodic: [bool; 3],
    /// The external energy (walls and gravity) of a particle, by its index and position.
    pub field: &'a dyn Fn(usize, DVec3) -> f64,
    /// The particles from this index on are frozen, and do not act on each other.
    pub first_frozen: usize,
}

pub fn lennard_jones(sigma: f64, epsilon: f64, r: f64) -> f64 {
    4.0 * epsilon * ((sigma / r).powi(12) - (sigma / r).powi(6))
}

impl Physics<'_> {
    /// The `melt` scene: one Lennard-Jones species, truncated at 2.5, in a periodic box.
    pub const PLAIN: Physics<'static> = Physics {
        energy: &|_, _, r| lennard_jones(1.0, 1.0, r),
        cutoff: &|_, _| 2.5,
        scheme: Scheme::Truncated,
        periodic: [true; 3],
        field: &|_, _| 0.0,
        first_frozen: usize::MAX,
    };
}

/// The first and second derivatives, by central differences.
fn derivatives(f: impl Fn(f64) -> f64, x: f64) -> (f64, f64) {
    const H: f64 = 1e-5;
    let (below, above) = (f(x - H), f(x + H));
    ((above - below) / (2.0 * H), (above + below - 2.0 * f(x)) / (H * H))
}

/// A reference sum, and a bound on the error that single precision may add to it.
#[derive(Clone, Copy, Default)]
struct Bounded<T> {
    value: T,
    tolerance: f64,
}

/// In cutoffs. Coordinates relative to a tile reach 8 cutoffs, where the spacing of `f32` is 5e-7, and a
/// distance collects up to four such errors.
const DISTANCE_ERROR: f64 = 2e-6;
/// Covers a dozen roundings in the pair arithmetic, or the error of the spline table.
const RELATIVE_ERROR: f64 = 3e-6;

/// Asserts that the forces and the potential energy match the reference at the current positions.
#[track_caller]
pub fn assert_matches(simulation: &mut Simulation, physics: &Physics) -> Frame {
    let frame = simulation.snapshot().unwrap();
    let points: Vec<_> = frame.positions().iter().map(|&point| DVec3::from(point)).collect();
    let cell = frame.cell().map_or(DMat3::IDENTITY, |cell| DMat3::from_cols_array_2d(&cell));
    let inverse = cell.inverse();
    let periodic_mask = DVec3::from(physics.periodic.map(f64::from));
    let species = |id: usize| frame.species()[id] as usize;
    let all_species = 0..frame.species_names().len();
    let longest = all_species
        .clone()
        .flat_map(|a| all_species.clone().map(move |b| (physics.cutoff)(a, b)))
        .fold(0.0, f64::max);
    let distance_error = DISTANCE_ERROR * longest;
    let mut forces = vec![Bounded::<DVec3>::default(); points.len()];
    let mut energy = Bounded::<f64>::default();

    for (i, &point) in points.iter().enumerate() {
        let field = (physics.field)(i, point);
        let along = DVec3::AXES.map(|axis| derivatives(|step| (physics.field)(i, point + step * axis), 0.0));
        forces[i].value -= DVec3::from(along.map(|derivatives| derivatives.0));
        forces[i].tolerance += along
            .iter()
            .map(|derivatives| RELATIVE_ERROR * derivatives.0.abs() + distance_error * derivatives.1.abs())
            .sum::<f64>();
        energy.value += field;
        energy.tolerance += RELATIVE_ERROR * field.abs()
            + distance_error * along.iter().map(|derivatives| derivatives.0.abs()).sum::<f64>();
        for (j, other) in points[..i.min(physics.first_frozen)].iter().enumerate() {
            let separation = point - other;
            let separation = separation - cell * ((inverse * separation).round() * periodic_mask);
            if separation.length_squared() > (longest + distance_error).powi(2) {
                continue;
            }
            let r = separation.length();
            let cutoff = (physics.cutoff)(species(i), species(j));
            if r > cutoff + distance_error {
                continue;
            }
            let raw = |r| (physics.energy)(species(i), species(j), r);
            let (shift, force_shift) = match physics.scheme {
                Scheme::Truncated => (0.0, 0.0),
                Scheme::Shifted => (raw(cutoff), 0.0),
                Scheme::ForceShifted => (raw(cutoff), derivatives(raw, cutoff).0),
            };
            let (slope, curvature) = derivatives(raw, r);
            let pair_energy = raw(r) - shift - (r - cutoff) * force_shift;
            let force_magnitude = slope - force_shift;
            // A pair within rounding of the cutoff may count or not.
            let relative = RELATIVE_ERROR + f64::from(r > cutoff - distance_error);
            for (id, sign) in [(i, -1.0), (j, 1.0)] {
                forces[id].value += sign * force_magnitude * separation / r;
                forces[id].tolerance += relative * (slope.abs() + force_shift.abs())
                    + distance_error * (curvature.abs() + force_magnitude.abs() / r);
            }
            energy.value += pair_energy;
            energy.tolerance += relative * (raw(r).abs() + shift.abs() + (cutoff * force_shift).abs())
                + distance_error * slope.abs();
        }
    }

    let step = frame.step();
    for (id, (&found, expected)) in frame.forces().iter().zip(forces).enumerate() {
        let error = (DVec3::from(found) - expected.value).length();
        assert!(
            error <= expected.tolerance + 1e-9,
            "step {step}, particle {id}: {found:?} is not {} ± {}",
            expected.value,
            expected.tolerance
        );
    }
    let found = simulation.measure().unwrap().potential();
    assert!(
        (found - energy.value).abs() <= energy.tolerance + 1e-9,
        "step {step}: energy {found} is not {} ± {}",
        energy.value,
        energy.tolerance
    );
    frame
}
