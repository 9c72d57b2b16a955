//! Reads a fluid (SPH) scene, table by table, into a checked model in SI units.

mod domain;
mod fills;
mod gauges;
mod motion;
mod openings;
mod plates;
mod shapes;
mod solids;
mod tools;
mod warnings;

use glam::DVec3;
use meniscus_kernels::layout::fluid::MAX_INLETS;

use self::openings::Outlet;
use self::plates::FluidSources;
use super::reader::{Entry, Section, Sign};
use super::{MAX_STAGES, MAX_STEPS};
use crate::base::diagnostic::Key;
use crate::base::units::QuantityKind;
use crate::io::checkpoint::file::{Checkpoint, SavedSolver};
use crate::sph::model::{
    FluidProperties, Mobility, OpeningCondition, Preset, SolidSpec, SphStage, SphStageLength, total_duration,
};
use crate::sph::{SphModel, open_part};

/// The top-level keys of a fluid scene, besides those that every scene has.
pub(super) const KEYS: [&str; 9] =
    ["box", "fluid", "import", "fill", "solid", "inlet", "outlet", "tool", "gauge"];

/// The vapor pressure of water at 20 °C, 2.3 kPa, minus one atmosphere.
const WATER_CAVITATION_PRESSURE: f64 = -99e3;

/// The box and the fluid's properties, against which the other tables are checked.
#[derive(Clone, Copy)]
struct FluidContext<'a> {
    domain: &'a crate::space::Domain,
    fluid: &'a FluidProperties,
    /// How long the scene runs, as far as its stages say so.
    duration: f64,
    sources: FluidSources<'a>,
}

/// Reads an optional list of at most `max` items, which is empty by default.
fn optional_list<'a, T>(
    root: &Section<'a>,
    name: &str,
    max: usize,
    read: impl FnMut(&Entry<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    Some(root.optional(name, |entry| entry.map_items(max, read))?.unwrap_or_default())
}

pub(super) fn read(root: &Section) -> Option<SphModel> {
    let fluid_box = domain::read(root);
    let fluid = read_fluid(root);
    let stages = read_stages(root);
    let gravity = root.optional("gravity", |gravity| gravity.vector(QuantityKind::ACCELERATION));
    let fills = optional_list(root, "fill", 1000, fills::read);
    let domain::FluidBox { domain, wall_velocities, motion, roughness } = fluid_box?;
    let fluid = fluid?;
    if let Some((axis, width)) = domain
        .narrowest_periodic()
        .filter(|narrowest| narrowest.1 < 2.0 * fluid.support_radius() * (1.0 - 1e-9))
    {
        let message = format!(
            "the periodic box is {width} m wide along {}, which is less than twice the kernel's support radius",
            crate::space::AXES[axis]
        );
        return root.reader.report(Key::new("fluid.spacing").diagnostic(
            message,
            format!("make the box at least {} spacings wide there", 4.0 * fluid.smoothing_ratio),
        ));
    }
    let context = FluidContext {
        domain: &domain,
        fluid: &fluid,
        duration: total_duration(stages.as_deref().unwrap_or_default()),
        sources: FluidSources::default(),
    };
    let inlets = optional_list(root, "inlet", MAX_INLETS, |inlet| openings::read_inlet(inlet, context));
    let gravity = gravity.map(|given| given.unwrap_or(-9.81 * DVec3::AXES[domain.dimensions - 1]));
    let sources = FluidSources {
        fills: fills.as_deref().unwrap_or_default(),
        inlets: inlets.as_deref().unwrap_or_default(),
        up: -gravity.unwrap_or_default().normalize_or_zero(),
    };
    let solid_context = FluidContext { sources, ..context };
    let mut distances = Vec::new();
    let mut solid_names = Vec::new();
    let mut solids = optional_list(root, "solid", solids::MAX_SOLIDS, |solid| {
        solids::read(solid, solid_context, &mut solid_names, &mut distances)
    });
    for note in plates::thicken(solids.as_deref_mut().unwrap_or_default(), solid_context) {
        root.reader.note(note);
    }
    let outlets =
        optional_list(root, "outlet", 50, |outlet| openings::read_outlet(outlet, context, &mut distances));
    let tools = optional_list(root, "tool", 90, |tool| tools::read_tool(tool, context));
    let gauges = gauges::read(root, &domain, &solid_names);
    let fills = fills?;
    let mut openings: Vec<_> = inlets?.into_iter().map(|opening| (opening, 0.0)).collect();
    let mut drains = Vec::new();
    for outlet in outlets? {
        match outlet {
            Outlet::Drain(geometry) => drains.push(geometry),
            Outlet::Held { opening, depth } => openings.push((opening, depth)),
        }
    }
    if let Some((opening, _)) = openings.get(MAX_INLETS) {
        return root.reader.report(opening.key.diagnostic(
            "there are too many inlets, and outlets with a `level` or a `pressure`",
            format!("use at most {MAX_INLETS} together"),
        ));
    }
    let tools = tools?;
    let imported = root.optional("import", |import| read_import(import, context))?;
    if imported.is_none() && fills.is_empty() && openings.is_empty() && tools.is_empty() {
        return root.reader.report_missing(
            Key::new("fill"),
            "the scene has no fluid".into(),
            "add a [[fill]] or an [[inlet]]",
        );
    }
    let mut solids = solids?;
    solids.extend(openings.iter().map(|(opening, depth)| SolidSpec {
        key: opening.key.clone(),
        geometry: opening.inlet.back_wall(&domain, &fluid, *depth),
        slip: true,
        roughness: 0.0,
        contact_angle: fluid.contact_angle,
        mobility: Mobility::Fixed,
    }));
    let mut model = SphModel {
        domain,
        wall_velocities,
        motion,
        roughness,
        gravity: gravity?,
        fluid,
        imported,
        fills,
        solids,
        outlets: drains,
        distances,
        openings: Vec::new(),
        tools,
        gauges: gauges?,
        stages: stages?,
    };
    for (mut opening, _) in openings {
        if matches!(opening.condition, OpeningCondition::Level(_))
            && model.hydrostatic_gravity() == DVec3::ZERO
        {
            return root.reader.report(
                opening
                    .key
                    .join("level")
                    .diagnostic("without gravity there is no level", "give a `pressure` instead"),
            );
        }
        let (open_share, bottom) = open_part(&model, &opening.inlet);
        opening.bottom = bottom;
        if let (OpeningCondition::Speed(speed), true) = (&mut opening.condition, opening.has_flow_rate) {
            speed.scale /= open_share;
        }
        model.openings.push(opening);
    }
    warnings::warnings(&model).into_iter().for_each(|warning| root.reader.note(warning));
    Some(model)
}

fn read_import(
    entry: &Entry,
    FluidContext { domain, fluid, .. }: FluidContext,
) -> Option<Box<crate::sph::SavedSph>> {
    let file =
        entry.section(&["file"])?.require("file", "give the path of a checkpoint, or of its run's folder")?;
    let checkpoint = file.ok_or_reject(
        <Checkpoint>::read(&file.state_path()?).map_err(crate::base::diagnostic::Diagnostic::from),
    )?;
    match checkpoint.solver {
        SavedSolver::Molecules(_) => file.reject(
            "this is a checkpoint of a molecular run",
            "a fluid scene can import only a checkpoint of a fluid run",
        ),
        SavedSolver::Fluid(state)
            if (state.spacing, state.dimensions) != (fluid.spacing, domain.dimensions) =>
        {
            file.reject(
                format!(
                    "the checkpoint's fluid has a spacing of {} m, in {} dimensions",
                    state.spacing, state.dimensions
                ),
                "use the same `fluid.spacing` and number of dimensions in this scene",
            )
        }
        SavedSolver::Fluid(state) => Some(state),
    }
}

fn read_fluid(root: &Section) -> Option<FluidProperties> {
    let section = root.section(
        "fluid",
        &[
            "spacing",
            "density",
            "viscosity",
            "surface_tension",
            "contact_angle",
            "cavitation_pressure",
            "preset",
            "smoothing",
            "sound_speed",
        ],
    );
    let value = |name: &str, kind, sign| section.optional(name, |entry| entry.quantity(kind, sign));
    let spacing = section
        .require("spacing", "give the distance between particles, such as \"10 mm\"")
        .and_then(|spacing| spacing.length());
    let density = value("density", QuantityKind::DENSITY, Sign::Positive);
    let viscosity = value("viscosity", QuantityKind::VISCOSITY, Sign::NotNegative);
    let tension = value("surface_tension", QuantityKind::TENSION, Sign::NotNegative);
    let contact_angle = section.optional("contact_angle", solids::read_contact_angle);
    let cavitation_pressure = section.optional("cavitation_pressure", |entry| {
        match entry.quantity(QuantityKind::PRESSURE, Sign::Any)? {
            pressure @ ..0.0 => Some(pressure),
            _ => entry.reject(
                "`cavitation_pressure` must be negative",
                "pressures are relative to the atmosphere: give the vapor pressure minus that, such as \"-99 kPa\"",
            ),
        }
    });
    let sound_speed = value("sound_speed", QuantityKind::VELOCITY, Sign::Positive);
    let preset = section.optional("preset", |preset| {
        preset.choice(&[("accurate", Preset::ACCURATE), ("interactive", Preset::INTERACTIVE)])
    });
    let smoothing = section.optional("smoothing", |entry| {
        match entry.quantity(QuantityKind::NUMBER, Sign::Positive)? {
            smoothing @ 1.2..=3.0 => Some(smoothing),
            _ => entry.reject(
                "`smoothing` is out of range",
                "it is the smoothing length over the spacing: use 1.2 to 3, usually 1.5",
            ),
        }
    });
    let density = density?.unwrap_or(1000.0);
    Some(FluidProperties {
        spacing: spacing?,
        density,
        viscosity: viscosity?.unwrap_or(1e-3) / density,
        surface_tension: tension?.unwrap_or(0.0),
        cavitation_pressure: cavitation_pressure?.unwrap_or(WATER_CAVITATION_PRESSURE),
        contact_angle: contact_angle?.unwrap_or(std::f64::consts::FRAC_PI_2),
        preset: preset?.unwrap_or(Preset::ACCURATE),
        smoothing_ratio: smoothing?.unwrap_or(1.5),
        sound_speed: sound_speed?,
    })
}

fn read_stages(root: &Section) -> Option<Vec<SphStage>> {
    let help = "add a [[stage]] with a `duration`";
    let read = |entry: &Entry| {
        let section = entry.section(&["name", "duration", "steps", "dt"])?;
        section.forbid(&["dt"], "for a fluid, whose time step is automatic");
        let name = section.optional("name", |name| name.text().map(String::from));
        let length = match section.at_most_one_of(&["duration", "steps"]) {
            Some(("steps", steps)) => SphStageLength::Steps(steps.integer(0, MAX_STEPS)? as u64),
            _ => SphStageLength::Duration(
                section
                    .require("duration", "give a time, or `steps`")?
                    .quantity(QuantityKind::TIME, Sign::NotNegative)?,
            ),
        };
        Some(SphStage { name: name?, length })
    };
    let entry = root.require("stage", help)?;
    entry.map_items(MAX_STAGES, read).and_then(|stages| {
        if stages.is_empty() { entry.reject("there are no stages", help) } else { Some(stages) }
    })
}
