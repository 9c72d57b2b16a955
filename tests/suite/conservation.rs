//! Conservation of energy and momentum in NVE, and energy minimization.

use glam::DVec3;

use crate::rig::{Rig, RowValues, assert_contains, assert_near, mean, melt, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 7] = named![
    nve_conserves_energy_with_shifted_forces,
    nve_conserves_energy_with_a_spline_table,
    walls_gravity_and_frozen_particles_conserve_energy,
    colliding_drops_conserve_momentum,
    free_fall_is_exact_across_a_change_of_time_step,
    the_minimizer_finds_the_icosahedron,
    the_minimizer_removes_overlaps_and_keeps_velocities,
];

const SMOOTH: &str = "pair.lennard_jones.scheme=force_shifted";

/// The change in total energy per atom over a run, from the means of its first and last tenths.
fn drift(rig: &Rig, steps: u64, pair: &str) -> f64 {
    let mut simulation = rig.start(&melt(6, &[pair, &format!("stage.0.steps={}", steps + 2000)]));
    simulation.advance(2000).unwrap();
    let energies: Vec<_> =
        rows(&mut simulation, steps / 1000).iter().map(|row| row.get("total") / 864.0).collect();
    (mean(energies[900..].iter().copied()) - mean(energies[..100].iter().copied())) / 0.9
}

fn nve_conserves_energy_with_shifted_forces(rig: &Rig) {
    assert_near("drift over 100,000 steps", drift(rig, 100_000, SMOOTH), 0.0, 1e-4);
}

fn nve_conserves_energy_with_a_spline_table(rig: &Rig) {
    let pair =
        "pair={ morse = { depth = 1, alpha = 5.5, r0 = 1.12, cutoff = 2.5, scheme = 'force_shifted' } }";
    assert_near("drift over 20,000 steps", drift(rig, 20_000, pair), 0.0, 1e-4);
}

fn walls_gravity_and_frozen_particles_conserve_energy(rig: &Rig) {
    let overrides = [
        SMOOTH,
        "box.size=[22.4, 40]",
        "box.boundary.x=wall",
        "gravity=[0.01, -0.3]",
        "wall.cutoff=5",
        "fill.1={ species = 'Ar', lattice = 'square', density = 0.6, temperature = 1, region.box = { min = [0, 10], max = [22.4, 30] } }",
        "stage=[{ steps = 10000, dt = 0.002 }]",
    ];
    let mut simulation = rig.start(&scene("crystal-2d", &overrides));
    let first = simulation.measure().unwrap();
    let rows = rows(&mut simulation, 100);
    let gained = rows.iter().map(|row| row.kinetic()).fold(0.0, f64::max) - first.kinetic();
    assert!(gained > 100.0, "the fall should turn much of the energy into motion: {gained}");
    let worst = rows.iter().map(|row| (row.get("total") - first.get("total")).abs()).fold(0.0, f64::max);
    assert_near("energy error over energy exchanged", worst / gained, 0.0, 1e-3);
}

fn colliding_drops_conserve_momentum(rig: &Rig) {
    let mut simulation = rig.start(&scene(
        "drop-collision",
        &["fill.0.region.sphere={ center = [33, 21, 15], radius = 4 }", "fill.1.region.sphere.radius=4"],
    ));
    let mut moments = || {
        let frame = simulation.snapshot().unwrap();
        simulation.advance(3000).unwrap();
        let momenta = frame
            .velocities()
            .iter()
            .zip(frame.species())
            .map(|(&v, &species)| DVec3::from(v) * [1.0, 2.1][species as usize]);
        momenta.zip(frame.positions()).fold((DVec3::ZERO, DVec3::ZERO), |sum, (p, &r)| {
            (sum.0 + p, sum.1 + (DVec3::from(r) - DVec3::new(40.0, 22.0, 15.0)).cross(p))
        })
    };
    let (before, after) = (moments(), moments());
    // Each drop brings a momentum of about 200, and together an angular momentum of about 400.
    assert_near("change of momentum", after.0.distance(before.0), 0.0, 2e-3);
    assert_near("change of angular momentum", after.1.distance(before.1), 0.0, 2e-2);
}

fn free_fall_is_exact_across_a_change_of_time_step(rig: &Rig) {
    let overrides = [
        "box={ boundary = 'open' }",
        "gravity=[0, 0, -2]",
        "fill=[{ positions = [[0, 0, 0]], velocity = [1, 0, 3] }]",
        "stage=[{ duration = 4, dt = 0.01 }, { duration = 6, dt = 0.002 }]",
    ];
    let mut simulation = rig.start(&scene("melt", &overrides));
    assert_eq!(simulation.advance(u64::MAX).unwrap(), 3400);
    let frame = simulation.snapshot().unwrap();
    assert_near("time", frame.time(), 10.0, 1e-12);
    // Each of the 6,800 half kicks rounds the velocity by up to 1e-6, and the errors are correlated.
    assert_near(
        "position",
        DVec3::from(frame.positions()[0]).distance(DVec3::new(10.0, 0.0, -70.0)),
        0.0,
        1e-2,
    );
    assert_near(
        "velocity",
        DVec3::from(frame.velocities()[0]).distance(DVec3::new(1.0, 0.0, -17.0)),
        0.0,
        3e-3,
    );
    assert_eq!(simulation.measure().unwrap().column("pressure"), None);
}

/// Thirteen atoms have their global minimum at −44.326801 (Wales and Doye 1997, doi:10.1021/jp970984n).
fn the_minimizer_finds_the_icosahedron(rig: &Rig) {
    let corners = [(0.7, 0.9), (-0.6, 1.0), (0.65, -1.1), (-0.7, -0.95)]
        .map(|(a, b)| format!("[0, {a}, {b}], [{b}, 0, {a}], [{a}, {b}, 0]"));
    let fill = format!("fill=[{{ positions = [[0.05, 0, 0], {}] }}]", corners.join(", "));
    let mut simulation = rig.start(&scene(
        "melt",
        &["box={ boundary = 'open' }", &fill, "stage=[{ minimize = { tolerance = 0.001 } }]"],
    ));
    let steps = simulation.advance(u64::MAX).unwrap();
    assert!((10..500).contains(&steps) && simulation.is_finished(), "{steps} steps");
    assert_near("energy", simulation.measure().unwrap().potential(), -44.326801, 3e-5);
    assert!(
        simulation.snapshot().unwrap().forces().iter().all(|&force| DVec3::from(force).length() <= 0.001)
    );
}

fn the_minimizer_removes_overlaps_and_keeps_velocities(rig: &Rig) {
    let start = |stages| {
        rig.start(&scene(
            "condensation",
            &["box.size=9", "fill.0.count=600", "fill.0.min_distance=0", stages],
        ))
    };
    let mut simulation = start("stage=[{ minimize = { tolerance = 1 } }, { steps = 200 }]");
    let first = simulation.measure().unwrap();
    let velocities = simulation.snapshot().unwrap().velocities().to_vec();
    assert!(first.potential() > 1e9);
    while simulation.snapshot().unwrap().velocities() == velocities {
        assert_eq!((simulation.measure().unwrap().time(), simulation.advance(1).unwrap()), (0.0, 1));
    }
    assert!(simulation.measure().unwrap().potential() < -5.0 * 600.0);
    assert_eq!(simulation.advance(u64::MAX).unwrap(), 199);

    let mut hurried = start("stage=[{ minimize = true, steps = 5 }]");
    hurried.advance(u64::MAX).unwrap();
    assert_contains(&hurried.take_warnings().concat(), &["stage.0 ended after 5 steps", "tolerance is 0.01"]);
}
