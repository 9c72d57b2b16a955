//! Lattices with a basis, their orientations, vacancies, alloys and polycrystals.

use glam::DVec3;
use meniscus_engine::Frame;

use super::{EV, copper, failure};
use crate::rig::{Rig, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const ONCE: [Test; 5] = named![
    every_lattice_has_its_nearest_neighbors,
    a_crystal_is_the_same_in_every_orientation,
    alloys_and_vacancies_have_exact_counts,
    a_polycrystal_fills_the_box_with_grains,
    mistakes_in_a_lattice_are_named,
];

const SOFT: &str = "
    units = 'reduced'
    species = { A = {}, B = {}, C = {} }
    pair.lennard_jones = { sigma = 0.1, epsilon = 1, cutoff = 0.3 }
    stage = [{ steps = 0 }]";

fn crystal(rig: &Rig, keys: &str) -> Frame {
    rig.start(&scene(SOFT, &[&format!("fill=[{{ lattice_constant = 1, cells = [3, 3, 3], {keys} }}]")]))
        .snapshot()
        .unwrap()
}

/// The offsets from an atom to all others, the nearest first, each with that atom's species.
fn offsets(frame: &Frame, id: usize) -> Vec<(DVec3, u32)> {
    let size = DVec3::from([0, 1, 2].map(|axis| frame.cell().unwrap()[axis][axis]));
    let offset = |other: usize| {
        let apart = DVec3::from(frame.positions()[other]) - DVec3::from(frame.positions()[id]);
        (apart - size * (apart / size).round(), frame.species()[other])
    };
    let mut all: Vec<_> = (0..frame.ids().len()).filter(|&other| other != id).map(offset).collect();
    all.sort_by(|a, b| a.0.length().total_cmp(&b.0.length()));
    all
}

fn every_lattice_has_its_nearest_neighbors(rig: &Rig) {
    let tetrahedral = 3f64.sqrt() / 4.0;
    let wurtzite = "lattice = { cell = [[1, 0, 0], [-0.5, 0.866025, 0], [0, 0, 1.632993]], basis = [[0.333333, 0.666667, 0], [0.666667, 0.333333, 0.5], [0.333333, 0.666667, 0.375], [0.666667, 0.333333, 0.875]] }, species = ['A', 'A', 'B', 'B']";
    for (keys, sites, count, distance, is_compound) in [
        ("lattice = 'diamond', species = 'A'", 8, 4, tetrahedral, false),
        ("lattice = 'zincblende', species = ['A', 'B']", 8, 4, tetrahedral, true),
        (
            "lattice = 'zincblende', species = ['A', 'B'], orientation = { x = [1, 1, -2], z = [1, 1, 1] }",
            12,
            4,
            tetrahedral,
            true,
        ),
        ("lattice = 'rocksalt', species = ['A', 'B']", 8, 6, 0.5, true),
        (
            "lattice = { basis = [[0, 0, 0], [0.5, 0.5, 0.5]] }, species = ['A', 'B']",
            2,
            8,
            2.0 * tetrahedral,
            true,
        ),
        ("lattice = 'hcp', c_over_a = 1.5, species = 'A'", 4, 6, (1.0 / 3.0 + 0.5625f64).sqrt(), false),
        (
            "lattice = 'hcp', orientation = { x = [0, 0, 0, 1], y = [2, -1, -1, 0] }, species = 'A'",
            4,
            12,
            1.0,
            false,
        ),
        (wurtzite, 8, 4, 0.375 * 1.632_993, true),
    ] {
        let frame = crystal(rig, keys);
        assert_eq!(frame.ids().len(), 27 * sites, "{keys}");
        for id in 0..frame.ids().len() {
            let near = offsets(&frame, id);
            assert!(near[count].0.length() > 1.04 * distance, "{keys}");
            for (offset, species) in &near[..count] {
                assert_near(keys, offset.length(), distance, 1e-5);
                assert_eq!(*species != frame.species()[id], is_compound, "{keys}");
            }
        }
    }
}

fn a_crystal_is_the_same_in_every_orientation(rig: &Rig) {
    for (orientation, periods) in [
        ("{ x = [1, -1, 0], y = [1, 1, -2], z = [1, 1, 1] }", [0.5, 1.5, 3.0]),
        ("{ z = [2, 2, 0] }", [1.0, 0.5, 0.5]),
        ("{ x = [3, 1, 0], z = [0, 0, 1] }", [2.5, 2.5, 1.0]),
    ] {
        let mut simulation =
            rig.start(&copper(&["fill.0.cells=[5, 5, 5]", &format!("fill.0.orientation={orientation}")]));
        let frame = simulation.snapshot().unwrap();
        for (axis, square) in periods.into_iter().enumerate() {
            assert_near(
                orientation,
                frame.cell().unwrap()[axis][axis],
                5.0 * 0.3615 * f64::sqrt(square),
                1e-9,
            );
        }
        frame.energies().iter().for_each(|energy| assert_near(orientation, energy / EV, -3.540_218, 2e-5));
    }
}

fn alloys_and_vacancies_have_exact_counts(rig: &Rig) {
    let counts = |frame: &Frame| {
        [0, 1, 2].map(|species| frame.species().iter().filter(|&&own| own == species).count())
    };
    let alloy = crystal(rig, "lattice = 'zincblende', species = [{ A = 3, B = 1 }, 'C']");
    assert_eq!(counts(&alloy), [81, 27, 108]);
    assert!((0..216).all(|id| (offsets(&alloy, id)[0].1 == 2) != (alloy.species()[id] == 2)));
    for (vacancies, left) in [("7", 101), ("0.25", 81)] {
        assert_eq!(
            counts(&crystal(rig, &format!("lattice = 'fcc', species = 'A', vacancies = {vacancies}")))[0],
            left
        );
    }
}

fn a_polycrystal_fills_the_box_with_grains(rig: &Rig) {
    for (grains, boundary) in [(1, "periodic"), (2, "open"), (7, "periodic")] {
        let keys = [
            "fill.0.cells=[20, 17, 14]",
            &format!("fill.0.grains={grains}"),
            &format!("box.boundary={boundary}"),
            "output.per_atom=structure",
        ];
        let frame = rig.start(&copper(&keys)).snapshot().unwrap();
        // Each boundary loses about a third of a layer of atoms.
        assert_near("density", frame.ids().len() as f64 / (4.0 * 20.0 * 17.0 * 14.0), 0.965, 0.035);
        let is_fcc: Vec<_> = frame.field("structure").unwrap().iter().map(|&own| own == 1.0).collect();
        assert_near(
            "fcc",
            is_fcc.iter().filter(|&&own| own).count() as f64 / is_fcc.len() as f64,
            0.72,
            0.15,
        );
        // A cubic crystal's Σ x⁴ over its bonds' directions tells its orientation.
        let mut orientations = Vec::new();
        for id in (0..is_fcc.len()).step_by(150) {
            let near = offsets(&frame, id);
            assert!(boundary == "open" || near[0].0.length() > 0.19);
            orientations.extend(
                is_fcc[id].then(|| near[..12].iter().map(|own| own.0.normalize().x.powi(4)).sum::<f64>()),
            );
        }
        orientations.sort_by(f64::total_cmp);
        // An atom at a boundary may pass for fcc with a neighbor from the other grain.
        let alike = orientations.chunk_by(|a, b| b - a < 1e-4);
        assert_eq!(alike.filter(|alike| alike.len() > 1).count(), grains);
    }
}

fn mistakes_in_a_lattice_are_named(rig: &Rig) {
    for (keys, phrase) in [
        (&["fill.0.orientation={ x = [1, 1, 0], y = [0, 1, 1] }"][..], "along x and y are not perpendicular"),
        (&["fill.0.orientation={ x = [0, 1, 0], y = [1, 0, 0], z = [0, 0, 1] }"], "left-handed"),
        (&["fill.0.orientation.x=[0, 0, 0]"], "no direction"),
        (&["fill.0.lattice=hcp", "fill.0.orientation.x=[1, 0, 0]"], "four indices"),
        (&["fill.0.lattice=zincblende", "fill.0.species=Cu"], "two sublattices"),
        (&["fill.0.species=['Cu', 'Cu']"], "a lattice with several sublattices"),
        (&["fill.0.lattice={ basis = [[0, 0, 0], [1, 0, 0]] }"], "at the same place"),
        (
            &["fill.0.lattice={ cell = [[1, 0, 0], [0.3141592, 1, 0], [0, 0, 1]], basis = [[0, 0, 0]] }"],
            "no rectangular cell",
        ),
        (&["fill.0.vacancies=256"], "empty all of the fill's 256 sites"),
        (&["fill.0.grains=3", "fill.0.orientation.z=[1, 1, 1]"], "in a polycrystal"),
    ] {
        assert_contains(&failure(rig, &copper(keys)), &[phrase]);
    }
}
