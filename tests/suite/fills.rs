//! Lattices, regions, random fills and starting velocities.

use std::f64::consts::PI;

use glam::{DMat3, DVec3};
use meniscus_engine::{Frame, Scene, Simulation};

use crate::rig::{
    Rig, RowValues, TestDir, assert_contains, assert_near, mean, mean_and_variance, melt, scene,
};
use crate::{Test, named};

pub const TESTS: [Test; 11] = named![
    a_file_gives_the_positions_of_a_list,
    a_liquid_has_its_density_beside_a_solid,
    lattices_have_their_density_and_neighbors,
    regions_hold_their_volume,
    random_fills_do_not_overlap,
    overlapping_sites_are_skipped_and_counted,
    a_crystal_fits_its_box_or_is_refused,
    a_lattice_has_its_density_in_a_slab_and_between_walls,
    a_random_fill_can_be_nearly_jammed,
    velocities_are_maxwellian_by_mass,
    species_fractions_are_exact_and_shuffled,
];

/// The minimum-image distances from one particle to all others, in increasing order.
fn distances(frame: &Frame, id: usize) -> Vec<f64> {
    let cell = DMat3::from_cols_array_2d(&frame.cell().unwrap());
    let inverse = cell.inverse();
    let here = DVec3::from(frame.positions()[id]);
    let separation = frame.positions().iter().map(|&other| DVec3::from(other) - here);
    let mut distances: Vec<_> =
        separation.map(|separation| (separation - cell * (inverse * separation).round()).length()).collect();
    distances.sort_by(f64::total_cmp);
    distances.split_off(1)
}

fn closest(frame: &Frame) -> f64 {
    (0..frame.positions().len()).map(|id| distances(frame, id)[0]).fold(f64::INFINITY, f64::min)
}

fn lattices_have_their_density_and_neighbors(rig: &Rig) {
    // The first three shells tell each lattice from the others.
    for (name, cells, shells) in [
        ("fcc", "[4, 4, 4]", [12, 6, 24]),
        ("bcc", "[5, 5, 5]", [8, 6, 12]),
        ("hcp", "[6, 4, 4]", [12, 6, 2]),
        ("simple_cubic", "[6, 6, 6]", [6, 12, 8]),
        ("square", "[7, 7]", [4, 4, 4]),
        ("hexagonal", "[8, 5]", [6, 6, 6]),
    ] {
        let mut simulation =
            rig.start(&scene("melt", &[&format!("fill.0.lattice={name}"), &format!("fill.0.cells={cells}")]));
        let frame = simulation.snapshot().unwrap();
        assert_eq!(simulation.take_warnings(), [""; 0]);
        assert_near(
            name,
            frame.positions().len() as f64 / DMat3::from_cols_array_2d(&frame.cell().unwrap()).determinant(),
            0.8442,
            1e-12,
        );
        for id in 0..frame.positions().len() {
            let found: Vec<_> =
                distances(&frame, id).chunk_by(|a, b| b - a < 1e-4).take(3).map(<[f64]>::len).collect();
            assert_eq!(found, shells, "{name}");
        }
    }
}

fn regions_hold_their_volume(rig: &Rig) {
    let sphere = "sphere = { center = [20, 20, 20], radius = 15 }";
    type Contains = fn(DVec3) -> bool;
    let regions: [(&str, f64, Contains); 5] = [
        ("box = { min = [-9, 2, 3], max = [21, 22, 33] }", 21.0 * 20.0 * 30.0, |p| {
            p.x <= 21.0 && p.y >= 2.0 && p.z <= 33.0
        }),
        (sphere, 4.0 / 3.0 * PI * 3375.0, |p| (p - 20.0).length() <= 15.0),
        ("cylinder = { from = [10, 10, 20], to = [28, 34, 20], radius = 7 }", PI * 49.0 * 30.0, |p| {
            (p.z - 20.0).abs() <= 7.0
        }),
        (&format!("minus.{sphere}"), 64000.0 - 4.0 / 3.0 * PI * 3375.0, |p| (p - 20.0).length() >= 15.0),
        (
            &format!(
                "{sphere}, minus = [{{ sphere = {{ centre = [20, 20, 20], radius = 9 }} }}, {{ box = {{ min = [0, 0, 0], max = [40, 40, 20] }} }}]"
            ),
            2.0 / 3.0 * PI * (3375.0 - 729.0),
            |p| p.z >= 20.0 && (p - 20.0).length() >= 9.0,
        ),
    ];
    for (region, volume, contains) in regions {
        // A lattice gains or loses sites at the surface; a random fill does not.
        for (lattice, tolerance) in [("lattice = 'fcc'", 0.02), ("lattice = 'random'", 0.002)] {
            let fill = format!("fill=[{{ {lattice}, density = 0.5, region = {{ {region} }} }}]");
            let frame = rig.start(&scene("droplet", &[&fill])).snapshot().unwrap();
            assert_near(region, frame.positions().len() as f64 / (0.5 * volume), 1.0, tolerance);
            assert!(frame.positions().iter().all(|&point| contains(point.into())), "{region}");
        }
    }
}

fn random_fills_do_not_overlap(rig: &Rig) {
    let start = |more| {
        rig.start(&scene("condensation", &["box={ size = 9, tilt.xy = 4 }", "fill.0.count=400", more]))
            .snapshot()
            .unwrap()
    };
    let dense = start("fill.1={ lattice = 'random', count = 250 }");
    assert_eq!(dense.positions().len(), 650);
    assert_near("closest pair", closest(&dense), 0.845, 0.003);
    assert_near("closest pair", closest(&start("fill.0.min_distance=1")), 1.005, 0.005);
}

fn overlapping_sites_are_skipped_and_counted(rig: &Rig) {
    let fill = "fill=[{ lattice = 'simple_cubic', lattice_constant = 1.2, cells = [6, 5, 5] }]";
    // Six layers fit along x, and the last is 0.7 from the image of the first.
    let mut simulation = rig.start(&scene("droplet", &["box.size=[6.7, 6, 6]", fill]));
    assert_contains(
        &simulation.take_warnings().concat(),
        &["fill.0 skipped 25 sites too close to periodic images"],
    );
    assert_eq!(simulation.snapshot().unwrap().positions().len(), 125);

    let fills = "fill=[{ positions = [[2.4, 3, 3]] }, { lattice = 'simple_cubic', lattice_constant = 1.2 }]";
    let mut simulation = rig.start(&scene("droplet", &["box={ size = 6, boundary.z = 'wall' }", fills]));
    assert_contains(
        &simulation.take_warnings().concat(),
        &["50 sites too close to a wall and 2 sites too close to earlier particles"],
    );
    assert_eq!(simulation.snapshot().unwrap().positions().len(), 1 + 125 - 52);
}

fn a_crystal_fits_its_box_or_is_refused(rig: &Rig) {
    let start = |size: &str, amount: &str| {
        let overrides = [&*format!("box.size={size}"), &format!("fill=[{{ lattice = 'fcc', {amount} }}]")];
        Simulation::new(&scene("melt", &overrides), &rig.options())
    };
    // Six cells of 1.7100 have this density. They would hold 864 atoms in each of these boxes.
    for amount in ["density = 0.8", "density = 0.8, cells = [6, 6, 6]", "lattice_constant = 1.71"] {
        assert_contains(
            &start("10", amount).err().unwrap().to_string(),
            &["8% too dense", "8.55 or 10.26 along x", "random"],
        );
    }
    assert_contains(&start("[10, 10.526, 10.26]", "density = 0.8").err().unwrap().to_string(), &["strained"]);
    for size in ["10.24", "10.28"] {
        let mut simulation = start(size, "density = 0.8").unwrap();
        let frame = simulation.snapshot().unwrap();
        assert_eq!((frame.positions().len(), simulation.take_warnings().len()), (864, 0));
        // An atom at a corner has all its neighbors at one distance, across the box's sides too.
        let near = distances(&frame, 0);
        assert!(near[11] - near[0] < 1e-6 && near[12] > 1.7, "{:?}", &near[..13]);
    }
}

fn a_lattice_has_its_density_in_a_slab_and_between_walls(rig: &Rig) {
    let slab =
        "fill=[{ lattice = 'fcc', density = 0.8, region.box = { min = [0, 0, 5], max = [10, 10, 25] } }]";
    let mut simulation = rig.start(&scene("melt", &["box.size=[10, 10, 30]", slab]));
    assert_contains(&simulation.take_warnings().concat(), &["strains its lattice", "8.55 or 10.26 along x"]);
    let mut heights: Vec<_> =
        simulation.snapshot().unwrap().positions().iter().map(|point| point[2]).collect();
    heights.sort_by(f64::total_cmp);
    let layers: Vec<_> = heights.chunk_by(|a, b| b - a < 1e-4).collect();
    assert_near("density", layers[0].len() as f64 / (100.0 * (layers[1][0] - layers[0][0])), 0.8, 1e-5);

    for boundary in ["'wall'", "{ z = 'wall' }"] {
        let overrides = [
            &*format!("box={{ size = [10, 11, 12], boundary = {boundary} }}"),
            "fill=[{ lattice = 'fcc', density = 0.7 }]",
        ];
        let mut simulation = rig.start(&scene("melt", &overrides));
        assert_near(boundary, simulation.snapshot().unwrap().positions().len() as f64, 924.0, 2.0);
        simulation.advance(100).unwrap();
    }
}

/// The density must hold in the middle of the channel. Applied to the whole box, it would give 1.0 there.
fn a_liquid_has_its_density_beside_a_solid(rig: &Rig) {
    let solid = "{ lattice = 'fcc', lattice_constant = 1.71, cells = [4, 4, 2], frozen = true }";
    let overrides = [
        "box.size=[6.84, 6.84, 20]",
        &format!("fill=[{solid}, {{ lattice = 'random', density = 0.8 }}]"),
        "stage=[{ steps = 6000, thermostat.langevin.temperature = 1.2 }]",
    ];
    let mut simulation = rig.start(&melt(1, &overrides));
    assert_contains(
        &simulation.take_warnings().concat(),
        &["of its region that earlier particles leave free"],
    );
    let frame = simulation.snapshot().unwrap();
    assert!(
        frame.positions()[128..].iter().all(|point| !(0.4..3.0).contains(&point[2])),
        "an atom is within the solid"
    );
    simulation.advance(2000).unwrap();
    let densities = (0..100).map(|_| {
        simulation.advance(40).unwrap();
        let frame = simulation.snapshot().unwrap();
        frame.positions().iter().filter(|point| (6.3..16.3).contains(&point[2])).count() as f64
            / (10.0 * 6.84 * 6.84)
    });
    assert_near("density in the middle", mean(densities), 0.8, 0.008);

    let no_room =
        "fill=[{ lattice = 'fcc', density = 1, cells = [4, 4, 4] }, { lattice = 'random', density = 0.01 }]";
    let error = Simulation::new(&melt(1, &[no_room]), &rig.options()).err().unwrap();
    assert_contains(&error.to_string(), &["no room", "`count`"]);
}

/// Random sequential addition of spheres jams at a volume fraction of 38%. This fill reaches 52%.
fn a_random_fill_can_be_nearly_jammed(rig: &Rig) {
    let overrides = ["box.size=9", "fill=[{ lattice = 'random', density = 1, min_distance = 1 }]"];
    let frame = rig.start(&scene("melt", &overrides)).snapshot().unwrap();
    assert_eq!(frame.positions().len(), 729);
    assert!(closest(&frame) >= 1.0);
}

const MIXTURE: [&str; 2] =
    ["species.B={ mass = 9, sigma = 1, epsilon = 1 }", "fill.0.species={ A = 0.8, B = 0.2 }"];

fn velocities_are_maxwellian_by_mass(rig: &Rig) {
    let mut simulation = rig.start(&melt(20, &[MIXTURE[0], MIXTURE[1], "fill.0.velocity=[0, 3, 0]"]));
    assert_near("temperature", simulation.measure().unwrap().get("temperature"), 1.44, 1e-6);
    let frame = simulation.snapshot().unwrap();
    for (species, mass) in [(0, 1.0f64), (1, 9.0)] {
        let particles =
            frame.velocities().iter().zip(frame.species()).filter(|particle| *particle.1 == species);
        let scores: Vec<_> = particles
            .flat_map(|(&v, _)| ((DVec3::from(v) - 3.0 * DVec3::Y) * (mass / 1.44).sqrt()).to_array())
            .collect();
        let (center, variance) = mean_and_variance(scores.iter().copied());
        // Four standard errors for the 19,200 components of the rarer species.
        assert_near("mean", center, 0.0, 0.03);
        assert_near("variance", variance, 1.0, 0.04);
        assert_near("kurtosis", mean(scores.iter().map(|score| score.powi(4))) / variance.powi(2), 3.0, 0.14);
    }
}

fn species_fractions_are_exact_and_shuffled(rig: &Rig) {
    let frame = rig.start(&melt(10, &MIXTURE)).snapshot().unwrap();
    assert_eq!(frame.species().iter().sum::<u32>(), 800);
    assert_near("B in the first half", frame.species()[..2000].iter().sum::<u32>().into(), 400.0, 50.0);
}

fn a_file_gives_the_positions_of_a_list(rig: &Rig) {
    let dir = TestDir::new();
    let path = dir.path("points.xyz");
    dir.write("points.xyz", "2\n\nX 1 2 3\nHe 11 -2 3.5\n");
    let placed = |positions: &str| {
        let mut scene = Scene::builtin("argon")?;
        scene.set("box.size", "2 nm")?;
        scene.set("fill.0", &format!("{{ positions = {positions} }}"))?;
        Simulation::new(&scene, &rig.options())?.positions()
    };
    let listed = placed("[['1 Å', '2 Å', '3 Å'], ['11 Å', '-2 Å', '3.5 Å']]").unwrap();
    assert_near("wrapped y", listed[1][1], 1.8, 1e-7);
    assert_eq!(placed(&format!("'{}'", path.display())).unwrap(), listed);
    assert_contains(&placed("'missing.xyz'").unwrap_err().to_string(), &["cannot read missing.xyz"]);
}
