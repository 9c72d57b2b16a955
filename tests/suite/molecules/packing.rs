//! Fills of molecules have the density that they are given, in any box.

use glam::DVec3;
use meniscus_engine::{Frame, Simulation};

use super::linear::CARBON_DIOXIDE;
use super::{cell, reference, unwrapped, water};
use crate::rig::{Rig, RowValues, assert_contains, assert_near, scene};
use crate::{Test, named};

pub const TESTS: [Test; 4] = named![
    a_lattice_of_water_fits_any_box,
    water_makes_room_for_ions_however_it_is_placed,
    random_fills_reach_the_density_of_a_liquid,
    a_fill_with_no_room_is_refused
];

/// Water molecules per nm³ at 1 g/cm³.
const WATER_DENSITY: f64 = 33.428;

/// United atoms of TraPPE's size, with stiff harmonic bonds.
const ORGANICS: &str = "
box.size = '2.6 nm'
species.C = { mass = '14.3 u', sigma = '3.9 Å', epsilon = '0.45 kJ/mol' }
species.Ar = { mass = '13.02 u', sigma = '3.695 Å', epsilon = '0.42 kJ/mol' }
bond.cc.harmonic = { k = '2250 kJ/mol/Å^2', length = '1.54 Å' }
bond.ring.harmonic = { k = '2250 kJ/mol/Å^2', length = '1.4 Å' }
angle.ccc.harmonic = { k = '520 kJ/mol', angle = '114 deg' }
angle.ring.harmonic = { k = '520 kJ/mol', angle = '120 deg' }
topology.pair_scale = [0, 0, 0]
pair.lennard_jones.cutoff = '1 nm'
molecule.hexane.chain = { species = 'C', count = 6, bond = 'cc', angle = 'ccc' }
stage = [{ steps = 200, dt = '1 fs' }]
[molecule.benzene]
atoms = ['Ar', 'Ar', 'Ar', 'Ar', 'Ar', 'Ar']
positions = [['1.4 Å', 0, 0], ['0.7 Å', '1.212 Å', 0], ['-0.7 Å', '1.212 Å', 0], ['-1.4 Å', 0, 0], ['-0.7 Å', '-1.212 Å', 0], ['0.7 Å', '-1.212 Å', 0]]
bonds.ring = [[1, 2], [2, 3], [3, 4], [4, 5], [5, 6], [6, 1]]
angles.ring = [[1, 2, 3], [2, 3, 4], [3, 4, 5], [4, 5, 6], [5, 6, 1], [6, 1, 2]]
";

/// The shortest distance between atoms of different molecules. Each molecule has `atoms` atoms, and only the
/// ids that `counts` accepts are compared.
fn closest(frame: &Frame, atoms: usize, counts: impl Fn(usize) -> bool) -> f64 {
    let points = unwrapped(frame);
    let cell = cell(frame);
    let ids = || (0..points.len()).filter(|&id| counts(id));
    let pairs = ids().flat_map(|i| ids().filter(move |j| j / atoms < i / atoms).map(move |j| (i, j)));
    pairs
        .map(|(i, j)| reference::minimum_image(cell, points[i] - points[j]).length())
        .fold(f64::INFINITY, f64::min)
}

fn a_lattice_of_water_fits_any_box(rig: &Rig) {
    let sphere = "region.sphere = { center = ['1.5 nm', '1.5 nm', '1.5 nm'], radius = '0.9 nm' }";
    let layer = "region.box = { min = [0, 0, '1 nm'], max = ['3 nm', '3 nm', '2 nm'] }";
    let edges = [2.0, 2.1, 2.3, 2.6, 3.0]
        .map(|edge| (format!("size = '{edge} nm'"), "offset = [0, 0, 0]", edge * edge * edge));
    for (domain, region, volume) in edges.into_iter().chain([
        ("size = ['2 nm', '2.5 nm', '3.3 nm'], tilt.xy = '0.6 nm'".into(), "offset = [0.2, 0, 0]", 16.5),
        ("size = '2.4 nm', boundary.z = 'wall'".into(), "offset = [0, 0, 0]", 13.824),
        ("size = '3 nm'".into(), sphere, 3.0536),
        ("size = '3 nm'".into(), layer, 9.0),
    ]) {
        let fill = format!(
            "fill=[{{ molecule = 'spce', lattice = 'simple_cubic', density = '1 g/cm^3', {region} }}]"
        );
        let overrides = [&*format!("box={{ {domain} }}"), &fill, "pair.lennard_jones.tail=false"];
        let mut simulation = rig.start(&water(&["{ steps = 0 }"], &overrides));
        let frame = simulation.snapshot().unwrap();
        assert_eq!(simulation.take_warnings(), [""; 0]);
        assert_near(&domain, frame.positions().len() as f64 / (3.0 * WATER_DENSITY * volume), 1.0, 0.005);
        assert!(domain.contains("wall") || closest(&frame, 3, |id| id % 3 == 0) > 0.266);
    }
}

/// Each fill keeps the default minimum distance of 0.8428 σ, and is stable in NVE without minimization.
fn random_fills_reach_the_density_of_a_liquid(rig: &Rig) {
    let fill = |molecule: &str, lattice: &str, density: f64| {
        format!(
            "{{ molecule = '{molecule}', lattice = '{lattice}', density = '{density} g/cm^3', temperature = '300 K' }}"
        )
    };
    let mixture = format!("{}, {}", fill("hexane", "random", 0.33), fill("benzene", "random", 0.44));
    let liquid_water = water(&["{ steps = 200, dt = '1 fs' }"], &["box.size=2.6 nm"]).to_string();
    for (source, fills, molecules, atoms, sigma) in [
        (&*liquid_water, fill("spce", "random", 1.0), 588, 3, 0.316_55),
        (CARBON_DIOXIDE, fill("co2", "random", 1.18), 150, 3, 0.28),
        (ORGANICS, fill("hexane", "random", 0.66), 81, 6, 0.39),
        (ORGANICS, fill("benzene", "random", 0.88), 119, 6, 0.3695),
        (ORGANICS, fill("benzene", "simple_cubic", 0.88), 119, 6, 0.3695),
        (ORGANICS, mixture, 41 + 60, 6, 0.3695),
    ] {
        let start = |threads| {
            Simulation::new(&scene(source, &[&format!("fill=[{fills}]")]), &rig.options().threads(threads))
        };
        let mut simulation = start(1).unwrap_or_else(|error| panic!("{fills}: {error}"));
        let frame = simulation.snapshot().unwrap();
        assert_eq!(frame.positions().len(), molecules * atoms, "{fills}");
        assert_eq!(start(3).unwrap().snapshot().unwrap().positions(), frame.positions());
        let repels = |id: usize| frame.species_names()[frame.species()[id] as usize] != "H";
        assert!(closest(&frame, atoms, repels) > 0.8427 * sigma, "{fills}");
        let centers = unwrapped(&frame).into_iter().map(|point| (cell(&frame).inverse() * point).fract_gl());
        let below = centers.filter(|fractional: &DVec3| fractional.z < 0.5).count() as f64;
        assert_near("share in the lower half", below / frame.positions().len() as f64, 0.5, 0.06);
        simulation.advance(200).unwrap();
        assert!(simulation.measure().unwrap().get("temperature") < 3000.0, "{fills}");
    }
}

fn a_fill_with_no_room_is_refused(rig: &Rig) {
    let fill = "fill=[{ molecule = 'benzene', lattice = 'random', density = '2.5 g/cm^3' }]";
    let result = Simulation::new(&scene(ORGANICS, &["box.size=2.1 nm", fill]), &rig.options());
    assert_contains(&result.err().unwrap().to_string(), &["fill", "no room", "lower the density"]);
}

/// Each of the ions is about as large as a molecule of water, and takes the place of about one.
fn water_makes_room_for_ions_however_it_is_placed(rig: &Rig) {
    let [random, lattice] = ["random", "simple_cubic"].map(|lattice| {
        let fills = format!(
            "fill=[{{ species = 'X', lattice = 'random', count = 18 }}, {{ molecule = 'spce', lattice = '{lattice}', density = '1 g/cm^3' }}]"
        );
        let overrides = ["box.size=2.5 nm", "species.X={ mass = '30 u', sigma = '3.2 Å', epsilon = '0.5 kJ/mol' }", &fills];
        let frame = rig.start(&water(&["{ steps = 0 }"], &overrides)).snapshot().unwrap();
        (frame.positions().len() - 18) as f64 / 3.0
    });
    assert_near("molecules", random, WATER_DENSITY * 2.5f64.powi(3) - 18.0, 3.0);
    assert_near("on a lattice", lattice, random, 1.0);
}
