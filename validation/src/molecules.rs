//! Charges, bonds and rigid water.

use meniscus_engine::Scene;
use meniscus_engine::internal::analyses;

use crate::Result;
use crate::fitting::{mean, mean_and_variance, slope};
use crate::trial::{Points, Trial, along, curve, result, rows, value};

/// At 300 K, in kJ/mol.
const KT: f64 = 2.494_338_8;
/// A bar, in kJ/mol/nm³.
const BAR: f64 = 0.060_221_407_6;
/// A first stage that takes the heat of ordering away.
const MELT: &str =
    "{ steps = 600, dt = '2 fs', thermostat.langevin = { temperature = '300 K', time = '0.1 ps' } }";

pub(crate) fn rock_salt(trial: &mut Trial) -> Result {
    let text = "units = 'reduced'
        species = { Na.charge = 1, Cl.charge = -1 }
        fill = [
            { species = 'Na', lattice = 'fcc', lattice_constant = 2, cells = [4, 4, 4] },
            { species = 'Cl', lattice = 'fcc', lattice_constant = 2, offset = [0.5, 0, 0] },
        ]
        pair.coulomb = { cutoff = 3.1, tolerance = 1e-5 }
        stage = [{ steps = 0 }]";
    let row = trial.launch(Scene::parse(text)?, &[])?.measure()?;
    trial.compare("from the energy", -row.potential() / 256.0, 1.747_564_594_6, 1e-4);
    // An energy that goes as 1/r is its own virial.
    trial.compare("from the pressure", -6.0 * value(&row, "pressure"), 1.747_564_594_6, 1e-3);
    Ok(())
}

/// Beads that do not feel each other make a random walk, with R² = b² (N² − 1) / 6N.
pub(crate) fn chains(trial: &mut Trial) -> Result {
    let overrides = [
        "species.bead.epsilon=0",
        "bond.spring={ harmonic = { k = 100, length = 1 } }",
        "molecule.polymer.chain.count=8",
        "stage=[{ steps = 2000, dt = 0.02, thermostat.langevin = { temperature = 1, time = 2 } },
                { steps = 8000, thermostat.langevin = { temperature = 1, time = 2 }, analysis.gyration = true }]",
    ];
    let mut simulation = trial.start("polymer-melt", &overrides)?;
    let results = simulation.advance(u64::MAX).map(|_| analyses(&simulation))?;
    // The mean square of a length that is weighted by r² exp(−50 (r − 1)²). The radius has a standard error of 0.003.
    let bond2: f64 = (1.0 + 0.06 + 0.0003) / 1.01;
    trial.compare(
        "radius of gyration",
        result(&results, "radius_of_gyration"),
        (bond2 * 63.0 / 48.0).sqrt(),
        0.015,
    );
    Ok(())
}

/// The `water` scene, whose last stage starts after so many steps.
fn at_one_bar(trial: &mut Trial, overrides: &[&str], first: u64, tolerance: f64) -> Result {
    let mut simulation = trial.start("water", overrides)?;
    let densities =
        rows(&mut simulation, first, 100)?.iter().map(|row| value(row, "density")).collect::<Vec<_>>();
    let results = analyses(&simulation);
    trial.compare("density in kg/m³", mean(densities), 998.0, tolerance);
    trial.compare("first O-O peak in nm", result(&results, "rdf_peak_position"), 0.275, 0.005);
    let height = result(&results, "rdf_peak_height");
    trial.plot("water's g(r)", ["nm", "g"], curve(&results, "rdf"), vec![(0.275, 0.0), (0.275, height)]);
    Ok(())
}

/// Ten picoseconds of 216 molecules give the density to about 6 kg/m³.
pub(crate) fn water(trial: &mut Trial) -> Result {
    let small =
        ["fill.0.cells=[6, 6, 6]", "pair.lennard_jones.cutoff=0.8 nm", "stage.2.analysis.rdf.range=0.8 nm"];
    at_one_bar(
        trial,
        &[small, ["stage.0.duration=2 ps", "stage.1.duration=2 ps", "stage.2.duration=10 ps"]].concat(),
        2000,
        20.0,
    )
}

pub(crate) fn water_for_long(trial: &mut Trial) -> Result {
    at_one_bar(trial, &["stage.2.duration=200 ps"], 5000, 5.0)
}

/// The slope of a line through 200 ps at steps of 2 fs, with the settings of the `water` scene.
pub(crate) fn water_energy(trial: &mut Trial) -> Result {
    let stages = format!(
        "stage=[{MELT}, {{ steps = 5000, thermostat.bussi.temperature = '300 K' }}, {{ steps = 100000 }}]"
    );
    let (rows, freedom) = (rows(&mut trial.start("water", &[&stages])?, 5600, 100)?, 6.0 * 512.0 - 3.0);
    let change = |row| (value(row, "total") - value(&rows[0], "total")) / (KT * freedom);
    let energies: Points = rows.iter().map(|row| (row.time(), change(row))).collect();
    trial.compare("drift in kT a nanosecond a degree of freedom", 1000.0 * slope(&energies), 0.0, 0.01);
    trial.plot(
        "water's energy",
        ["ps", "kT a degree of freedom"],
        energies.clone(),
        along(&energies, |_| 0.0),
    );
    Ok(())
}

/// From 300 ps at each of two pressures. Either way has a standard error of about 5%.
pub(crate) fn water_compressibility(trial: &mut Trial) -> Result {
    let volume = |(seed, pressure): (u32, i32)| {
        let barostat = format!("barostat = {{ pressure = '{pressure} bar', time = '1 ps' }}");
        let stages = format!(
            "stage=[{MELT}, {{ steps = 155000, thermostat.bussi.temperature = '300 K', {barostat} }}]"
        );
        let mut simulation =
            trial.start("water", &[&stages, "fill.0.cells=[7, 7, 7]", &format!("seed={seed}")])?;
        rows(&mut simulation, 5600, 50)
            .map(|rows| mean_and_variance(rows.iter().map(|row| value(row, "volume"))))
    };
    let volumes = [volume((1, -400))?, volume((2, 400))?];
    let from_pressures = 1e6 * (volumes[0].0 / volumes[1].0).ln() / 800.0;
    let from_fluctuations = 1e6 * mean(volumes.map(|(mean, variance)| variance / mean * BAR / KT));
    trial.compare("compressibility in 1/Mbar", from_fluctuations, from_pressures, 0.2 * from_pressures);
    Ok(())
}

/// LAMMPS ran 300,000 steps of the scene's chains with a Nosé–Hoover thermostat. Its radius has a standard error of 0.012.
pub(crate) fn polymer_melt(trial: &mut Trial) -> Result {
    let mut simulation = trial.start("polymer-melt", &["stage.2.steps=400000"])?;
    let rows = rows(&mut simulation, 41_000, 100)?;
    trial.compare("energy a bead", mean(rows.iter().map(|row| row.potential() / 2500.0)), 20.360, 0.004);
    trial.compare("pressure", mean(rows.iter().map(|row| value(row, "pressure"))), 5.028, 0.03);
    trial.compare("radius of gyration", result(&analyses(&simulation), "radius_of_gyration"), 2.484, 0.05);
    Ok(())
}
