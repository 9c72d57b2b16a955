//! The energy by term, from the library, from `meniscus energy` and in `thermo.csv`, against plain formulas.

use glam::{DMat3, DVec3};

use super::{COULOMB, cell, reference, unwrapped, water};
use crate::all_pairs::lennard_jones;
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, melt, scene};
use crate::{Test, named};

pub const TESTS: [Test; 6] = named![
    each_term_matches_its_formula,
    water_has_only_lennard_jones_and_coulomb,
    a_melt_reports_its_tail_correction_apart,
    the_command_needs_no_stage_and_applies_no_constraint,
    the_command_refuses_what_has_no_energy,
    the_terms_in_thermo_add_up_and_change_nothing,
];

const CHAINS: &str = "
units = 'reduced'
box.size = [6, 6.5, 7]
species = { A = { sigma = 1, epsilon = 1, charge = 0.8 }, B = { sigma = 1, epsilon = 1, charge = -0.8 } }
bond.b.harmonic = { k = 300, length = 1.05 }
angle.a.harmonic = { k = 8, angle = '115 deg' }
dihedral.d.periodic = { k = 0.7, n = 3 }
topology = { pair_scale = [0, 0, 0.5], coulomb_scale = [0, 0, 0.8] }
molecule.m.chain = { species = ['A', 'B'], count = 6, bond = 'b', angle = 'a', dihedral = 'd' }
fill = [{ molecule = 'm', lattice = 'random', count = 10, temperature = 1.5 }]
pair.lennard_jones.cutoff = 2.9
pair.coulomb = { method = 'pme', tolerance = 1e-6 }
stage = [{ steps = 200, dt = 0.002, thermostat.langevin = { temperature = 1.5, time = 0.2 } }]
";

/// The terms of [`CHAINS`], in the order in which they are reported.
fn chain_terms(points: &[DVec3], cell: DMat3) -> [(&'static str, f64); 7] {
    let over = |atoms: usize, term: &dyn Fn(&[DVec3]) -> f64| -> f64 {
        points.chunks(6).flat_map(|chain| chain.windows(atoms)).map(term).sum()
    };
    let torsion = |p: &[DVec3]| {
        let axis = (p[2] - p[1]).normalize();
        (p[0] - p[1]).reject_from(axis).angle_between((p[3] - p[2]).reject_from(axis))
    };
    let charges: Vec<_> = (0..points.len()).map(|id| if id % 2 == 0 { 0.8 } else { -0.8 }).collect();
    let mut coulomb = reference::ewald(cell, points, &charges, |id| id).0;
    let [mut lj, mut lj_14, mut coulomb_14] = [0.0; 3];
    for (i, j) in (0..points.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let r = reference::minimum_image(cell, points[i] - points[j]).length();
        let pair = if r < 2.9 { lennard_jones(1.0, 1.0, r) } else { 0.0 };
        let direct = charges[i] * charges[j] / r;
        match (i / 6 == j / 6, i - j) {
            (true, 1 | 2) => coulomb -= direct,
            (true, 3) => {
                coulomb -= direct;
                coulomb_14 += 0.8 * direct;
                lj_14 += 0.5 * pair;
            }
            _ => lj += pair,
        }
    }
    let bend = |p: &[DVec3]| (p[0] - p[1]).angle_between(p[2] - p[1]) - 115f64.to_radians();
    [
        ("bond", over(2, &|p| 150.0 * (p[0].distance(p[1]) - 1.05).powi(2))),
        ("angle", over(3, &|p| 4.0 * bend(p).powi(2))),
        ("proper", over(4, &|p| 0.7 * (1.0 + (3.0 * torsion(p)).cos()))),
        ("lj_14", lj_14),
        ("coulomb_14", coulomb_14),
        ("lj", lj),
        ("coulomb", coulomb),
    ]
}

/// The terms are 1 to 100 ε. Single precision and the rounded charges leave about 10⁻⁴ ε in each.
fn each_term_matches_its_formula(rig: &Rig) {
    let mut simulation = rig.start(&scene(CHAINS, &[]));
    simulation.advance(200).unwrap();
    let frame = simulation.snapshot().unwrap();
    let row = simulation.measure().unwrap();
    let expected = chain_terms(&unwrapped(&frame), cell(&frame));
    assert_eq!(row.energies().iter().map(|term| term.0).collect::<Vec<_>>(), expected.map(|term| term.0));
    for (name, energy) in expected {
        assert_near(name, row.energy(name).unwrap(), energy, 2e-4);
    }
    assert_near("sum", row.energies().iter().map(|term| term.1).sum(), row.potential(), 2e-5);
}

/// Water takes other loops than the chains do: the CPU's cluster lists, and analytic Lennard-Jones. At the
/// default tolerance the Coulomb energy is good to 3 × 10⁻⁴ of itself.
fn water_has_only_lennard_jones_and_coulomb(rig: &Rig) {
    let mut simulation =
        rig.start(&water(&[super::EQUILIBRATION_STAGE], &["pair.lennard_jones={ cutoff = '0.9 nm' }"]));
    simulation.advance(50).unwrap();
    let frame = simulation.snapshot().unwrap();
    let row = simulation.measure().unwrap();
    let (points, cell) = (unwrapped(&frame), cell(&frame));
    let oxygens: Vec<_> = points.iter().step_by(3).collect();
    let pairs = (0..oxygens.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
    let distances = pairs.map(|(i, j)| reference::minimum_image(cell, oxygens[i] - oxygens[j]).length());
    let lj: f64 = distances.filter(|&r| r < 0.9).map(|r| lennard_jones(0.316_555_789, 0.650_169_58, r)).sum();
    let charges: Vec<_> = (0..points.len()).map(|id| if id % 3 == 0 { -0.8476 } else { 0.4238 }).collect();
    let coulomb = COULOMB * reference::ewald(cell, &points, &charges, |id| id / 3).0;
    assert_eq!(row.energies().len(), 2);
    assert_near("lj", row.energy("lj").unwrap() / lj, 1.0, 2e-5);
    assert_near("coulomb", row.energy("coulomb").unwrap() / coulomb, 1.0, 3e-4);
}

/// The tail correction is (8/3) π ρ N (r⁻⁹/3 − r⁻³).
fn a_melt_reports_its_tail_correction_apart(rig: &Rig) {
    let truncated = rig.start(&melt(5, &[])).measure().unwrap();
    let row = rig.start(&melt(5, &["pair.lennard_jones.tail=true"])).measure().unwrap();
    let tail = 8.0 / 3.0 * std::f64::consts::PI * 0.8442 * 500.0 * (2.5f64.powi(-9) / 3.0 - 2.5f64.powi(-3));
    assert_eq!(truncated.energies(), [("lj", truncated.potential())]);
    assert_eq!(row.energy("lj"), Some(truncated.potential()));
    assert_near("tail", row.energy("dispersion_correction").unwrap(), tail, 1e-6);
}

/// A rigid dimer that is 2% too long, an atom beside it, and gravity. The scene has no stage.
const DIMER: &str = "
units = 'reduced'
gravity = [0, 0, -2]
box = { size = [9, 9, 9] }
species.A = { sigma = 1, epsilon = 1 }
import.file = 'dimer.data'
bond.1.rigid.length = 1
pair.lennard_jones.cutoff = 3
";
const DIMER_DATA: &str = "dimer\n\n3 atoms\n1 bonds\n1 atom types\n1 bond types\n\n0 9 xlo xhi\n0 9 ylo yhi\n0 9 zlo zhi\n\n\
Masses\n\n1 1 # A\n\nAtoms # bond\n\n1 1 1 4 4 4\n2 1 1 5.02 4 4\n3 2 1 6.02 4 4\n\nBonds\n\n1 1 1 2\n";

fn the_command_needs_no_stage_and_applies_no_constraint(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("dimer.data", DIMER_DATA);
    dir.write("dimer.toml", DIMER);
    let output = dir.meniscus(&rig.command(&["energy", "dimer.toml", "--json"], &[])).expect_status(0);
    let terms: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    // Constraining the dimer would move the near atom by 0.01 σ, and change `lj` by 0.2 ε.
    let lj = lennard_jones(1.0, 1.0, 1.0) + lennard_jones(1.0, 1.0, 2.02);
    assert_near("lj", terms["lj"].as_f64().unwrap(), lj, 2e-5);
    assert_near("external", terms["external"].as_f64().unwrap(), 3.0 * 2.0 * 4.0, 1e-5);
    assert_near("total", terms["total"].as_f64().unwrap(), lj + 24.0, 3e-5);
    for absent in [
        "bond",
        "angle",
        "urey_bradley",
        "proper",
        "improper",
        "cmap",
        "lj_14",
        "coulomb_14",
        "coulomb",
        "dispersion_correction",
    ] {
        assert_eq!(terms[absent], 0.0, "{absent}");
    }
    let text = dir.meniscus(&rig.command(&["energy", "dimer.toml"], &[])).expect_status(0).stdout;
    assert_contains(&text, &["lj", "external", "total", "23.94"]);
    assert!(!text.contains("cmap") && !dir.path("runs").exists(), "{text}");
}

fn the_command_refuses_what_has_no_energy(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("dimer.data", DIMER_DATA);
    dir.write("dimer.toml", DIMER);
    let fene = "bond.1={ fene = { k = 30, max_length = 1.01, epsilon = 1, sigma = 1 } }";
    let refusal = dir.meniscus(&rig.command(&["energy", "dimer.toml"], &[fene])).expect_status(2);
    assert_contains(&refusal.stderr, &["particle 1", "particle 2", "1.02", "max_length"]);

    // An overlap has its true energy, or is refused where the back ends would cap it.
    let overlap = |distance: f64| {
        let scene = format!(
            "units = 'reduced'\nbox.size = [6, 6, 6]\nspecies.A = {{ sigma = 1, epsilon = 1 }}
pair.lennard_jones.cutoff = 2.5\nfill = [{{ species = 'A', positions = [[1, 1, 1], [1, 1, {}]] }}]",
            1.0 + distance
        );
        dir.write("overlap.toml", scene);
        dir.meniscus(&rig.command(&["energy", "overlap.toml", "--json"], &[]))
    };
    let terms: serde_json::Value = serde_json::from_str(&overlap(0.125).expect_status(0).stdout).unwrap();
    assert_near("overlap", terms["lj"].as_f64().unwrap() / lennard_jones(1.0, 1.0, 0.125), 1.0, 1e-4);
    assert_contains(&overlap(0.01).expect_status(2).stderr, &["particle 1", "particle 2", "overlap"]);

    let refusal = dir.meniscus(&rig.command(&["energy", "pool"], &[])).expect_status(2);
    assert_contains(&refusal.stderr, &["fluid", "molecular"]);
}

fn the_terms_in_thermo_add_up_and_change_nothing(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("chains.toml", CHAINS);
    dir.run(rig, "chains.toml", "plain", &[]).expect_status(0);
    dir.run(rig, "chains.toml", "terms", &["output.energy_terms=true", "stage.0.steps=100"]).expect_status(0);
    dir.resume(rig, "terms", &["stage.0.steps=200"]).expect_status(0);
    assert_eq!(dir.read("plain/final.xyz"), dir.read("terms/final.xyz"));
    let thermo = dir.read("terms/thermo.csv");
    let header: Vec<_> = thermo.lines().next().unwrap().split(',').collect();
    let terms = ["bond", "angle", "proper", "lj_14", "coulomb_14", "lj", "coulomb"]
        .map(|name| format!("energy_{name}"));
    assert_eq!(header[7..14], terms);
    let rows = dir.table("terms/thermo.csv");
    assert_eq!(rows.len(), 3);
    for (row, plain) in rows.iter().zip(dir.table("plain/thermo.csv")) {
        assert_eq!(row[..7], plain[..7]);
        assert_near("sum", row[7..14].iter().sum(), row[4], 2e-5);
    }
    assert_contains(&dir.read("terms/report.html"), &["Energy by term", "coulomb_14"]);
    let last = rig.start(&scene(CHAINS, &["output.energy_terms=true"])).measure().unwrap();
    assert_eq!(Some(last.get("energy_bond")), last.energy("bond"));
}
