//! Frozen atoms: frozen–frozen pairs are excluded, a barostat keeps frozen solids rigid, and a flow past them
//! does not count toward the temperature.

use glam::DVec3;
use meniscus_engine::{Frame, Simulation};

use crate::checkpoints::assert_same_results;
use crate::rig::{Rig, RowValues, TestDir, assert_contains, assert_near, mean, melt, rows, scene};
use crate::{Test, named};

pub const TESTS: [Test; 9] = named![
    a_later_barostat_changes_no_earlier_pressure,
    frozen_atoms_may_overlap,
    frozen_pairs_add_no_bonded_or_coulomb_energy,
    a_barostat_keeps_a_slab_rigid,
    a_barostat_keeps_a_grain_rigid_across_a_resume,
    a_driven_flow_is_excluded_from_the_temperature,
    a_flow_along_every_axis_is_refused,
    a_falling_gas_keeps_its_temperature,
    a_fully_frozen_system_has_no_temperature,
];

const SLAB: &str = "
units = 'reduced'
seed = 1
box.size = [6.2, 6.2, 22]
species.W = { sigma = 1, epsilon = 1, frozen = true }
species.L = { sigma = 1, epsilon = 1 }
pair.lennard_jones = { cutoff = 2.5, between.W.W = { sigma = 1.1, epsilon = 1 } }
fill = [
    { species = 'W', lattice = 'fcc', lattice_constant = 1.55, cells = [4, 4, 4] },
    { species = 'L', lattice = 'fcc', lattice_constant = 1.55, cells = [4, 4, 7], offset = [0, 0, 5], temperature = 1.0 },
]
[[stage]]
steps = 12000
thermostat.langevin.temperature = 1.0
barostat.pressure = { z = 1.0 }
[[stage]]
steps = 12000
thermostat.langevin.temperature = 1.0
barostat.pressure = { z = 1.0 }
analysis.profile = { along = 'z', species = 'L', follow = false, width = 1.0 }
";

const CHANNEL: &str = "
units = 'reduced'
seed = 1
gravity = [0.05, 0, 0]
box.size = [6.84, 6.84, 25.65]
species.W = { sigma = 1, epsilon = 1, frozen = true }
species.L = { sigma = 1, epsilon = 1 }
pair.lennard_jones.cutoff = 2.5
fill = [
    { species = 'W', lattice = 'fcc', lattice_constant = 1.71, cells = [4, 4, 2] },
    { species = 'L', lattice = 'fcc', lattice_constant = 1.71, region.box = { min = [0, 0, 3.3], max = [6.84, 6.84, 25.65] }, temperature = 1.2 },
]
";

/// Two frozen atoms share a position, and the tail correction is on.
fn frozen_atoms_may_overlap(rig: &Rig) {
    let measured = |fills: &str| {
        let overrides = ["box.size=8", "pair.lennard_jones.tail=true", &format!("fill=[{fills}]")];
        let row = rig.start(&melt(1, &overrides)).measure().unwrap();
        [row.potential(), row.get("pressure")]
    };
    let frozen = |points: &str| format!("{{ frozen = true, positions = [{points}] }}");
    assert_eq!(measured(&frozen("[1, 1, 1], [1, 1, 1], [1.3, 1, 1], [2, 1, 1]")), [0.0; 2]);
    let [none, one, two] = ["", "[1, 1, 1]", "[1, 1, 1], [1, 1, 1]"]
        .map(|points| measured(&format!("{}, {{ positions = [[2.2, 1, 1]] }}", frozen(points))));
    for k in 0..2 {
        assert_near(
            "a second frozen atom adds as much as the first",
            (two[k] - none[k]) / (one[k] - none[k]),
            2.0,
            1e-5,
        );
    }
}

/// With frozen water and chains, the energy and forces are those of the fully mobile system, minus those of
/// the water and chains alone.
fn frozen_pairs_add_no_bonded_or_coulomb_energy(rig: &Rig) {
    const MIXTURE: &str = "
        box.size = '2 nm'
        species.Na = { mass = '23 u', charge = 1, sigma = '2.35 Å', epsilon = '0.5 kJ/mol' }
        species.C = { mass = '14 u', charge = 0.1, sigma = '3.9 Å', epsilon = '0.4 kJ/mol' }
        bond.cc.harmonic = { k = '2250 kJ/mol/Å^2', length = '1.54 Å' }
        angle.ccc.harmonic = { k = '520 kJ/mol', angle = '114 deg' }
        dihedral.cccc.periodic = { k = '6 kJ/mol', n = 3 }
        molecule.chain.chain = { species = 'C', count = 6, bond = 'cc', angle = 'ccc', dihedral = 'cccc' }
        topology.pair_scale = [0, 0, 0.5]
        pair = { lennard_jones.cutoff = '0.9 nm', coulomb = {} }
        stage = [{ steps = 0 }]
    ";
    // The second case has neighbor lists long enough for the CPU to use cluster lists.
    for (waters, boundary) in [(10, "box.boundary={ z = 'open' }"), (120, "pair.lennard_jones.tail=true")] {
        let measured = |frozen: bool, others: u32| {
            let fills = format!(
                "fill=[{{ molecule = 'chain', lattice = 'random', count = 3, frozen = {frozen} }},
                       {{ molecule = 'spce', lattice = 'random', count = {waters}, frozen = {frozen} }},
                       {{ species = 'Na', lattice = 'random', count = {others} }}]"
            );
            let mut simulation = rig.start(&scene(MIXTURE, &[&fills, boundary]));
            let row = simulation.measure().unwrap();
            let first_force = DVec3::from(simulation.snapshot().unwrap().forces()[0]);
            (row.potential(), row.get("pressure"), first_force)
        };
        let alone = measured(false, 0);
        let all_moving = measured(false, 5);
        let mixed = measured(true, 5);
        // The tolerance is the rounding of sums near 10⁴ kJ/mol. A slab's PME grid also changes
        // with the ions.
        assert_near("energy", mixed.0, all_moving.0 - alone.0, if waters == 10 { 0.3 } else { 0.02 });
        assert_near("force", mixed.2.distance(all_moving.2 - alone.2), 0.0, 0.1);
        let none = measured(true, 0);
        assert!(none.0.abs() < 0.01 && none.1.abs() < 0.01 && none.2.length() < 0.01, "{none:?}");
    }
}

/// The unwrapped vectors from the first atom to each of the first `count` atoms.
fn relative_positions(frame: &Frame, count: usize) -> Vec<DVec3> {
    let edges = DVec3::from([0, 1, 2].map(|axis| frame.cell().unwrap()[axis][axis]));
    let point = |id: usize| {
        DVec3::from(frame.positions()[id]) + edges * DVec3::from(frame.images()[id].map(f64::from))
    };
    (0..count).map(|id| point(id) - point(0)).collect()
}

fn assert_rigid(before: &[DVec3], after: &[DVec3]) {
    let strain = before.iter().zip(after).map(|(a, b)| a.distance(*b)).fold(0.0, f64::max);
    assert_near("largest move within the solid", strain, 0.0, 1e-6);
}

/// LAMMPS gives the bulk liquid a density of 0.750 at this temperature and pressure.
fn a_barostat_keeps_a_slab_rigid(rig: &Rig) {
    let mut simulation = rig.start(&scene(SLAB, &[]));
    let before = relative_positions(&simulation.snapshot().unwrap(), 256);
    simulation.advance(12_000).unwrap();
    let mut densities = Vec::new();
    let mut pressures = Vec::new();
    while simulation.advance(20).unwrap() > 0 {
        let frame = simulation.snapshot().unwrap();
        let height = frame.cell().unwrap()[2][2];
        let middle = mean(frame.positions()[..256].iter().map(|at| at[2]));
        let from_the_far_side =
            |at: &&[f64; 3]| ((at[2] - middle).rem_euclid(height) - height / 2.0).abs() < 4.0;
        densities.push(
            frame.positions()[256..].iter().filter(from_the_far_side).count() as f64 / (8.0 * 6.2 * 6.2),
        );
        pressures.push(simulation.measure().unwrap().pressure_tensor().unwrap()[2]);
    }
    assert_rigid(&before, &relative_positions(&simulation.snapshot().unwrap(), 256));
    // Counting the frozen–frozen pairs would give a density of 0.62.
    assert_near("density of the liquid", mean(densities), 0.750, 0.008);
    assert_near("pressure across the slab", mean(pressures), 1.0, 0.08);

    let result = Simulation::new(&scene(SLAB, &["stage.1.barostat.pressure=1"]), &rig.options());
    assert_contains(&result.err().unwrap().to_string(), &["spans the box along x", "pressure = { z ="]);
}

/// The grain straddles the periodic boundaries.
fn a_barostat_keeps_a_grain_rigid_across_a_resume(rig: &Rig) {
    let overrides = [
        "box.size=9",
        "fill=[{ frozen = true, positions = [[0.3, 0.3, 0.3], [-0.7, 0.3, 0.3], [0.3, -0.7, 0.3], [0.3, 0.3, 1.3]] },
               { lattice = 'random', count = 300, temperature = 2 }]",
        "stage=[{ steps = 1500, thermostat.bussi.temperature = 2, barostat = { pressure = 5, time = 1 } }]",
    ];
    let mut simulation = rig.start(&melt(1, &overrides));
    let before = relative_positions(&simulation.snapshot().unwrap(), 4);
    assert!(rows(&mut simulation, 1500)[0].get("volume") < 450.0);
    assert_rigid(&before, &relative_positions(&simulation.snapshot().unwrap(), 4));

    let dir = TestDir::new();
    dir.run(rig, "melt", "whole", &overrides).expect_status(0);
    dir.run(rig, "melt", "parts", &[&overrides[..], &["stage.0.steps=333"]].concat()).expect_status(0);
    dir.resume(rig, "parts", &["stage.0.steps=1500"]).expect_status(0);
    assert_same_results(&dir, ["whole", "parts"]);
}

/// With Nosé–Hoover on y and z, LAMMPS gives a mean speed of 0.755. A thermostat on all components
/// gives 0.63.
fn a_driven_flow_is_excluded_from_the_temperature(rig: &Rig) {
    let dir = TestDir::new();
    dir.write("channel.toml", CHANNEL);
    // The flow dissipates m g v, which only Nosé–Hoover removes without an offset. The Bussi thermostat needs
    // an excess temperature of m g v τ, and Langevin half of that. τ is 1.
    let heating = 0.05 * 0.755;
    // Transverse Langevin friction adds viscosity. Its speed is the mean over 16 seeds. In 12,000 steps they
    // scatter by up to 0.03, so the mean is taken over three times as many.
    for (kind, expected, speed) in [
        ("nose_hoover", 1.2, 0.755),
        ("bussi", 1.2 + heating, 0.755),
        ("langevin", 1.2 + heating / 2.0, 0.706),
    ] {
        let stage = format!("thermostat.{kind}.temperature = 1.2");
        let profile = "analysis.profile = { along = 'z', species = 'L', follow = false, width = 1.71, velocity = true, temperature = true }";
        dir.run(
            rig,
            "channel.toml",
            kind,
            &[&format!("stage=[{{ steps = 12000, {stage} }}, {{ steps = 36000, {stage}, {profile} }}]")],
        )
        .expect_status(0);
        assert_near("temperature at the start", dir.table(&format!("{kind}/thermo.csv"))[0][2], 1.2, 1e-5);
        let summary = dir.json(&format!("{kind}/summary.json"));
        assert_near(
            "temperature",
            summary["averages"][1]["temperature"]["mean"].as_f64().unwrap(),
            expected,
            0.02,
        );

        let file = format!("{kind}/profile-1.csv");
        assert!(dir.read(&file).starts_with("z,density,error,velocity_x,velocity_x_error,velocity_y,"));
        let layers = dir.table(&file);
        assert!(layers[0][3].is_nan() && layers[0][9].is_nan(), "the wall holds no liquid");
        let weighted = |column: usize| {
            layers[2..].iter().map(|row| row[1] * row[column]).sum::<f64>()
                / layers[2..].iter().map(|row| row[1]).sum::<f64>()
        };
        // Shear heats the component along the flow by about 0.5%.
        assert_near("temperature of the layers", weighted(9), expected, 0.025);
        assert_near(&format!("mean speed under {kind}"), weighted(3), speed, 0.06);
        assert!(
            layers[8][3] > 1.3 * weighted(3) && layers[2][3] < 0.5 * weighted(3),
            "it is fastest in the middle"
        );
    }
}

fn a_flow_along_every_axis_is_refused(rig: &Rig) {
    let result = Simulation::new(
        &scene(CHANNEL, &["gravity=[0.1, 0.1, 0.1]", "stage=[{ steps = 1 }]"]),
        &rig.options(),
    );
    assert_contains(&result.err().unwrap().to_string(), &["along every axis", "`gravity`"]);
}

/// With nothing frozen, Langevin friction balances gravity at a speed of g τ.
fn a_falling_gas_keeps_its_temperature(rig: &Rig) {
    let stage = "stage=[{ steps = 4000, thermostat.langevin = { temperature = 1, time = 0.5 } }]";
    let mut simulation = rig.start(&melt(5, &["fill.0.density=0.1", "gravity=[4, 0, 0]", stage]));
    simulation.advance(1000).unwrap();
    assert_near(
        "temperature",
        mean(rows(&mut simulation, 20).iter().map(|row| row.get("temperature"))),
        1.0,
        0.03,
    );
    assert_near("speed", mean(simulation.snapshot().unwrap().velocities().iter().map(|v| v[0])), 2.0, 0.2);
}

fn a_fully_frozen_system_has_no_temperature(rig: &Rig) {
    assert_eq!(rig.start(&melt(4, &["fill.0.frozen=true"])).measure().unwrap().column("temperature"), None);
}

fn a_later_barostat_changes_no_earlier_pressure(rig: &Rig) {
    let [alone, followed] = ["stage=[{ steps = 50 }]", "stage.0={ steps = 50 }"].map(|stages| {
        let mut simulation = rig.start(&scene(SLAB, &[stages]));
        simulation.advance(50).unwrap();
        simulation.measure().unwrap().pressure_tensor()
    });
    assert_eq!(alone, followed);
}
