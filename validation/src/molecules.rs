//! Checks of electrostatics, bonded terms and rigid water.

use meniscus_engine::Scene;
use meniscus_engine::internal::analyses;

use crate::Result;
use crate::context::{CheckContext, Points, analysis_curve, analysis_value, evaluate_at, rows, value};
use crate::fitting::{mean, mean_and_variance, slope};

/// kT at 300 K, in kJ/mol.
const KT: f64 = 2.494_338_8;
/// One bar, in kJ/mol/nm³.
const BAR: f64 = 0.060_221_407_6;
/// A strongly damped first stage. It removes the heat released as the randomly oriented molecules relax.
const EQUILIBRATION_STAGE: &str =
    "{ steps = 600, dt = '2 fs', thermostat.langevin = { temperature = '300 K', time = '0.1 ps' } }";

/// Madelung's constant of NaCl by PME, from the energy and from the pressure.
pub(crate) fn rock_salt(context: &mut CheckContext) -> Result {
    let text = "units = 'reduced'
        species = { Na.charge = 1, Cl.charge = -1 }
        fill = [
            { species = 'Na', lattice = 'fcc', lattice_constant = 2, cells = [4, 4, 4] },
            { species = 'Cl', lattice = 'fcc', lattice_constant = 2, offset = [0.5, 0, 0] },
        ]
        pair.coulomb = { cutoff = 3.1, tolerance = 1e-5 }
        stage = [{ steps = 0 }]";
    let row = context.start_scene(Scene::parse(text)?, &[])?.measure()?;
    context.compare("Madelung constant from the energy", -row.potential() / 256.0, 1.747_564_594_6, 1e-4);
    // For a 1/r potential the virial equals the energy.
    context.compare(
        "Madelung constant from the pressure",
        -6.0 * value(&row, "pressure"),
        1.747_564_594_6,
        1e-3,
    );
    Ok(())
}

/// An ideal chain of N beads is a random walk, with a radius of gyration R² = b² (N² − 1) / 6N.
pub(crate) fn chains(context: &mut CheckContext) -> Result {
    let overrides = [
        "species.bead.epsilon=0",
        "bond.spring={ harmonic = { k = 100, length = 1 } }",
        "molecule.polymer.chain.count=8",
        "stage=[{ steps = 2000, dt = 0.02, thermostat.langevin = { temperature = 1, time = 2 } },
                { steps = 8000, thermostat.langevin = { temperature = 1, time = 2 }, analysis.gyration = true }]",
    ];
    let mut simulation = context.start("polymer-melt", &overrides)?;
    let results = simulation.advance(u64::MAX).map(|_| analyses(&simulation))?;
    // b² is the mean of r² under the weight r² exp(−50 (r − 1)²). R has a standard error of 0.003.
    let bond2: f64 = (1.0 + 0.06 + 0.0003) / 1.01;
    context.compare(
        "radius of gyration",
        analysis_value(&results, "radius_of_gyration"),
        (bond2 * 63.0 / 48.0).sqrt(),
        0.015,
    );
    Ok(())
}

/// The density and g(r) of the `water` scene in NPT at 1 bar. Its production stage starts at step `first`.
fn water_npt(context: &mut CheckContext, overrides: &[&str], first: u64, tolerance: f64) -> Result {
    let mut simulation = context.start("water", overrides)?;
    let densities =
        rows(&mut simulation, first, 100)?.iter().map(|row| value(row, "density")).collect::<Vec<_>>();
    let results = analyses(&simulation);
    context.compare("density in kg/m³", mean(densities), 998.0, tolerance);
    context.compare("first O-O peak in nm", analysis_value(&results, "rdf_peak_position"), 0.275, 0.005);
    let height = analysis_value(&results, "rdf_peak_height");
    context.plot(
        "water's g(r)",
        ["nm", "g"],
        analysis_curve(&results, "rdf"),
        vec![(0.275, 0.0), (0.275, height)],
    );
    Ok(())
}

/// Ten picoseconds of 216 molecules give the density to about 6 kg/m³.
pub(crate) fn water(context: &mut CheckContext) -> Result {
    let small =
        ["fill.0.cells=[6, 6, 6]", "pair.lennard_jones.cutoff=0.8 nm", "stage.2.analysis.rdf.range=0.8 nm"];
    water_npt(
        context,
        &[small, ["stage.0.duration=2 ps", "stage.1.duration=2 ps", "stage.2.duration=10 ps"]].concat(),
        2000,
        20.0,
    )
}

pub(crate) fn water_long(context: &mut CheckContext) -> Result {
    water_npt(context, &["stage.2.duration=200 ps"], 5000, 5.0)
}

/// The energy drift of the `water` scene in NVE, from a linear fit over 200 ps at a time step of 2 fs.
pub(crate) fn water_energy(context: &mut CheckContext) -> Result {
    let stages = format!(
        "stage=[{EQUILIBRATION_STAGE}, {{ steps = 5000, thermostat.bussi.temperature = '300 K' }}, {{ steps = 100000 }}]"
    );
    let rows = rows(&mut context.start("water", &[&stages])?, 5600, 100)?;
    let dof = 6.0 * 512.0 - 3.0;
    let change = |row| (value(row, "total") - value(&rows[0], "total")) / (KT * dof);
    let energies: Points = rows.iter().map(|row| (row.time(), change(row))).collect();
    context.compare("NVE drift in kT/ns per degree of freedom", 1000.0 * slope(&energies), 0.0, 0.01);
    context.plot(
        "water's energy",
        ["ps", "kT per degree of freedom"],
        energies.clone(),
        evaluate_at(&energies, |_| 0.0),
    );
    Ok(())
}

/// The compressibility from volume fluctuations, against that from the mean volumes at two pressures.
/// With 300 ps at each pressure, both estimates have a standard error of about 5%.
pub(crate) fn water_compressibility(context: &mut CheckContext) -> Result {
    let volume = |(seed, pressure): (u32, i32)| {
        let barostat = format!("barostat = {{ pressure = '{pressure} bar', time = '1 ps' }}");
        let stages = format!(
            "stage=[{EQUILIBRATION_STAGE}, {{ steps = 155000, thermostat.bussi.temperature = '300 K', {barostat} }}]"
        );
        let mut simulation =
            context.start("water", &[&stages, "fill.0.cells=[7, 7, 7]", &format!("seed={seed}")])?;
        rows(&mut simulation, 5600, 50)
            .map(|rows| mean_and_variance(rows.iter().map(|row| value(row, "volume"))))
    };
    let volumes = [volume((1, -400))?, volume((2, 400))?];
    let from_pressures = 1e6 * (volumes[0].0 / volumes[1].0).ln() / 800.0;
    let from_fluctuations = 1e6 * mean(volumes.map(|(mean, variance)| variance / mean * BAR / KT));
    context.compare("compressibility in 1/Mbar", from_fluctuations, from_pressures, 0.2 * from_pressures);
    Ok(())
}

/// Against LAMMPS, which ran the scene's chains for 300,000 steps with a Nosé–Hoover thermostat.
/// Its radius of gyration has a standard error of 0.012.
pub(crate) fn polymer_melt(context: &mut CheckContext) -> Result {
    let mut simulation = context.start("polymer-melt", &["stage.2.steps=400000"])?;
    let rows = rows(&mut simulation, 41_000, 100)?;
    context.compare("energy per bead", mean(rows.iter().map(|row| row.potential() / 2500.0)), 20.360, 0.004);
    context.compare("pressure", mean(rows.iter().map(|row| value(row, "pressure"))), 5.028, 0.03);
    context.compare(
        "radius of gyration",
        analysis_value(&analyses(&simulation), "radius_of_gyration"),
        2.484,
        0.05,
    );
    Ok(())
}
