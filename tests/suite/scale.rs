//! Precision does not depend on position or system size, and memory grows with particles, not volume.

use glam::DVec3;
use meniscus_engine::Simulation;

use crate::all_pairs::{Physics, Scheme, assert_matches, lennard_jones};
use crate::rig::{Rig, RowValues, TestDir, assert_near, mean, melt, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_drop_is_bulk_liquid_inside,
    a_far_cluster_behaves_as_at_the_origin,
    energy_per_atom_does_not_depend_on_size,
    a_drop_in_a_vast_box_runs
];

fn a_far_cluster_behaves_as_at_the_origin(rig: &Rig) {
    for (boundary, center) in [("open", 0), ("open", 10_000), ("periodic", 10_000)] {
        let overrides = [
            &*format!("box={{ size = 20000, origin = [-10, -10, -10], boundary = '{boundary}' }}"),
            &format!(
                "fill=[{{ lattice = 'fcc', density = 0.9, temperature = 0.8, region.sphere = {{ center = [{center}, {center}, {center}], radius = 5 }} }}]"
            ),
            "pair.lennard_jones.scheme=force_shifted",
            "stage.0.steps=11000",
        ];
        let mut simulation = rig.start(&scene("melt", &overrides));
        simulation.advance(1000).unwrap();
        let energies: Vec<_> = rows(&mut simulation, 20).iter().map(|row| row.get("total")).collect();
        let physics =
            Physics { scheme: Scheme::ForceShifted, periodic: [boundary == "periodic"; 3], ..Physics::PLAIN };
        let atoms = assert_matches(&mut simulation, &physics).positions().len() as f64;
        let drift = mean(energies[400..].iter().copied()) - mean(energies[..100].iter().copied());
        assert_near(&format!("drift at {center}, {boundary}"), drift / atoms, 0.0, 5e-5);
    }
}

/// The lattice sum of the melt's crystal, in double precision.
fn crystal_energy() -> f64 {
    let spacing = (4.0f64 / 0.8442).cbrt() / 2f64.sqrt();
    let shells = [(12.0, 1.0f64), (6.0, 2.0), (24.0, 3.0), (12.0, 4.0)];
    shells.iter().map(|(count, square)| count / 2.0 * lennard_jones(1.0, 1.0, spacing * square.sqrt())).sum()
}

fn assert_crystal(rig: &Rig, cells: u32) -> Simulation {
    let mut simulation =
        Simulation::new(&melt(cells, &["pair.lennard_jones.scheme=truncated"]), &rig.options().threads(0))
            .unwrap();
    let energy = simulation.measure().unwrap().potential() / (4.0 * f64::from(cells).powi(3));
    assert_near(&format!("energy per atom with {cells}³ cells"), energy / crystal_energy(), 1.0, 1e-6);
    simulation
}

fn energy_per_atom_does_not_depend_on_size(rig: &Rig) {
    for cells in [3, 4, 7, 20, 50] {
        assert_crystal(rig, cells);
    }
}

/// A cell grid over all of this box would take 300 GB, and 3e7 times that for the larger box.
fn a_drop_in_a_vast_box_runs(rig: &Rig) {
    for (size, boundary) in [("box.size=1e4", "periodic"), ("box.size=1e4", "wall"), ("box.size=2e6", "open")]
    {
        let dir = TestDir::new();
        dir.run(
            rig,
            "droplet",
            "out",
            &[
                size,
                &format!("box.boundary={boundary}"),
                "fill.1={ positions = [[9000, 9000, 9000]] }",
                "stage=[{ steps = 50 }]",
            ],
        )
        .expect_status(0);
        assert_eq!(dir.json("out/summary.json")["steps"], 50);
    }
}

/// The mean potential energy of the particles within `radius` of the given centers, from their positions.
fn energy_around(positions: &[[f64; 3]], centers: &[DVec3], radius: f64) -> f64 {
    let pair = |r: f64| {
        if r > 0.0 && r < 2.5 { lennard_jones(1.0, 1.0, r) - lennard_jones(1.0, 1.0, 2.5) } else { 0.0 }
    };
    mean(centers.iter().flat_map(|&center| {
        let offsets = positions.iter().map(|&point| DVec3::from(point) - center);
        let near: Vec<_> =
            offsets.filter(|offset| offset.length_squared() < (radius + 2.5).powi(2)).collect();
        let inner = near.iter().filter(|offset| offset.length() < radius);
        inner
            .map(|&point_a| near.iter().map(|&point_b| pair(point_a.distance(point_b))).sum::<f64>() / 2.0)
            .collect::<Vec<_>>()
    }))
}

/// Compares the interior of `giant-droplet` with a periodic box of the same crystal under the same stage.
/// The samples must lie deeper than sound travels from the surface, which is 6 σ in 200 steps.
fn assert_bulk_inside(
    rig: &Rig,
    overrides: &[&str],
    steps: u64,
    centers: &[DVec3],
    radius: f64,
    tolerance: f64,
) {
    let options = rig.options().threads(0);
    let mut drop = Simulation::new(&scene("giant-droplet", overrides), &options).unwrap();
    assert_eq!(drop.advance(steps).unwrap(), steps);
    let inside = energy_around(drop.snapshot().unwrap().positions(), centers, radius);
    let crystal = "fill=[{ lattice = 'fcc', density = 0.79, cells = [24, 24, 24], temperature = 1.4 }]";
    let mut bulk =
        Simulation::new(&scene("giant-droplet", &["box={ boundary = 'periodic' }", crystal]), &options)
            .unwrap();
    bulk.advance(steps).unwrap();
    assert_near(
        "energy per molecule inside",
        inside,
        bulk.measure().unwrap().potential() / (4.0 * 24f64.powi(3)),
        tolerance,
    );
}

fn a_drop_is_bulk_liquid_inside(rig: &Rig) {
    let size = [
        "box={ origin = [-30, -30, -30], size = [60, 60, 60], boundary = 'periodic' }",
        "fill.0.region.sphere.radius=22",
        "fill.1.region.minus.sphere.radius=23",
    ];
    // Three times the noise of 3,000 molecules, whose energies spread by 0.5 and are shared in pairs.
    assert_bulk_inside(rig, &size, 200, &[DVec3::ZERO], 10.0, 0.04);
}

pub mod large {
    use super::*;

    pub const ON_GPU: [Test; 1] = named![the_giant_drop_is_bulk_liquid_inside];

    /// Needs a GPU with 80 GB. The tolerance is three times the noise of two samples of some 50,000
    /// molecules.
    fn the_giant_drop_is_bulk_liquid_inside(rig: &Rig) {
        let centers =
            [DVec3::ZERO, DVec3::Z * 380.0, DVec3::Z * -380.0, DVec3::X * 200.0, DVec3::splat(-200.0)];
        assert_bulk_inside(rig, &[], 1000, &centers, 15.0, 0.013);
    }

    pub const TESTS: [Test; 1] = named![more_than_four_billion_list_entries];

    /// 70 million atoms, each with 78 neighbors in its list.
    fn more_than_four_billion_list_entries(rig: &Rig) {
        let mut simulation = assert_crystal(rig, 260);
        simulation.advance(20).unwrap();
        let mut small = rig.start(&melt(30, &[]));
        small.advance(20).unwrap();
        assert_near(
            "temperature after 20 steps",
            simulation.measure().unwrap().get("temperature"),
            small.measure().unwrap().get("temperature"),
            0.005,
        );
    }
}
