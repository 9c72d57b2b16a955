//! Reads the `[[stage]]` tables of a molecular scene: energy minimization, or dynamics and its thermostat.

use meniscus_kernels::layout::ThermostatParams;

use crate::base::text::quoted;
use crate::base::units::{QuantityKind, Units};
use crate::md::mechanics::settings::StageMechanics;
use crate::md::model::{MdStage, StageMethod, ThermostatSettings};
use crate::scene::reader::{Entry, Section, Sign};
use crate::scene::{MAX_STAGES, MAX_STEPS};

const DEFAULT_MINIMIZER_STEPS: u64 = 10_000;
const DEFAULT_REDUCED_DT: f64 = 0.005;
/// A thermostat's default coupling time, in steps.
pub(super) const DEFAULT_COUPLING_STEPS: f64 = 200.0;

pub(super) fn read(root: &Section) -> Option<Vec<MdStage>> {
    let help = "add a [[stage]] with `steps` and `dt`";
    let entry = root.require("stage", help)?;
    let mut dt = None;
    let mut index = 0;
    let stages = entry.map_items(MAX_STAGES, |stage| {
        index += 1;
        read_stage(stage, index - 1, &mut dt)
    })?;
    if stages.is_empty() { entry.reject("there are no stages", help) } else { Some(stages) }
}

/// `last_dt` carries the time step from one stage to the next; `Some(None)` means that it was invalid.
/// The stage's barostat and analyses are read later, because they need the whole model.
fn read_stage(entry: &Entry, index: usize, last_dt: &mut Option<Option<f64>>) -> Option<MdStage> {
    let section = entry.section(&[
        "name",
        "steps",
        "duration",
        "dt",
        "thermostat",
        "barostat",
        "minimize",
        "minimise",
        "analysis",
        "restraint",
        "group",
        "indenter",
        "deform",
    ])?;
    let given = section.optional("name", |name| name.text()).flatten();
    let (name, label) = (
        given.map(String::from),
        given.map_or(format!("stage.{index}"), |name| format!("stage {}", quoted(name))),
    );
    let steps = section.optional("steps", |steps| Some(steps.integer(0, MAX_STEPS)? as u64));
    if let Some((_, minimize)) =
        section.at_most_one_of(&["minimize", "minimise"]).filter(|given| given.1.as_flag() != Some(false))
    {
        section
            .forbid(&["duration", "dt", "thermostat", "barostat", "analysis"], "in an energy minimization");
        let settings = if minimize.as_flag().is_some() {
            None
        } else {
            Some(minimize.section(&["tolerance", "pressure"])?)
        };
        let tolerance = settings.map_or(Some(None), |settings| {
            settings.optional("tolerance", |force| force.quantity(QuantityKind::FORCE, Sign::NotNegative))
        });
        return Some(MdStage {
            name,
            label,
            steps: steps?.unwrap_or(DEFAULT_MINIMIZER_STEPS),
            method: StageMethod::Minimize { tolerance: tolerance? },
            barostat: None,
            analyses: Vec::new(),
            springs: Vec::new(),
            mechanics: StageMechanics::default(),
        });
    }

    let dt = match (section.get("dt"), *last_dt) {
        (None, Some(dt)) => dt,
        (None, None) if entry.reader.units.get() == Units::Reduced || steps == Some(Some(0)) => {
            Some(DEFAULT_REDUCED_DT)
        }
        _ => *last_dt.insert(
            section
                .require("dt", "give the time step, such as \"2 fs\"")
                .and_then(|dt| dt.quantity(QuantityKind::TIME_STEP, Sign::Positive)),
        ),
    };
    let thermostat = section.optional("thermostat", |thermostat| read_thermostat(thermostat, dt));
    let steps = match section.at_most_one_of(&["steps", "duration"]) {
        Some(("duration", duration)) => {
            let steps =
                (duration.quantity(QuantityKind::TIME, Sign::NotNegative)? / dt? * (1.0 - 1e-12)).ceil();
            if steps > MAX_STEPS as f64 {
                duration.reject("this takes more than 1e15 steps", "check its unit, and that of `dt`")?
            } else {
                steps as u64
            }
        }
        _ => section
            .require("steps", "give `steps` or a `duration`, or make it `minimize = true`")
            .and(steps?)?,
    };
    Some(MdStage {
        name,
        label,
        steps,
        method: StageMethod::Dynamics { dt: dt?, thermostat: thermostat? },
        barostat: None,
        analyses: Vec::new(),
        springs: Vec::new(),
        mechanics: StageMechanics::default(),
    })
}

fn read_thermostat(entry: &Entry, dt: Option<f64>) -> Option<ThermostatSettings> {
    const NAMES: [&str; 3] = ["langevin", "bussi", "nose_hoover"];
    let example = "write `thermostat.langevin = { temperature = … }`, or `bussi` or `nose_hoover` likewise";
    let kinds = if entry.is_table() {
        entry.section(&NAMES)?
    } else {
        return entry.reject("`thermostat` must be a table, with the method as its key", example);
    };
    let Some((name, settings)) = kinds.at_most_one_of(&NAMES) else {
        return if kinds.entries().next().is_none() {
            entry.reject("no thermostat is named", example)
        } else {
            None
        };
    };
    let (kind, sign) = match name {
        "langevin" => (ThermostatParams::LANGEVIN, Sign::NotNegative),
        "bussi" => (ThermostatParams::BUSSI, Sign::NotNegative),
        _ => (ThermostatParams::NOSE_HOOVER, Sign::Positive),
    };
    let settings = settings.section(&["temperature", "time"])?;
    let time = settings.optional("time", |time| time.quantity(QuantityKind::TIME, Sign::Positive));
    let given = settings.require("temperature", "give a temperature, or [from, to] for a ramp")?;
    let temperature = read_ramp(&given, QuantityKind::TEMPERATURE, sign, "temperatures")?;
    let is_time_chosen = settings.get("time").is_some();
    let (dt, time) = (dt?, time?.unwrap_or(DEFAULT_COUPLING_STEPS * dt?));
    if kind == ThermostatParams::NOSE_HOOVER && time < 5.0 * dt {
        let help = format!(
            "use at least {}; a hundred steps is usual",
            entry.reader.units.get().format_value(5.0 * dt, QuantityKind::TIME)
        );
        return settings
            .get("time")?
            .reject("the Nosé–Hoover chain is unstable with so short a coupling time", help);
    }
    Some(ThermostatSettings { kind, temperature, time, is_time_chosen })
}

/// Reads one value or `[from, to]`, and returns the values at the start and at the end of the stage.
pub(super) fn read_ramp(entry: &Entry, kind: QuantityKind, sign: Sign, plural: &str) -> Option<[f64; 2]> {
    let read = |value: &Entry| value.quantity(kind, sign);
    if !entry.is_list() {
        return Some([read(entry)?; 2]);
    }
    let ends = entry.map_items(2, read)?.try_into().ok();
    ends.or_else(|| entry.reject(format!("a ramp must have two {plural}"), "write [from, to]"))
}
