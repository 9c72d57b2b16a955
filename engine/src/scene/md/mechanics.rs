//! Reads `[indenter]`, and what each stage does with that and with groups of atoms.
//!
//! What a stage sets stays in force in later stages, except that every motion stops with its stage.

use glam::DVec3;
use meniscus_kernels::layout::{MAX_DRIVEN_GROUPS, ThermostatParams};

use super::selections::Selections;
use super::stages::{DEFAULT_COUPLING_STEPS, read_ramp};
use crate::base::diagnostic::Key;
use crate::base::text::quoted;
use crate::base::units::{ANGSTROM, EV, QuantityKind, Units};
use crate::md::MdModel;
use crate::md::mechanics::settings::{
    DrivenGroup, GroupAction, GroupThermostat, Indenter, IndenterMotion, StageMechanics,
};
use crate::md::model::MdStage;
use crate::scene::reader::{Entry, Section, Sign};

/// The first parts of the other columns of `gauges.csv`.
const RESERVED_NAMES: [&str; 3] = ["strain", "stress", "indenter"];
const MAX_NAME_LENGTH: usize = 32;
/// The farthest that a group or the indenter may move in one step, in atom diameters.
const MAX_MOVE: f64 = 0.1;
/// The indenter's default stiffness: the customary 10 eV/Å³, or about as much in ε/σ³.
const PHYSICAL_STIFFNESS: f64 = 10.0 * EV / (ANGSTROM * ANGSTROM * ANGSTROM);
const REDUCED_STIFFNESS: f64 = 300.0;

pub(super) fn read(root: &Section, model: &mut MdModel, selections: &Selections) -> Option<()> {
    model.indenter = root.optional("indenter", |entry| read_indenter(entry, model))?;
    let stages: Vec<_> = root.get("stage")?.list()?.iter().map(Entry::table).collect::<Option<_>>()?;
    let changes: Vec<Vec<_>> = stages
        .iter()
        .map(|stage| Some(stage.optional("group", Entry::table)?.iter().flat_map(Section::entries).collect()))
        .collect::<Option<_>>()?;
    for (name, entry) in changes.iter().flatten() {
        if model.driven_groups.iter().all(|group| group.name != *name) {
            model.driven_groups.push(read_group(name, entry, model.driven_groups.len(), selections)?);
        }
    }
    let center = model.indenter.map_or(DVec3::ZERO, |indenter| indenter.center);
    let mut mechanics = StageMechanics {
        groups: vec![GroupAction::default(); model.driven_groups.len()],
        indenter: IndenterMotion { center, velocity: DVec3::ZERO, is_active: model.indenter.is_some() },
        ..StageMechanics::default()
    };
    for (index, (table, changes)) in stages.iter().zip(&changes).enumerate() {
        let stage = &model.stages[index];
        for (name, entry) in changes {
            let number = model.driven_groups.iter().position(|group| group.name == *name)?;
            mechanics.groups[number] = read_action(entry, model, stage).unwrap_or_default();
        }
        table.optional("indenter", |entry| change_indenter(entry, model, stage, &mut mechanics.indenter));
        check_groups(table, model, stage, &mechanics);
        let next = mechanics.after(stage.steps as f64 * stage.dt());
        model.stages[index].mechanics = std::mem::replace(&mut mechanics, next);
    }
    Some(())
}

fn read_group(name: &str, entry: &Entry, number: usize, selections: &Selections) -> Option<DrivenGroup> {
    let ids = selections.named(name, entry)?.to_vec();
    if name.len() > MAX_NAME_LENGTH
        || RESERVED_NAMES.contains(&name)
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        let help = format!(
            "its name becomes that of columns in gauges.csv: use up to {MAX_NAME_LENGTH} letters, digits and _, and none of {}",
            RESERVED_NAMES.join(", ")
        );
        return entry.reject(format!("a stage cannot act on a group named {}", quoted(name)), help);
    }
    if number == MAX_DRIVEN_GROUPS {
        return entry.reject(
            format!("the stages act on more than {MAX_DRIVEN_GROUPS} groups"),
            "join those that are treated alike",
        );
    }
    if ids.is_empty() && entry.reader.memory_shortage.get().is_none() {
        return entry.reject(format!("the group {} has no atoms", quoted(name)), "remove this");
    }
    Some(DrivenGroup { name: name.into(), ids })
}

fn read_velocity(entry: &Entry, model: &MdModel, stage: &MdStage) -> Option<DVec3> {
    let velocity = entry.vector(QuantityKind::VELOCITY)?;
    let limit = MAX_MOVE * model.scales().length / stage.dt();
    match stage.minimizes() {
        true => entry.reject("`velocity` has no meaning in an energy minimization", "remove it"),
        false if velocity.length() > limit => entry.reject(
            "this would move more than a tenth of an atom's diameter in one step",
            format!(
                "use at most {}, and check the unit",
                model.units.format_value(limit, QuantityKind::VELOCITY)
            ),
        ),
        false => Some(velocity),
    }
}

fn read_action(entry: &Entry, model: &MdModel, stage: &MdStage) -> Option<GroupAction> {
    match entry.as_flag() {
        Some(false) => return Some(GroupAction::default()),
        Some(true) => {
            return entry.reject(
                "`true` does not say what to do with the group",
                "give `hold = true`, a `velocity`, a `force` or a `thermostat`; `false` releases it",
            );
        }
        None => {}
    }
    let section = entry.section(&["hold", "velocity", "force", "thermostat"])?;
    let velocity = match section.at_most_one_of(&["hold", "velocity"]) {
        Some(("hold", hold)) => hold.flag()?.then_some(DVec3::ZERO),
        Some((_, velocity)) => Some(read_velocity(&velocity, model, stage)?),
        None => None,
    };
    if velocity.is_some() {
        section.forbid(&["force", "thermostat"], "for a group that is held or moved");
    }
    if stage.minimizes() {
        section.forbid(&["thermostat"], "in an energy minimization");
    }
    let force = section.optional("force", |force| force.vector(QuantityKind::FORCE));
    let thermostat = section.optional("thermostat", |thermostat| {
        let section = thermostat.section(&["temperature", "time"])?;
        let time = section.optional("time", |time| time.quantity(QuantityKind::TIME, Sign::Positive));
        let given = section.require(
            "temperature",
            "give a temperature, or [from, to] for a ramp; a group's thermostat is Langevin",
        )?;
        let temperature = read_ramp(&given, QuantityKind::TEMPERATURE, Sign::NotNegative, "temperatures")?;
        Some(GroupThermostat { temperature, time: time?.unwrap_or(DEFAULT_COUPLING_STEPS * stage.dt()) })
    });
    Some(GroupAction { velocity, force: force?, thermostat: thermostat? })
}

/// Refuses settings that contradict each other for some atom.
fn check_groups(table: &Section, model: &MdModel, stage: &MdStage, mechanics: &StageMechanics) -> Option<()> {
    let all: Vec<_> = model.driven_groups.iter().zip(&mechanics.groups).collect();
    let reject =
        |key: Key, message: String, help: String| table.reader.report::<()>(key.diagnostic(message, help));
    for (number, &(group, action)) in all.iter().enumerate() {
        let name = quoted(&group.name);
        if action.thermostat.is_some()
            && stage.thermostat().is_some_and(|own| own.kind != ThermostatParams::LANGEVIN)
        {
            let help = format!(
                "use `thermostat.langevin`, which then takes the other atoms; or end the group's with `group.{} = false`",
                group.name
            );
            return reject(
                table.key.join("thermostat"),
                format!("this thermostat scales all velocities, but the group {name} has one of its own"),
                help,
            );
        }
        for &(other, its) in &all[..number] {
            let conflict = match () {
                () if action
                    .velocity
                    .zip(its.velocity)
                    .is_some_and(|(own, its)| own != its || own != DVec3::ZERO) =>
                {
                    "held or moved"
                }
                () if action.thermostat.is_some() && its.thermostat.is_some() => "thermostatted",
                () if action.velocity.and(its.force).or(its.velocity.and(action.force)).is_some() => {
                    "held or pushed"
                }
                () => continue,
            };
            if let Some(id) = group.ids.iter().find(|id| other.ids.binary_search(id).is_ok()) {
                let message = format!(
                    "atom {} is {conflict} with both the groups {} and {name}",
                    id + 1,
                    quoted(&other.name)
                );
                return reject(
                    table.key.join("group"),
                    message,
                    "make the groups share no atom, or release one with `false`".into(),
                );
            }
        }
    }
    Some(())
}

fn read_indenter(entry: &Entry, model: &MdModel) -> Option<Indenter> {
    let section = entry.section(&["center", "centre", "radius", "stiffness"])?;
    let name = section.at_most_one_of(&["center", "centre"]).map_or("center", |given| given.0);
    let center = section
        .require(name, "give the sphere's center, as a list of coordinates")
        .and_then(|center| center.vector(QuantityKind::LENGTH));
    let radius = section.require("radius", "give a length").and_then(|radius| radius.length());
    let kind =
        QuantityKind { name: "an energy over a length^3", usual_unit: "eV/Å^3", ..QuantityKind::PRESSURE };
    let stiffness = section.optional("stiffness", |stiffness| stiffness.quantity(kind, Sign::Positive));
    let scales = model.scales();
    let default = match model.units {
        Units::Physical => PHYSICAL_STIFFNESS,
        _ => REDUCED_STIFFNESS * scales.energy / scales.length.powi(3),
    };
    Some(Indenter { center: center?, radius: radius?, stiffness: stiffness?.unwrap_or(default) })
}

fn change_indenter(
    entry: &Entry,
    model: &MdModel,
    stage: &MdStage,
    motion: &mut IndenterMotion,
) -> Option<()> {
    let section = if entry.as_flag().is_some() {
        entry.empty_section()
    } else {
        entry.section(&["velocity", "shift"])?
    };
    if model.indenter.is_none() {
        return entry.reject("the scene has no indenter", "add [indenter], with a `center` and a `radius`");
    }
    motion.is_active = entry.as_flag() != Some(false);
    motion.center +=
        section.optional("shift", |shift| shift.vector(QuantityKind::LENGTH))?.unwrap_or_default();
    motion.velocity =
        section.optional("velocity", |velocity| read_velocity(velocity, model, stage))?.unwrap_or_default();
    Some(())
}
