//! `meniscus energy`: the potential energy of a scene's starting state, term by term.

use clap::Args;
use meniscus_engine::internal::{StartingEnergy, significant};
use serde_json::{Map, Value};

use crate::arguments::SceneArguments;
use crate::{CommandResult, print_stderr};

/// The JSON always has these keys, so that a script can compare any system with another program's terms.
/// A term that the system does not have is 0.
const JSON_TERMS: [&str; 11] = [
    "bond",
    "angle",
    "urey_bradley",
    "proper",
    "improper",
    "cmap",
    "lj_14",
    "coulomb_14",
    "lj",
    "coulomb",
    "dispersion_correction",
];

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    scene: SceneArguments,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the force on each atom instead, as CSV
    #[arg(long, conflicts_with = "json")]
    forces: bool,
}

pub fn energy(arguments: &Arguments) -> CommandResult {
    let _waiting = crate::progress::announce_slow_setup();
    let energy =
        StartingEnergy::of(&arguments.scene.scene()?, &arguments.scene.common.options(), arguments.forces)?;
    energy.warnings.iter().for_each(|warning| print_stderr(format_args!("warning: {warning}")));
    if arguments.forces {
        let rows = energy.forces.iter().zip(1..).map(|(force, atom): (_, u64)| {
            format!("{atom},{}\n", force.map(|part| significant(part, 8)).join(","))
        });
        return Ok(format!("atom,force_x,force_y,force_z\n{}", rows.collect::<String>()));
    }
    let terms = energy.terms.iter().copied().chain([("total", energy.total)]);
    if arguments.json {
        let all = JSON_TERMS.into_iter().map(|name| (name, 0.0)).chain(terms);
        let object: Map<_, _> = all.map(|(name, value)| (name.into(), value.into())).collect();
        return Ok(format!("{:#}\n", Value::Object(object)));
    }
    let lines = terms.map(|(name, value)| format!("{name:<22}{:>16}\n", significant(value, 8)));
    Ok(format!("{:<22}{:>16}\n{}", "term", energy.unit, lines.collect::<String>()))
}
