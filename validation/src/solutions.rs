//! Checks of four-site water, and of a peptide at a long time step.

use meniscus_engine::internal::analyses;

use crate::Result;
use crate::context::{CheckContext, analysis_value, rows, value};
use crate::fitting::mean;

/// Half a nanosecond of 1,000 molecules gives the density to about 0.8 kg/m³.
pub(crate) fn tip4p2005(context: &mut CheckContext) -> Result {
    let stages = "stage=[{ steps = 2000, dt = '2 fs', thermostat.langevin = { temperature = '298 K', time = '0.1 ps' } },
        { steps = 260000, thermostat.bussi.temperature = '298 K', barostat = { pressure = '1 bar', time = '1 ps' } }]";
    let mut simulation =
        context.start("water", &["fill.0.molecule=tip4p2005", "fill.0.cells=[10, 10, 10]", stages])?;
    let density = mean(rows(&mut simulation, 12_000, 100)?.iter().map(|row| value(row, "density")));
    context.compare("density in kg/m³", density, 997.9, 3.0);
    Ok(())
}

/// The built-in peptide at 4 fs, against itself at 1 fs. Each run has 200 ps after 10 ps of settling.
pub(crate) fn long_steps(context: &mut CheckContext) -> Result {
    let mut averages = Vec::new();
    for dt in [1, 4] {
        let mut simulation = context.start(
            "peptide",
            &[
                &format!("stage.0.dt={dt} fs"),
                "stage.0.duration=210 ps",
                "stage.0.thermostat.langevin.time=0.5 ps",
            ],
        )?;
        let rows = rows(&mut simulation, 10_000 / dt, 200 / dt)?;
        averages.push(
            ["density", "potential", "temperature"].map(|name| mean(rows.iter().map(|row| value(row, name)))),
        );
        context.compare(
            format!("backbone RMSD at {dt} fs in nm"),
            analysis_value(&analyses(&simulation), "rmsd"),
            0.0,
            0.25,
        );
    }
    context.compare_relative("density at 4 fs in kg/m³", averages[1][0], averages[0][0], 0.005);
    context.compare_relative("potential energy at 4 fs in kJ/mol", averages[1][1], averages[0][1], 0.003);
    context.compare("temperature at 4 fs in K", averages[1][2], 300.0, 2.0);
    Ok(())
}
