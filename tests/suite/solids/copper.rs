//! The properties of copper with the built-in potential, each from a scene. The values at 0 K are LAMMPS's for
//! its file `Cu_mishin1.eam.alloy`, and agree with table III of Mishin et al. (2001).

use super::{COPPER, EV, copper, finished};
use crate::rig::{Rig, RowValues, TestDir, assert_near, mean, rows};
use crate::{Test, named};

pub const TESTS: [Test; 5] = named![
    a_relaxed_box_gives_the_lattice_constant_and_the_cohesion,
    strains_give_the_elastic_constants,
    each_strain_has_its_row_even_if_no_atom_moves,
    a_vacancy_and_a_surface_cost_their_energies,
    a_barostat_gives_the_thermal_expansion,
];
pub const LONG: [Test; 2] = named![the_melting_point_is_that_of_lammps, a_wire_yields_as_in_lammps];

const RELAXED: &str = "fill.0.lattice_constant=3.614925 Å";
/// In Å, K and GPa, from the LAMMPS inputs in `benches/lammps`.
const EXPANDED: f64 = 3.6506;
const MELTING: f64 = 1316.0;
const YIELD: f64 = 7.86;
const COHESION: f64 = 3.540_218;

fn a_relaxed_box_gives_the_lattice_constant_and_the_cohesion(rig: &Rig) {
    for (start, pressure) in [("3.5 Å", "0"), ("3.9 Å", "{ x = 0, y = 0, z = 0 }")] {
        let stages = format!(
            "stage=[{{ minimize = true, deform.x.strain = 0.02 }}, {{ minimize.pressure = {pressure} }}]"
        );
        let stages = if pressure == "0" { "stage=[{ minimize.pressure = 0 }]" } else { &stages };
        let mut simulation = finished(rig, &copper(&[&format!("fill.0.lattice_constant={start}"), stages]));
        let cell = simulation.snapshot().unwrap().cell().unwrap();
        // The relaxation stops within a strain of 10⁻⁶ times the ratio of the stiffest to the softest modulus, 9.
        (0..3).for_each(|axis| assert_near("a", cell[axis][axis] * 2.5, 3.614_925, 5e-5));
        assert_near("cohesion", -simulation.measure().unwrap().potential() / EV / 256.0, COHESION, 5e-6);
        assert_eq!(simulation.take_warnings(), [""; 0]);
    }
}

fn strains_give_the_elastic_constants(rig: &Rig) {
    let moduli = |component: &str, stresses: [&str; 2]| {
        let [stretched, squeezed] = [1e-3, -1e-3].map(|strain| {
            let stage = format!("stage=[{{ minimize = true, deform.{component}.strain = {strain} }}]");
            finished(rig, &copper(&[RELAXED, &stage])).measure().unwrap()
        });
        stresses.map(|name| (stretched.get(name) - squeezed.get(name)) * 1e-4 / 2e-3)
    };
    let [c11, c12] = moduli("x", ["stress.x", "stress.y"]);
    let [c44, none] = moduli("yz", ["stress.yz", "stress.xy"]);
    for (found, expected) in [(c11, 169.92), (c12, 122.63), (c44, 76.21), (none, 0.0)] {
        assert_near("modulus in GPa", found, expected, 0.1);
    }
}

fn each_strain_has_its_row_even_if_no_atom_moves(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("copper.toml", COPPER);
    let strain = "{ minimize = true, deform.x.strain = 0.001 }";
    dir.run(
        rig,
        "copper.toml",
        "run",
        &[&format!("stage=[{{ minimize.pressure = 0 }}, {strain}, {strain}]")],
    )
    .expect_status(0);
    let rows = dir.table("run/gauges.csv");
    assert_eq!(rows.len(), 4);
    for (row, strain) in rows[1..].iter().zip([0.0, 0.001, 0.002_001]) {
        assert_near("strain", row[1], strain, 1e-9);
        assert_near("stress in GPa", row[2] * 1e-4, 169.92 * strain, 0.002);
    }
}

fn a_vacancy_and_a_surface_cost_their_energies(rig: &Rig) {
    let excess = |overrides: &[&str]| {
        let mut simulation =
            finished(rig, &copper(&[&[RELAXED, "stage=[{ minimize = true }]"], overrides].concat()));
        let frame = simulation.snapshot().unwrap();
        (
            simulation.measure().unwrap().potential() / EV + COHESION * frame.ids().len() as f64,
            frame.cell().unwrap(),
        )
    };
    assert_near(
        "vacancy in eV",
        excess(&["fill.0.cells=[6, 6, 6]", "fill.0.vacancies=1"]).0,
        1.272_62,
        0.002,
    );
    for (normal, cells, expected) in [("[1, 1, 1]", "[5, 3, 4]", 1239.0), ("[1, 0, 0]", "[4, 4, 6]", 1345.0)]
    {
        let (energy, cell) = excess(&[
            "box.boundary.z=open",
            &format!("fill.0.orientation.z={normal}"),
            &format!("fill.0.cells={cells}"),
        ]);
        assert_near("surface in mJ/m²", energy * 160.2177 / (2.0 * cell[0][0] * cell[1][1]), expected, 2.0);
    }
}

fn a_barostat_gives_the_thermal_expansion(rig: &Rig) {
    let stage = "stage=[{ steps = 7000, dt = '5 fs', thermostat.bussi.temperature = '600 K', barostat = { pressure = 0, time = '0.5 ps' } }]";
    let mut simulation = rig.start(&copper(&["fill.0.temperature=1200 K", stage]));
    simulation.advance(1000).unwrap();
    let volumes: Vec<_> = rows(&mut simulation, 20).iter().map(|row| row.get("volume")).collect();
    assert_near("a at 600 K", mean(volumes).cbrt() * 2.5, EXPANDED, 0.003);
}

fn the_melting_point_is_that_of_lammps(rig: &Rig) {
    let dir = TestDir::new();
    dir.meniscus(&["run", "melting-point", "--out", "run", "--backend", rig.name]).expect_status(0);
    let summary = dir.json("run/summary.json");
    let last = summary["averages"].as_array().unwrap().last().unwrap();
    let mean = |name: &str| last[name]["mean"].as_f64().unwrap();
    assert_near("melting point", mean("temperature") - 0.004 * mean("pressure"), MELTING, 0.02 * MELTING);
    // So hot a crystal is recognized as fcc at only about 40% of its atoms.
    let counts = dir.table("run/structure-4.csv");
    assert!((800.0..2600.0).contains(&counts.last().unwrap()[2]), "both phases must remain");
}

fn a_wire_yields_as_in_lammps(rig: &Rig) {
    let dir = TestDir::new();
    dir.meniscus(&[
        "run",
        "nanowire",
        "--out",
        "run",
        "--backend",
        rig.name,
        "--set",
        "stage.1.duration=70 ps",
    ])
    .expect_status(0);
    let column = dir
        .read("run/gauges.csv")
        .lines()
        .next()
        .unwrap()
        .split(',')
        .position(|name| name == "stress.z")
        .unwrap();
    let peak = dir.table("run/gauges.csv").iter().map(|row| row[column]).fold(0.0, f64::max);
    assert_near("yield stress in GPa", peak * 1e-4, YIELD, 0.05 * YIELD);
}
