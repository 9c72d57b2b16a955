//! NPT, against an ideal gas, NIST's Lennard-Jones liquid, and the fluctuation formula for compressibility.

use glam::DVec3;
use meniscus_engine::Observables;
use meniscus_engine::view::{ColorBy, Playback, RenderRequest};

use crate::checkpoints::assert_same_results;
use crate::rig::{
    Rig, RowValues, TestDir, assert_contains, assert_near, mean, mean_and_variance, melt, rows, scene,
};
use crate::{Test, named};

pub const TESTS: [Test; 11] = named![
    an_ideal_gas_has_the_exact_npt_volume_distribution,
    a_liquid_matches_nist_density_and_compressibility,
    each_axis_follows_its_own_pressure_ramp,
    no_pair_is_missed_as_the_box_shrinks_and_grows,
    analyses_follow_a_changing_box,
    npt_works_in_physical_units,
    output_and_resuming_change_no_bit,
    playback_shows_the_box_of_each_frame,
    a_collapsing_or_exploding_box_is_explained,
    the_defaults_suit_a_gas_a_liquid_and_a_solid,
    a_missed_target_pressure_gives_a_warning,
];
pub const ONCE: [Test; 1] = named![a_bad_barostat_is_refused];

const TAILS: &str = "pair.lennard_jones={ cutoff = 3, tail = true }";
const SMALL: &str = "fill.0.cells=[6, 6, 6]";

fn stage(steps: u32, temperature: f64, barostat: &str) -> String {
    format!(
        "{{ steps = {steps}, thermostat.bussi.temperature = {temperature}, barostat = {{ {barostat} }} }}"
    )
}

fn volumes(rows: &[Observables]) -> (f64, f64) {
    mean_and_variance(rows.iter().map(|row| row.get("volume")))
}

/// The volume of N atoms has a gamma distribution of order N + 1.
fn an_ideal_gas_has_the_exact_npt_volume_distribution(rig: &Rig) {
    let order = 33.0;
    // With one axis the volume relaxes a third as fast, which three times the compressibility makes up for.
    for (pressure, compressibility) in [("0.01", 100), ("{ z = 0.01 }", 300)] {
        let stage = format!(
            "stage=[{{ steps = 100000, thermostat.langevin = {{ temperature = 2, time = 0.02 }}, \
             barostat = {{ pressure = {pressure}, time = 0.25, compressibility = {compressibility} }} }}]"
        );
        let overrides = [&*stage, "fill.0.density=0.005", "species.A.epsilon=0"];
        let (mean, variance) = volumes(&rows(&mut rig.start(&melt(2, &overrides)), 50));
        // With one atom more or less, the mean would be 3% off.
        assert_near("mean volume", mean / (order * 200.0), 1.0, 0.015);
        assert_near("its variance", variance / (order * 200.0 * 200.0), 1.0, 0.15);
    }
}

/// NIST's Monte Carlo states at T = 0.9, with a cutoff of 3 and tails (mmlapps.nist.gov/srs/LJ_PURE/mc.htm).
/// The barostat's noise leaves standard errors of 0.013 in pressure, 0.001 in density and 5% in
/// compressibility.
fn a_liquid_matches_nist_density_and_compressibility(rig: &Rig) {
    let states = [(1, 0.82386, 0.82, -5.7456), (2, 1.5781, 0.86, -5.9753)];
    let states = states.map(|(seed, pressure, density, energy)| {
        let barostat = format!("pressure = {pressure}, time = 2, compressibility = 0.15");
        let stages =
            format!("stage=[{}, {}]", stage(2000, 2.0, "pressure = 4"), stage(104_000, 0.9, &barostat));
        let mut simulation =
            rig.start(&melt(4, &[&stages, TAILS, "fill.0.density=0.7", &format!("seed={seed}")]));
        simulation.advance(6000).unwrap();
        let rows = rows(&mut simulation, 21);
        let average = |name| mean(rows.iter().map(|row| row.get(name)));
        assert_near("pressure", average("pressure"), pressure, 0.05);
        assert_near("density", average("density"), density, 0.004);
        assert_near("energy per atom", average("potential") / 256.0, energy, 0.03);
        (pressure, volumes(&rows))
    });
    let [(low, (larger, _)), (high, (smaller, _))] = states;
    let from_fluctuations = mean(states.map(|(_, (mean, variance))| variance / mean / 0.9));
    assert_near("compressibility", from_fluctuations / ((larger / smaller).ln() / (high - low)), 1.0, 0.2);
}

/// Uses a crystal, which can sustain an anisotropic stress.
fn each_axis_follows_its_own_pressure_ramp(rig: &Rig) {
    let barostat = "pressure = { x = 2, z = [2, 4] }, time = 1, compressibility = 0.1";
    let stages = format!("stage=[{}]", stage(20_000, 0.2, barostat));
    let mut simulation = rig.start(&melt(5, &[&stages, "fill.0.density=1.05", "fill.0.temperature=0.4"]));
    let first = simulation.snapshot().unwrap().cell().unwrap();
    let rows = rows(&mut simulation, 10);
    for (part, expected) in [(&rows[200..1000], 2.6), (&rows[1000..], 3.5)] {
        let along = |axis: usize| mean(part.iter().map(|row| row.pressure_tensor().unwrap()[axis]));
        assert_near("pressure along x", along(0), 2.0, 0.1);
        assert_near("pressure along z", along(2), expected, 0.1);
    }
    let last = simulation.snapshot().unwrap().cell().unwrap();
    assert!(last[1] == first[1] && last[2][2] < last[0][0], "{first:?} became {last:?}");
}

/// A drifting gas is compressed to a dense fluid and expanded again, through many changes of the cell grid.
fn no_pair_is_missed_as_the_box_shrinks_and_grows(rig: &Rig) {
    let flat = ["fill.0.lattice=hexagonal", "fill.0.cells=[16, 10]", "fill.0.velocity=[1, 0]"];
    for (dimensions, shape) in [(3, &["fill.0.velocity=[1, 0, 0]"][..]), (2, &flat)] {
        let press = "pressure = 8, time = 0.5, compressibility = 0.1";
        let release = "pressure = 0.02, time = 0.5, compressibility = 2";
        let stages = format!("stage=[{}, {}]", stage(2000, 2.0, press), stage(2000, 2.0, release));
        let mut simulation = rig.start(&melt(4, &[&[&*stages, "fill.0.density=0.02"], shape].concat()));
        let mut densities = Vec::new();
        let mut pressed = Vec::new();
        let mut before = None::<Vec<DVec3>>;
        while simulation.advance(7).unwrap() > 0 {
            let (frame, row) = (simulation.snapshot().unwrap(), simulation.measure().unwrap());
            let edges = DVec3::from([0, 1, 2].map(|axis| frame.cell().unwrap()[axis][axis]));
            let points: Vec<_> = frame.positions().iter().map(|&point| DVec3::from(point)).collect();
            let mut energy = 0.0;
            let mut tolerance = 1e-3;
            for (i, j) in (0..points.len()).flat_map(|i| (0..i).map(move |j| (i, j))) {
                let separation = points[i] - points[j];
                let r2 = (separation - edges * (separation / edges).round()).length_squared();
                energy += f64::from(r2 < 6.25) * 4.0 * (r2.powi(-6) - r2.powi(-3));
                tolerance += f64::from((r2 - 6.25).abs() < 2e-5) * 0.0164;
            }
            assert!(
                (row.potential() - energy).abs() < tolerance + 2e-6 * energy.abs(),
                "{energy} in {row:?}"
            );

            let unwrapped = points.iter().zip(frame.images());
            let now: Vec<_> =
                unwrapped.map(|(point, image)| point / edges + DVec3::from(image.map(f64::from))).collect();
            let mut moves =
                before.iter().flatten().zip(&now).map(|(then, now)| ((now - then) * edges).length());
            assert!(moves.all(|length| length < 1.0), "an atom jumped at step {}", row.step());
            before = Some(now);
            densities.push(row.get("density"));
            pressed.extend((1400..2000).contains(&row.step()).then(|| row.get("pressure")));
        }
        assert_near("pressure when pressed", mean(pressed), 8.0, 0.6);
        let densest = densities.iter().copied().fold(0.0, f64::max);
        assert!(densest > 0.7 && densities[densities.len() - 1] < 0.03, "{dimensions}D: {densest}");
        let drift = mean(simulation.snapshot().unwrap().velocities().iter().map(|velocity| velocity[0]));
        assert_near("drift", drift, 1.0, 0.01);
    }
}

/// An ideal gas keeps g(r) = 1 while its box shrinks to half, and its diffusion follows from the friction.
fn analyses_follow_a_changing_box(rig: &Rig) {
    let stages = "stage=[{ steps = 12000, thermostat.langevin = { temperature = 1, time = 0.05 }, \
                  barostat = { pressure = [0.2, 0.4], time = 1, compressibility = 3 }, \
                  analysis = { rdf = { range = 4, bins = 4 }, profile = { along = 'z', width = 4, follow = false }, \
                  diffusion.window = 400 } }]";
    let gas = "fill=[{ species = 'A', lattice = 'random', count = 1600, temperature = 1 }]";
    let dir = TestDir::new();
    let overrides = [stages, gas, "box.size=[20, 20, 20]", "species.A.epsilon=0"];
    dir.run(rig, "melt", "out", &overrides).expect_status(0);
    let averages = &dir.json("out/summary.json")["averages"][0];
    dir.table("out/rdf-0.csv")[1..].iter().for_each(|row| assert_near("g(r)", row[1], 1.0, 0.03));
    let density = mean(dir.table("out/profile-0.csv").iter().map(|row| row[1]));
    assert_near("density of the layers", density, averages["density"]["mean"].as_f64().unwrap(), 0.003);
    assert_near("diffusion", averages["analysis"]["diffusion"]["mean"].as_f64().unwrap(), 0.05, 0.003);
}

/// The built-in scene has 1,374 kg/m³, at which its pressure is about 460 bar.
fn npt_works_in_physical_units(rig: &Rig) {
    let stages = "stage=[{ steps = 1000, dt = '10 fs', thermostat.bussi.temperature = '200 K' }, \
                  { steps = 8000, thermostat.bussi.temperature = '94.4 K', \
                  barostat = { pressure = '46 MPa', time = '5 ps', compressibility = '1.5e-4 /bar' } }]";
    let mut simulation = rig.start(&scene("argon", &[stages]));
    assert_near("first density", simulation.measure().unwrap().get("density"), 1374.0, 0.01);
    simulation.advance(3000).unwrap();
    let rows = rows(&mut simulation, 10);
    assert_near("pressure", mean(rows.iter().map(|row| row.get("pressure"))), 460.0, 15.0);
    assert_near("density", mean(rows.iter().map(|row| row.get("density"))), 1374.0, 10.0);
}

fn output_and_resuming_change_no_bit(rig: &Rig) {
    let dir = TestDir::new();
    let stages = format!(
        "stage=[{}]",
        stage(1000, 1.5, "pressure = { x = 3, z = 5 }, time = 2.5, compressibility = 0.2")
    );
    let analyses = "stage.0.analysis={ rdf.every = 7, diffusion.window = 100, profile.along = 'z' }";
    let base = [SMALL, TAILS, "fill.0.density=0.3", "gravity=[0, 0, -0.01]", &stages, analyses];
    let with = |more: &'static str| [&base[..], &[more]].concat();
    dir.run(rig, "melt", "whole", &base).expect_status(0);
    dir.run(rig, "melt", "parts", &with("stage.0.steps=103")).expect_status(0);
    for steps in ["stage.0.steps=400", "stage.0.steps=1000"] {
        dir.resume(rig, "parts", &[steps]).expect_status(0);
    }
    assert_same_results(&dir, ["whole", "parts"]);
    dir.run(rig, "melt", "often", &with("output.every=3")).expect_status(0);
    assert_eq!(dir.read("often/final.xyz"), dir.read("whole/final.xyz"));

    // Importing the run keeps its final box.
    dir.run(rig, "melt", "next", &[TAILS, "fill=[]", "import.file=whole", "stage.0.steps=0"])
        .expect_status(0);
    let pressure = dir.table("whole/thermo.csv").pop().unwrap()[6];
    assert_near("pressure taken over", dir.table("next/thermo.csv")[0][6], pressure, 1e-4);
}

fn playback_shows_the_box_of_each_frame(rig: &Rig) {
    let dir = TestDir::new();
    let stages = format!("stage=[{}]", stage(400, 1.5, "pressure = 0.5, time = 0.5"));
    for format in ["xyz", "dump", "gsd", "xtc", "dcd"] {
        let output =
            format!("output={{ every = 400, trajectory = 'frames.{format}', trajectory_every = 400 }}");
        dir.run(rig, "melt", format, &[SMALL, &stages, &output]).expect_status(0);
        let playback = Playback::open(&dir.path(format), &[]).unwrap();
        for (index, row) in dir.table(&format!("{format}/thermo.csv")).iter().enumerate() {
            let order = RenderRequest::new(ColorBy::Species, 1000);
            let cell = playback.render_frame(index, &order).unwrap().objects.cell.unwrap();
            assert_near(&format!("volume in {format}"), cell.determinant() / row[7], 1.0, 1e-5);
        }
    }
}

fn a_collapsing_or_exploding_box_is_explained(rig: &Rig) {
    for (barostat, says) in [
        ("pressure = 100, time = 0.5", "less than twice the cutoff"),
        ("pressure = -20, time = 0.5", "a pressure above zero"),
    ] {
        let dir = TestDir::new();
        let stages = format!("stage=[{}]", stage(20_000, 1.0, barostat));
        let reply = dir.run(rig, "melt", "out", &["fill.0.cells=[3, 3, 3]", &stages]).expect_status(1);
        assert_contains(&reply.stderr, &["barostat", "at step", says]);
        assert!(!dir.table("out/thermo.csv").is_empty());
    }
}

fn a_bad_barostat_is_refused(rig: &Rig) {
    let stages = format!("stage=[{}]", stage(10, 1.0, "pressure = 1"));
    for (set, says) in [
        ("stage=[{ steps = 1, barostat.pressure = 1 }]", "needs a thermostat"),
        ("stage=[{ minimize = true, barostat.pressure = 1 }]", "minimization"),
        ("box.boundary={ z = 'wall' }", "z is not periodic"),
        ("stage.0.barostat={}", "pressure"),
        ("stage.0.barostat.pressure={}", "no axis"),
        ("stage.0.barostat.pressure={ w = 1 }", "`w`"),
        ("stage.0.barostat.pressure=[1]", "a ramp must have two pressures"),
        ("stage.0.barostat.time=0.01", "unstable"),
        ("stage.0.barostat.compressibility=0", "compressibility"),
    ] {
        assert_contains(
            &TestDir::new().run(rig, "melt", "out", &[SMALL, &stages, set]).expect_status(2).stderr,
            &[says],
        );
    }
}

/// Each system starts far from its target pressure, and has ten coupling times to reach it.
fn the_defaults_suit_a_gas_a_liquid_and_a_solid(rig: &Rig) {
    const NITROGEN: [&str; 4] = [
        "species={ N = { mass = '14 u', sigma = '3.31 Å', epsilon = '36 K' } }",
        "bond.nn.harmonic={ k = '13000 kJ/mol/Å^2', length = '1.1 Å' }",
        "molecule.n2={ atoms = ['N', 'N'], positions = [[0, 0, 0], ['1.1 Å', 0, 0]], bonds.nn = [[1, 2]] }",
        "fill=[{ molecule = 'n2', lattice = 'fcc', density = '0.03 g/cm^3', cells = [2, 2, 2], temperature = '300 K' }]",
    ];
    // A solid with the bulk modulus of diamond, 4.4 Mbar.
    const HARD: [&str; 2] =
        ["species.Ar={ mass = '12 u', sigma = '1.6 Å', epsilon = '0.15 eV' }", "fill.0.density=5.3 g/cm^3"];
    // The mean pressure of so few atoms has a standard error of 4% in a gas, and of 10 kbar in the solid.
    // The gases have their ideal densities, and the liquid has that of the built-in `argon` scene.
    for (more, dt, kelvin, bar, tolerance, density) in [
        (
            &["fill.0.density=0.016 g/cm^3", "fill.0.cells=[4, 4, 4]"][..],
            10,
            300.0,
            1.0,
            0.12,
            Some((1.602, 0.2)),
        ),
        (&["fill.0.density=0.001 g/cm^3", "fill.0.cells=[4, 4, 4]"], 10, 300.0, 10.0, 1.2, Some((16.1, 2.0))),
        (&NITROGEN, 1, 300.0, 5.0, 1.5, Some((5.5, 1.2))),
        (
            &["fill.0.density=1.1 g/cm^3", "fill.0.cells=[4, 4, 4]"],
            10,
            94.4,
            460.0,
            30.0,
            Some((1374.0, 15.0)),
        ),
        (
            &[HARD[0], HARD[1], "pair.lennard_jones.cutoff=4 Å", "fill.0.cells=[4, 4, 4]"],
            1,
            300.0,
            6e5,
            3e4,
            None,
        ),
    ] {
        if more == NITROGEN && !rig.has_molecules() {
            continue;
        }
        let stage = format!(
            "stage=[{{ steps = 30000, dt = '{dt} fs', thermostat.langevin.temperature = '{kelvin} K', barostat.pressure = '{bar} bar' }}]"
        );
        let mut simulation = rig.start(&scene("argon", &[more, &[&stage]].concat()));
        simulation.advance(20_000).unwrap();
        let rows = rows(&mut simulation, 7);
        assert_near("pressure", mean(rows.iter().map(|row| row.get("pressure"))), bar, tolerance);
        if let Some((expected, tolerance)) = density {
            assert_near("density", mean(rows.iter().map(|row| row.get("density"))), expected, tolerance);
        }
    }
}

fn a_missed_target_pressure_gives_a_warning(rig: &Rig) {
    let stages = format!("stage=[{}]", stage(4000, 2.0, "pressure = 0.002, compressibility = 0.05"));
    let overrides = ["fill.0.cells=[4, 4, 4]", "fill.0.density=0.01", &stages];
    assert_contains(
        &TestDir::new().run(rig, "melt", "out", &overrides).expect_status(0).stderr,
        &["mean pressure", "above the barostat's"],
    );
}
