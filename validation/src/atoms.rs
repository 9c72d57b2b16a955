//! Lennard-Jones atoms.

use meniscus_engine::internal::analyses;

use crate::Result;
use crate::fitting::{mean, mean_and_variance};
use crate::trial::{Points, Trial, along, curve, result, rows, value};

pub(crate) fn lattice(trial: &mut Trial) -> Result {
    let row = trial.start("melt", &[])?.measure()?;
    trial.compare("temperature", value(&row, "temperature"), 1.44, 1e-7);
    trial.compare("energy an atom", row.potential() / 32000.0, -6.7733681, 5e-7);
    trial.compare("pressure", value(&row, "pressure"), -5.0197073, 5e-6);
    Ok(())
}

/// The three runs follow one trajectory for this long, so the ratio is sharp.
pub(crate) fn time_step(trial: &mut Trial) -> Result {
    let error = |dt: f64| {
        let stages = format!("stage=[{{ steps = 500, dt = 0.005 }}, {{ duration = 1, dt = {dt} }}]");
        let mut simulation = trial
            .start("melt", &["fill.0.cells=[6, 6, 6]", "pair.lennard_jones.scheme=force_shifted", &stages])?;
        let rows = rows(&mut simulation, 500, (0.008 / dt).round() as u64)?;
        Ok((dt, mean_and_variance(rows.iter().map(|row| value(row, "total"))).1.sqrt()))
    };
    let errors: Points = [0.008, 0.004, 0.002].map(error).into_iter().collect::<Result<_>>()?;
    for pair in errors.windows(2) {
        trial.compare(
            format!("energy error at a step of {} over {}", pair[0].0, pair[1].0),
            pair[0].1 / pair[1].1,
            4.0,
            0.3,
        );
    }
    let expected = along(&errors, |dt| errors[2].1 * (dt / 0.002).powi(2));
    trial.plot("energy error", ["time step", "root mean square"], errors, expected);
    Ok(())
}

/// The kinetic energy of f degrees of freedom has a mean of f kT / 2 and a variance of f (kT)² / 2.
/// Some 1,500 rows are independent, and the tolerances are four standard errors.
pub(crate) fn thermostats(trial: &mut Trial) -> Result {
    for (name, freedom) in [("langevin", 768.0), ("bussi", 765.0), ("nose_hoover", 765.0)] {
        let stage = format!(
            "stage=[{{ steps = 82000, dt = 0.005, thermostat.{name} = {{ temperature = 1.2, time = 0.1 }} }}]"
        );
        let mixture = [
            "fill.0.cells=[4, 4, 4]",
            &stage,
            "species.B={ mass = 4, sigma = 1, epsilon = 1 }",
            "fill.0.species={ A = 1, B = 1 }",
        ];
        let rows = rows(&mut trial.start("melt", &mixture)?, 2000, 20)?;
        let (mean, variance) = mean_and_variance(rows.iter().map(|row| row.kinetic()));
        trial.compare(format!("{name}: mean kinetic energy"), mean, 0.6 * freedom, 0.005 * 0.6 * freedom);
        trial.compare(format!("{name}: its variance"), variance, 0.72 * freedom, 0.13 * 0.72 * freedom);
    }
    Ok(())
}

/// NIST's Monte Carlo results for 500 atoms, cut at 3 with tail corrections.
pub(crate) fn liquid(trial: &mut Trial) -> Result {
    let (mut measured, mut expected) = (Points::new(), Points::new());
    for (name, temperature, density, energy, pressure) in [
        ("nose_hoover", 0.85, 0.776, -5.5121, 0.0067714),
        ("langevin", 0.9, 0.82, -5.7456, 0.82386),
        ("bussi", 0.85, 0.86, -6.0305, 1.2660),
    ] {
        let stages = format!(
            "stage=[{{ steps = 4000, thermostat.langevin = {{ temperature = [3, {temperature}], time = 0.5 }} }},
                    {{ steps = 42000, thermostat.{name} = {{ temperature = {temperature}, time = 0.3 }} }}]"
        );
        let state = [
            "fill.0.cells=[5, 5, 5]",
            &stages,
            &format!("fill.0.density={density}"),
            "pair.lennard_jones={ cutoff = 3, tail = true }",
        ];
        let rows = rows(&mut trial.start("melt", &state)?, 6000, 20)?;
        let [found_energy, found_pressure] =
            ["potential", "pressure"].map(|name| mean(rows.iter().map(|row| value(row, name))));
        trial.compare(format!("energy an atom at density {density}"), found_energy / 500.0, energy, 0.01);
        trial.compare(format!("pressure at density {density}"), found_pressure, pressure, 0.04);
        measured.push((density, found_pressure));
        expected.push((density, pressure));
    }
    trial.plot("three liquid states", ["density", "pressure"], measured, expected);
    Ok(())
}

pub(crate) fn argon(trial: &mut Trial) -> Result {
    let mut simulation = trial.start("argon", &[])?;
    let results = simulation.advance(u64::MAX).map(|_| analyses(&simulation))?;
    trial.compare("diffusion in nm²/ps", result(&results, "diffusion"), 2.43e-3, 2.43e-4);
    trial.compare("first peak of g(r) in nm", result(&results, "rdf_peak_position"), 0.372, 0.005);
    trial.compare("its height", result(&results, "rdf_peak_height"), 2.84, 0.1);
    trial.plot("argon's g(r)", ["nm", "g"], curve(&results, "rdf"), vec![(0.372, 2.84)]);
    let squares = curve(&results, "msd");
    let expected = along(&squares, |time| 6.0 * 2.43e-3 * time);
    trial.plot("argon's diffusion", ["ps", "mean square in nm²"], squares, expected);
    Ok(())
}

/// The expected values are from the paper's correlations.
pub(crate) fn coexistence(trial: &mut Trial) -> Result {
    let (mut measured, mut expected) = (Points::new(), Points::new());
    for (temperature, liquid, vapour, tension) in
        [(0.7, 0.7867, 0.00731, 0.585), (0.8, 0.7302, 0.01978, 0.403), (0.9, 0.6632, 0.04442, 0.235)]
    {
        let keys = [
            "fill.0.temperature",
            "stage.0.thermostat.langevin.temperature",
            "stage.1.thermostat.bussi.temperature",
        ];
        let overrides = keys.map(|key| format!("{key}={temperature}"));
        let mut simulation = trial.start("coexistence", &overrides.each_ref().map(String::as_str))?;
        let results = simulation.advance(u64::MAX).map(|_| analyses(&simulation))?;
        for (name, wanted, share) in [
            ("liquid_density", liquid, 0.01),
            ("vapour_density", vapour, 0.15),
            ("surface_tension", tension, 0.08),
        ] {
            trial.compare(
                format!("{} at {temperature}", name.replace('_', " ")),
                result(&results, name),
                wanted,
                share * wanted,
            );
        }
        for (points, [vapour, liquid]) in [
            (&mut measured, ["vapour_density", "liquid_density"].map(|name| result(&results, name))),
            (&mut expected, [vapour, liquid]),
        ] {
            points.splice(points.len() / 2..points.len() / 2, [(vapour, temperature), (liquid, temperature)]);
        }
    }
    trial.plot("coexistence", ["density", "temperature"], measured, expected);
    Ok(())
}

/// The paper's Green-Kubo value is of 2,048 atoms.
pub(crate) fn viscosity(trial: &mut Trial) -> Result {
    let stages = "stage=[{ steps = 20000, thermostat.langevin.temperature = [2, 0.722] }, { steps = 5000, thermostat.bussi.temperature = 0.722 }, \
                  { steps = 1000000, thermostat.bussi = { temperature = 0.722, time = 5 }, analysis.viscosity = true }]";
    let mut simulation = trial.start("melt", &["fill.0.cells=[6, 6, 6]", stages])?;
    let results = simulation.advance(u64::MAX).map(|_| analyses(&simulation))?;
    trial.compare("viscosity", result(&results, "viscosity"), 3.24, 0.324);
    let integral = curve(&results, "viscosity");
    trial.plot("Green-Kubo integral", ["time", "viscosity"], integral.clone(), along(&integral, |_| 3.24));
    Ok(())
}
