//! Reads how a stage changes the box without a barostat: `deform`, and the `pressure` of a minimization.

use super::barostat::{check_periodic, read_target};
use crate::base::units::QuantityKind;
use crate::md::MdModel;
use crate::md::mechanics::settings::COMPONENTS;
use crate::md::model::MdStage;
use crate::scene::reader::{Entry, Section, Sign};

/// The largest strain of one time step, and of one minimization.
const MAX_STRAIN_IN_A_STEP: f64 = 0.005;
const MAX_STATIC_STRAIN: f64 = 0.5;

pub(super) fn read(table: &Section, model: &mut MdModel, index: usize) -> Option<()> {
    let strain = table.optional("deform", |entry| read_strains(entry, model, &model.stages[index]))?;
    model.stages[index].mechanics.strain = strain.unwrap_or_default();
    let minimize = table.get("minimize").or(table.get("minimise")).filter(Entry::is_table)?;
    let pressure = minimize.table()?.get("pressure")?;
    let target = read_target(&pressure, model, &model.stages[index])?;
    check_periodic(&pressure, model, "relaxing the box", |axis| target.pressures[axis].is_some())?;
    if target.pressures.iter().flatten().any(|[from, to]| from != to) {
        return pressure.reject("a minimization has no ramp", "give one pressure");
    }
    model.stages[index].mechanics.relaxation = Some(target);
    Some(())
}

fn read_strains(entry: &Entry, model: &MdModel, stage: &MdStage) -> Option<[Option<f64>; 6]> {
    let fitting = COMPONENTS.into_iter().filter(|(_, axes)| axes[1] < model.domain.dimensions);
    let section = entry.section(&Vec::from_iter(fitting.map(|(name, _)| name)))?;
    if section.entries().next().is_none() {
        return entry.reject(
            "nothing is strained",
            "write `deform.z.rate = …` for tension, or `deform.xy.rate = …` for shear",
        );
    }
    let [x, y, z, xy, xz, yz] = COMPONENTS.map(|(name, axes)| {
        section.optional(name, |own| {
            let strain = read_strain(own, stage);
            check_periodic(own, model, "straining the box", |axis| axes.contains(&axis)).and(strain)
        })
    });
    Some([x?, y?, z?, xy?, xz?, yz?])
}

/// The strain of one step, or of a whole minimization.
fn read_strain(entry: &Entry, stage: &MdStage) -> Option<f64> {
    let section = entry.section(&["rate", "strain"])?;
    let (given, strain) = match section.at_most_one_of(&["strain", "rate"]) {
        Some(("rate", rate)) if stage.minimizes() => {
            return rate.reject(
                "no time passes in an energy minimization",
                "give the `strain`, which is applied before it",
            );
        }
        Some(("rate", rate)) => {
            (rate.clone(), rate.quantity(QuantityKind::DECAY_RATE, Sign::Any)? * stage.dt())
        }
        _ => {
            let given = section
                .require("strain", "give the engineering `strain` of the whole stage, or its `rate`")?;
            let steps = if stage.minimizes() { 1 } else { stage.steps.max(1) };
            (given.clone(), given.quantity(QuantityKind::NUMBER, Sign::Any)? / steps as f64)
        }
    };
    if stage.minimizes() && stage.steps == 0 {
        return given.reject("a stage of no steps is skipped, and its strain with it", "allow it one step");
    }
    let limit = if stage.minimizes() { MAX_STATIC_STRAIN } else { MAX_STRAIN_IN_A_STEP };
    if strain.abs() > limit {
        return given.reject(
            format!("this strains the box by more than {limit} at once"),
            "a strain is a fraction, so that 5% is 0.05; a usual rate is \"1e9 s^-1\"",
        );
    }
    Some(strain)
}
