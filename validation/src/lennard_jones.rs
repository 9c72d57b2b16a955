//! Checks of Lennard-Jones systems.

use meniscus_engine::internal::analyses;

use crate::Result;
use crate::context::{CheckContext, Points, analysis_curve, analysis_value, evaluate_at, rows, value};
use crate::fitting::{mean, mean_and_variance};

/// Step 0 of the `melt` scene, against the log of LAMMPS's Lennard-Jones benchmark.
pub(crate) fn lattice(context: &mut CheckContext) -> Result {
    let row = context.start("melt", &[])?.measure()?;
    context.compare("temperature", value(&row, "temperature"), 1.44, 1e-7);
    context.compare("energy per atom", row.potential() / 32000.0, -6.7733681, 5e-7);
    context.compare("pressure", value(&row, "pressure"), -5.0197073, 5e-6);
    Ok(())
}

/// The RMS energy error in NVE must fall fourfold when the time step is halved. The three runs are short
/// enough to follow the same trajectory, so the ratio has little noise.
pub(crate) fn time_step(context: &mut CheckContext) -> Result {
    let error = |dt: f64| {
        let stages = format!("stage=[{{ steps = 500, dt = 0.005 }}, {{ duration = 1, dt = {dt} }}]");
        let mut simulation = context
            .start("melt", &["fill.0.cells=[6, 6, 6]", "pair.lennard_jones.scheme=force_shifted", &stages])?;
        let rows = rows(&mut simulation, 500, (0.008 / dt).round() as u64)?;
        Ok((dt, mean_and_variance(rows.iter().map(|row| value(row, "total"))).1.sqrt()))
    };
    let errors: Points = [0.008, 0.004, 0.002].map(error).into_iter().collect::<Result<_>>()?;
    for pair in errors.windows(2) {
        context.compare(
            format!("ratio of the energy errors at time steps {} and {}", pair[0].0, pair[1].0),
            pair[0].1 / pair[1].1,
            4.0,
            0.3,
        );
    }
    let expected = evaluate_at(&errors, |dt| errors[2].1 * (dt / 0.002).powi(2));
    context.plot("energy error", ["time step", "RMS error"], errors, expected);
    Ok(())
}

/// In NVT, the kinetic energy of f degrees of freedom has mean f kT / 2 and variance f (kT)² / 2.
/// About 1,500 samples are independent, and the tolerances are four standard errors.
pub(crate) fn thermostats(context: &mut CheckContext) -> Result {
    for (name, dof) in [("langevin", 768.0), ("bussi", 765.0), ("nose_hoover", 765.0)] {
        let stage = format!(
            "stage=[{{ steps = 82000, dt = 0.005, thermostat.{name} = {{ temperature = 1.2, time = 0.1 }} }}]"
        );
        let mixture = [
            "fill.0.cells=[4, 4, 4]",
            &stage,
            "species.B={ mass = 4, sigma = 1, epsilon = 1 }",
            "fill.0.species={ A = 1, B = 1 }",
        ];
        let rows = rows(&mut context.start("melt", &mixture)?, 2000, 20)?;
        let (mean, variance) = mean_and_variance(rows.iter().map(|row| row.kinetic()));
        context.compare(format!("{name}: mean kinetic energy"), mean, 0.6 * dof, 0.005 * 0.6 * dof);
        context.compare(
            format!("{name}: variance of the kinetic energy"),
            variance,
            0.72 * dof,
            0.13 * 0.72 * dof,
        );
    }
    Ok(())
}

/// Energy and pressure against NIST's Monte Carlo results for 500 atoms, with a cutoff of 3 σ and
/// tail corrections.
pub(crate) fn liquid(context: &mut CheckContext) -> Result {
    let mut measured = Points::new();
    let mut expected = Points::new();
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
        let rows = rows(&mut context.start("melt", &state)?, 6000, 20)?;
        let [found_energy, found_pressure] =
            ["potential", "pressure"].map(|name| mean(rows.iter().map(|row| value(row, name))));
        context.compare(format!("energy per atom at density {density}"), found_energy / 500.0, energy, 0.01);
        context.compare(format!("pressure at density {density}"), found_pressure, pressure, 0.04);
        measured.push((density, found_pressure));
        expected.push((density, pressure));
    }
    context.plot("three liquid states", ["density", "pressure"], measured, expected);
    Ok(())
}

/// The diffusion coefficient and g(r) of Rahman's liquid argon.
pub(crate) fn argon(context: &mut CheckContext) -> Result {
    let mut simulation = context.start("argon", &[])?;
    let results = simulation.advance(u64::MAX).map(|_| analyses(&simulation))?;
    context.compare("diffusion in nm²/ps", analysis_value(&results, "diffusion"), 2.43e-3, 2.43e-4);
    context.compare("first peak of g(r) in nm", analysis_value(&results, "rdf_peak_position"), 0.372, 0.005);
    context.compare("height of the first peak", analysis_value(&results, "rdf_peak_height"), 2.84, 0.1);
    context.plot("argon's g(r)", ["nm", "g"], analysis_curve(&results, "rdf"), vec![(0.372, 2.84)]);
    let msd = analysis_curve(&results, "msd");
    let expected = evaluate_at(&msd, |time| 6.0 * 2.43e-3 * time);
    context.plot("argon's diffusion", ["ps", "MSD in nm²"], msd, expected);
    Ok(())
}

/// Liquid–vapor coexistence densities and surface tension, against the correlations of Vrabec et al. (2006).
pub(crate) fn coexistence(context: &mut CheckContext) -> Result {
    let mut measured = Points::new();
    let mut expected = Points::new();
    for (temperature, liquid, vapor, tension) in
        [(0.7, 0.7867, 0.00731, 0.585), (0.8, 0.7302, 0.01978, 0.403), (0.9, 0.6632, 0.04442, 0.235)]
    {
        let keys = [
            "fill.0.temperature",
            "stage.0.thermostat.langevin.temperature",
            "stage.1.thermostat.bussi.temperature",
        ];
        let overrides = keys.map(|key| format!("{key}={temperature}"));
        let mut simulation = context.start("coexistence", &overrides.each_ref().map(String::as_str))?;
        let results = simulation.advance(u64::MAX).map(|_| analyses(&simulation))?;
        for (name, wanted, relative_tolerance) in [
            ("liquid_density", liquid, 0.01),
            ("vapour_density", vapor, 0.15),
            ("surface_tension", tension, 0.08),
        ] {
            context.compare(
                format!("{} at {temperature}", name.replace('_', " ")),
                analysis_value(&results, name),
                wanted,
                relative_tolerance * wanted,
            );
        }
        for (points, [vapor, liquid]) in [
            (&mut measured, ["vapour_density", "liquid_density"].map(|name| analysis_value(&results, name))),
            (&mut expected, [vapor, liquid]),
        ] {
            points.splice(points.len() / 2..points.len() / 2, [(vapor, temperature), (liquid, temperature)]);
        }
    }
    context.plot("coexistence", ["density", "temperature"], measured, expected);
    Ok(())
}

/// The Green–Kubo shear viscosity at the triple point. The published value is for 2,048 atoms.
pub(crate) fn viscosity(context: &mut CheckContext) -> Result {
    let stages = "stage=[{ steps = 20000, thermostat.langevin.temperature = [2, 0.722] }, { steps = 5000, thermostat.bussi.temperature = 0.722 }, \
                  { steps = 1000000, thermostat.bussi = { temperature = 0.722, time = 5 }, analysis.viscosity = true }]";
    let mut simulation = context.start("melt", &["fill.0.cells=[6, 6, 6]", stages])?;
    let results = simulation.advance(u64::MAX).map(|_| analyses(&simulation))?;
    context.compare("viscosity", analysis_value(&results, "viscosity"), 3.24, 0.324);
    let integral = analysis_curve(&results, "viscosity");
    context.plot(
        "Green-Kubo integral",
        ["time", "viscosity"],
        integral.clone(),
        evaluate_at(&integral, |_| 3.24),
    );
    Ok(())
}
