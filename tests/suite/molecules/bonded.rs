//! Bonded terms, exclusions and 1-4 scaling against their formulas, and how fills orient molecules.

use glam::DVec3;
use meniscus_engine::internal::{Prepared, SceneModel};

use super::{cell, force_error, reference, unwrapped};
use crate::all_pairs::lennard_jones;
use crate::rig::{
    Rig, RowValues, TestDir, assert_contains, assert_near, mean, mean_and_variance, rows, scene,
};
use crate::{Test, named};

pub const TESTS: [Test; 6] = named![
    forces_and_virial_are_derivatives_of_the_energy,
    flexible_chains_conserve_energy,
    a_ring_may_close_across_the_box,
    molecules_are_oriented_uniformly,
    an_overstretched_bond_is_named,
    the_atoms_of_a_molecule_have_masses_of_their_own,
];

const CHAINS: &str = "
units = 'reduced'
box = { size = [6, 6.5, 7], tilt = { xy = 1, yz = -0.7 } }
species = { A = { sigma = 1, epsilon = 1, charge = 0.8 }, B = { mass = 2, sigma = 0.9, epsilon = 0.6, charge = -0.8 } }
bond.b.harmonic = { k = 300, length = 1.05 }
angle.a.harmonic = { k = 8, angle = '115 deg' }
dihedral.d.periodic = [{ k = 0.7, n = 3 }, { k = -0.4, n = 1, phase = '40 deg' }]
molecule.m.chain = { species = ['A', 'B'], count = 6, bond = 'b', angle = 'a', dihedral = 'd' }
fill = [{ molecule = 'm', lattice = 'random', count = 10, temperature = 1.5 }]
pair.lennard_jones = { cutoff = 2.5, scheme = 'shifted' }
pair.coulomb = false
stage = [{ steps = 400, dt = 0.002, thermostat.langevin = { temperature = 1.5, time = 0.2 } }]
";
const FENE: &str = "bond.b={ fene = { k = 30, max_length = 1.5, epsilon = 1.1, sigma = 0.98 } }";
const FIELD: &str = "pair.coulomb={ method = 'reaction_field', dielectric = 20, permittivity = 0.5 }";

struct Variant {
    is_fene: bool,
    /// The Lennard-Jones scale factors of 1-2, 1-3 and 1-4 pairs.
    pair: [f64; 3],
    /// The Coulomb scale factors, or `None` without electrostatics.
    coulomb: Option<[f64; 3]>,
    is_force_shifted: bool,
}

fn bonded_energy(chain: &[DVec3], is_fene: bool) -> f64 {
    let bond = |r: f64| match is_fene {
        true => {
            -15.0 * 2.25 * (1.0 - r * r / 2.25).ln()
                + lennard_jones(0.98, 1.1, r.min(0.98 * 2f64.powf(1.0 / 6.0)))
                + 1.1
        }
        false => 150.0 * (r - 1.05).powi(2),
    };
    let angle = |p: &[DVec3]| 4.0 * ((p[0] - p[1]).angle_between(p[2] - p[1]) - 115f64.to_radians()).powi(2);
    // The IUPAC convention: seen along the middle bond, clockwise from the first bond to the last.
    let dihedral = |p: &[DVec3]| {
        let axis = (p[2] - p[1]).normalize();
        let (first, last) = ((p[0] - p[1]).reject_from(axis), (p[3] - p[2]).reject_from(axis));
        let phi = first.cross(last).dot(axis).atan2(first.dot(last));
        0.7 * (1.0 + (3.0 * phi).cos()) - 0.4 * (1.0 + (phi - 40f64.to_radians()).cos())
    };
    chain
        .windows(2)
        .map(|p| bond(p[0].distance(p[1])))
        .chain(chain.windows(3).map(angle))
        .chain(chain.windows(4).map(dihedral))
        .sum()
}

fn energy(points: &[DVec3], cell: glam::DMat3, variant: &Variant) -> f64 {
    let reaction = 19.0 / 41.0 / 2.5f64.powi(3);
    let strength = 2.0 * 0.64;
    let constant = 1.0 / 2.5 + reaction * 6.25;
    let mut sum: f64 = points.chunks(6).map(|chain| bonded_energy(chain, variant.is_fene)).sum();
    for (i, j) in (0..points.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let r = reference::minimum_image(cell, points[i] - points[j]).length();
        let sign = if i % 2 == j % 2 { 1.0 } else { -1.0 };
        let scale = |scales: [f64; 3]| if i / 6 == j / 6 && i - j <= 3 { scales[i - j - 1] } else { 1.0 };
        let sigma = 1.0 - 0.05 * (i % 2 + j % 2) as f64;
        let epsilon = 0.6f64.powf((i % 2 + j % 2) as f64 / 2.0);
        let raw = |r| lennard_jones(sigma, epsilon, r);
        let tilt = f64::from(variant.is_force_shifted) * (raw(2.5 + 1e-6) - raw(2.5 - 1e-6)) / 2e-6;
        sum += f64::from(r < 2.5) * scale(variant.pair) * (raw(r) - raw(2.5) - (r - 2.5) * tilt);
        let screened = if r < 2.5 { constant - reaction * r * r } else { 1.0 / r };
        sum += variant.coulomb.map_or(0.0, |scales| strength * sign * (scale(scales) / r - screened));
    }
    sum - variant.coulomb.map_or(0.0, |_| strength * constant / 2.0 * points.len() as f64)
}

/// The variants cover each of the force kernels. Single precision leaves a relative error of about 10⁻⁵.
fn forces_and_virial_are_derivatives_of_the_energy(rig: &Rig) {
    let usual = Variant { is_fene: false, pair: [0.0; 3], coulomb: None, is_force_shifted: false };
    let scaled = "topology.pair_scale=[0, 0.2, 0.5]";
    let shifted = "pair.lennard_jones.scheme=force_shifted";
    for (overrides, variant) in [
        (&[][..], Variant { ..usual }),
        (
            &[FENE, scaled, shifted],
            Variant { is_fene: true, pair: [0.0, 0.2, 0.5], is_force_shifted: true, ..usual },
        ),
        (
            &[FIELD, scaled, "topology.coulomb_scale=[0, 1, 0.8]"],
            Variant { pair: [0.0, 0.2, 0.5], coulomb: Some([0.0, 1.0, 0.8]), ..usual },
        ),
        (&[FIELD, shifted], Variant { coulomb: Some([0.0; 3]), is_force_shifted: true, ..usual }),
    ] {
        let mut simulation = rig.start(&scene(CHAINS, overrides));
        simulation.advance(400).unwrap();
        let (frame, row) = (simulation.snapshot().unwrap(), simulation.measure().unwrap());
        let points = unwrapped(&frame);
        let cell = cell(&frame);
        assert_near("energy", row.potential(), energy(&points, cell, &variant), 1e-3);
        assert_near(
            "forces",
            force_error(&frame, &reference::forces(&points, |points| energy(points, cell, &variant))),
            0.0,
            2e-5,
        );
        let virial = reference::virial(|strain| {
            energy(&points.iter().map(|point| strain * point).collect::<Vec<_>>(), strain * cell, &variant)
        });
        for (k, (a, b)) in [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)].into_iter().enumerate() {
            let flux: f64 =
                frame.velocities().iter().enumerate().map(|(id, v)| (1 + id % 2) as f64 * v[a] * v[b]).sum();
            assert_near(
                "virial",
                row.pressure_tensor().unwrap()[k] * cell.determinant() - flux,
                virial[k],
                5e-3,
            );
        }
    }
}

/// A step computes forces in other code than a measurement does, and they must be the gradient of the same
/// energy. If they are, velocity Verlet's energy error falls fourfold when the time step is halved.
fn flexible_chains_conserve_energy(rig: &Rig) {
    let charged = "pair.coulomb={ method = 'damped_shifted_force', permittivity = 0.5 }";
    for overrides in [
        &[FENE][..],
        &[charged],
        &[charged, "pair.coulomb.cutoff=2.2"],
        &[charged, "pair.lennard_jones.scheme=force_shifted"],
    ] {
        let error = |steps: u64| {
            let stage = format!("stage.1={{ steps = {steps}, dt = {} }}", 0.4 / steps as f64);
            let mut simulation = rig
                .start(&scene(CHAINS, &[&[&*stage, "topology.pair_scale=[0, 0.5, 1]"], overrides].concat()));
            simulation.advance(400).unwrap();
            mean_and_variance(rows(&mut simulation, steps / 50).iter().map(|row| row.get("total"))).1.sqrt()
        };
        assert_near("ratio of the errors", error(100) / error(200), 4.0, 0.5);
    }
}

/// The last bond joins the chain to its own periodic image, so the ring is as long as the box.
fn a_ring_may_close_across_the_box(rig: &Rig) {
    let atoms: String = (1..=6).map(|id| format!("{id} 1 1 {} 3 3\n", 1.1 * f64::from(id) - 1.0)).collect();
    let bonds: String = (1..=6).map(|id| format!("{id} 1 {id} {}\n", id % 6 + 1)).collect();
    let dir = TestDir::new();
    let head = "ring\n6 atoms\n6 bonds\n1 atom types\n1 bond types\n0 6.6 xlo xhi\n0 6 ylo yhi\n0 6 zlo zhi";
    let file = dir.write(
        "ring.data",
        format!("{head}\nBond Coeffs # harmonic\n1 50 1\nAtoms # bond\n{atoms}Bonds\n{bonds}"),
    );
    let text = "units = 'reduced'\npair.lennard_jones = { sigma = 1, epsilon = 1, cutoff = 1.2 }\ntopology.pair_scale = [0, 0, 0]\nstage = [{ steps = 1000 }]";
    let mut simulation =
        rig.start(&scene(text, &[&format!("import={{ file = {file}, velocity = [3, 0, 0] }}")]));
    simulation.advance(1000).unwrap();
    let row = simulation.measure().unwrap();
    assert_near("energy", row.potential(), 6.0 * 50.0 * 0.01, 1e-3);
    assert_near("tension", -row.pressure_tensor().unwrap()[0] * 36.0, 100.0 * 0.1, 1e-2);
}

/// A component of a random direction has a mean of 0 and a mean square of 1/d. The limits are four
/// standard errors.
fn molecules_are_oriented_uniformly(rig: &Rig) {
    let text = "units = 'reduced'\nspecies.A = { sigma = 1, epsilon = 1 }\nbond.b.rigid.length = 1\npair.lennard_jones.cutoff = 2.5\nstage = [{ steps = 0 }]
                molecule.m = { atoms = ['A', 'A'], positions = [[0, 0, 0], [1, 0, 0]], bonds.b = [[1, 2]] }";
    for (dimensions, overrides) in [
        (
            3,
            &[
                "fill.0={ molecule = 'm', lattice = 'simple_cubic', lattice_constant = 2, cells = [16, 16, 16] }",
            ][..],
        ),
        (3, &["fill.0={ molecule = 'm', lattice = 'random', count = 4096 }", "box.size=30"]),
        (
            2,
            &[
                "fill.0={ molecule = 'm', lattice = 'square', lattice_constant = 2, cells = [64, 64] }",
                "molecule.m.positions=[[0, 0], [1, 0]]",
            ],
        ),
    ] {
        let points = unwrapped(&rig.start(&scene(text, overrides)).snapshot().unwrap());
        assert_eq!(points.len(), 8192);
        for axis in 0..dimensions {
            let parts = || points.chunks(2).map(|pair| (pair[1] - pair[0])[axis]);
            assert_near("mean", mean(parts()), 0.0, 0.045);
            assert_near("mean square", mean(parts().map(|part| part * part)), 1.0 / dimensions as f64, 0.023);
        }
    }
}

fn an_overstretched_bond_is_named(rig: &Rig) {
    let reply = TestDir::new().run(
        rig,
        "polymer-melt",
        "out",
        &["fill.0.count=5", "stage=[{ steps = 500, dt = 0.03 }]", "fill.0.temperature=3"],
    );
    assert_contains(&reply.expect_status(1).stderr, &["blew up at step", "particle", "time step"]);
    let torn = [
        "molecule.polymer={ atoms = ['bead', 'bead'], positions = [[0, 0, 0], [1.6, 0, 0]], bonds.spring = [[1, 2]] }",
        "stage=[{ steps = 9 }]",
        "fill.0.min_distance=1",
    ];
    let reply = TestDir::new().run(rig, "polymer-melt", "out", &torn);
    assert_contains(
        &reply.expect_status(1).stderr,
        &["step 0", "the bond `spring` between particle 1 ", "stretched to 1.6", "minimize first"],
    );
}

/// The species' masses are changed after the molecules have taken theirs, which must then change nothing.
/// All masses are whole numbers, so that their sums are exact.
fn the_atoms_of_a_molecule_have_masses_of_their_own(rig: &Rig) {
    let overrides = [
        "gravity=[0, 0, -0.5]",
        "pair.coulomb={ method = 'pme' }",
        "bond.r.rigid.length=1",
        "molecule.d.chain={ species = ['A', 'B'], count = 2, bond = 'r' }",
        "fill=[{ molecule = 'm', lattice = 'random', count = 6, temperature = 1.5 }, \
               { molecule = 'd', lattice = 'random', count = 12, temperature = 1.5 }]",
    ];
    let scene = scene(CHAINS, &overrides);
    let run = |species_mass: Option<f64>| {
        let mut checked = scene.check().unwrap();
        let SceneModel::Molecules(model) = &mut checked.model else { unreachable!() };
        model.species.iter_mut().for_each(|species| species.mass = species_mass.unwrap_or(species.mass));
        let script = &checked.settings.script;
        let prepared = Prepared::new(&scene, checked.model, Vec::new(), script, &rig.options(), None);
        let mut simulation = prepared.unwrap().start().unwrap();
        simulation.advance(100).unwrap();
        let frame = simulation.snapshot().unwrap();
        (frame.positions().to_vec(), frame.velocities().to_vec(), simulation.measure().unwrap())
    };
    assert_eq!(run(Some(64.0)), run(None));
}
