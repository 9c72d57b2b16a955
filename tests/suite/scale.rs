//! Precision does not depend on place or size, and memory follows the particles.

use meniscus_engine::Simulation;

use crate::all_pairs::{Physics, Scheme, assert_matches};
use crate::rig::{Desk, Rig, Row, assert_near, mean, melt, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 3] = named![
    a_far_cluster_behaves_as_at_the_origin,
    energy_an_atom_does_not_depend_on_size,
    a_drop_in_a_vast_box_runs
];

fn a_far_cluster_behaves_as_at_the_origin(rig: &Rig) {
    for (boundary, centre) in [("open", 0), ("open", 10_000), ("periodic", 10_000)] {
        let overrides = [
            &*format!("box={{ size = 20000, origin = [-10, -10, -10], boundary = '{boundary}' }}"),
            &format!(
                "fill=[{{ lattice = 'fcc', density = 0.9, temperature = 0.8, region.sphere = {{ center = [{centre}, {centre}, {centre}], radius = 5 }} }}]"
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
        assert_near(&format!("drift at {centre}, {boundary}"), drift / atoms, 0.0, 5e-5);
    }
}

/// The lattice sum of the melt's crystal, in double precision.
fn crystal_energy() -> f64 {
    let spacing = (4.0f64 / 0.8442).cbrt() / 2f64.sqrt();
    let shells = [(12.0, 1.0f64), (6.0, 2.0), (24.0, 3.0), (12.0, 4.0)];
    shells
        .iter()
        .map(|(count, square)| {
            count / 2.0 * crate::all_pairs::lennard_jones(1.0, 1.0, spacing * square.sqrt())
        })
        .sum()
}

fn assert_crystal(rig: &Rig, cells: u32) -> Simulation {
    let mut simulation =
        Simulation::new(&melt(cells, &["pair.lennard_jones.scheme=truncated"]), &rig.options().threads(0))
            .unwrap();
    let energy = simulation.measure().unwrap().potential() / (4.0 * f64::from(cells).powi(3));
    assert_near(&format!("energy an atom with {cells}³ cells"), energy / crystal_energy(), 1.0, 1e-6);
    simulation
}

fn energy_an_atom_does_not_depend_on_size(rig: &Rig) {
    for cells in [3, 4, 7, 20, 50] {
        assert_crystal(rig, cells);
    }
}

/// Cells for all of this box would take 300 GB, and 3e7 times that for the larger one.
fn a_drop_in_a_vast_box_runs(rig: &Rig) {
    for (size, boundary) in [("box.size=1e4", "periodic"), ("box.size=1e4", "wall"), ("box.size=2e6", "open")]
    {
        let desk = Desk::new();
        desk.run(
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
        .expect(0);
        assert_eq!(desk.json("out/summary.json")["steps"], 50);
    }
}

pub mod large {
    use super::*;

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
