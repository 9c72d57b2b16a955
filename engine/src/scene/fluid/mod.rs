//! Reads a fluid (SPH) scene, table by table, into a checked model in SI units.

mod bodies;
mod cloths;
mod copies;
mod domain;
mod fills;
mod floods;
mod gauges;
mod joints;
mod motion;
mod names;
mod openings;
mod plates;
mod ropes;
mod shapes;
mod solids;
mod structure;
mod tools;
mod warnings;
mod waves;

use glam::DVec3;
use meniscus_kernels::layout::fluid::MAX_INLETS;

use self::gauges::Targets;
use self::openings::Outlet;
use self::plates::FluidSources;
use self::structure::Structure;
use super::reader::{Entry, Section, Sign};
use super::{MAX_STAGES, MAX_STEPS};
use crate::base::diagnostic::Key;
use crate::base::units::QuantityKind;
use crate::io::checkpoint::file::{Checkpoint, SavedSolver};
use crate::space::Domain;
use crate::sph::model::{
    FluidProperties, Geometry, Mobility, Opening, OpeningCondition, Preset, SolidSpec, SphStage,
    SphStageLength, total_duration,
};
use crate::sph::{MAX_CONTACT_ANGLES, SphModel, open_part, other_contact_angles};

/// The top-level keys of a fluid scene, besides those that every scene has.
pub(super) const KEYS: [&str; 14] = [
    "box",
    "fluid",
    "import",
    "fill",
    "solid",
    "joint",
    "rope",
    "cloth",
    "wavemaker",
    "damping_zone",
    "inlet",
    "outlet",
    "tool",
    "gauge",
];
const MAX_JOINTS: usize = 20_000;
const MAX_ROPES: usize = 500;
/// The spacing of a scene without fluid, as a share of the box's longest edge.
const DRY_SPACING: f64 = 0.01;

/// The vapor pressure of water at 20 °C, 2.3 kPa, minus one atmosphere.
const WATER_CAVITATION_PRESSURE: f64 = -99e3;

/// The box and the fluid's properties, against which the other tables are checked.
#[derive(Clone, Copy)]
struct FluidContext<'a> {
    domain: &'a Domain,
    fluid: &'a FluidProperties,
    is_dry: bool,
    gravity: DVec3,
    box_moves: bool,
    seed: u64,
    /// How long the scene runs, as far as its stages say so.
    duration: f64,
    sources: FluidSources<'a>,
}

impl FluidContext<'_> {
    /// As [`SphModel::up`].
    fn up(&self) -> DVec3 {
        (-self.domain.nonperiodic_part(self.gravity)).normalize_or(DVec3::AXES[self.domain.dimensions - 1])
    }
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

pub(super) fn read(root: &Section, seed: u64) -> Option<SphModel> {
    let fluid_box = domain::read(root);
    let domain = fluid_box.as_ref().map(|fluid_box| &fluid_box.domain);
    let is_dry = root.get("fluid").is_none();
    if is_dry {
        root.forbid(&["wavemaker", "damping_zone", "inlet", "outlet", "tool"], "in a scene without [fluid]");
    }
    let fluid = read_fluid(root, domain.filter(|_| is_dry));
    let stages = read_stages(root);
    let gravity = root.optional("gravity", |gravity| gravity.vector(QuantityKind::ACCELERATION));
    let fills = optional_list(root, "fill", 1000, |fill| fills::read(fill, domain));
    let domain::FluidBox { domain, wall_velocities, motion, roughness } = fluid_box?;
    let fluid = fluid?;
    if !is_dry {
        check_periodic_width(root, &domain, &fluid)?;
    }
    let context = FluidContext {
        domain: &domain,
        fluid: &fluid,
        is_dry,
        gravity: gravity.flatten().unwrap_or(-9.81 * DVec3::AXES[domain.dimensions - 1]),
        box_moves: motion.is_some(),
        seed,
        duration: total_duration(stages.as_deref().unwrap_or_default()),
        sources: FluidSources::default(),
    };
    let openings = read_openings(root, context);
    let tools = optional_list(root, "tool", 90, |tool| tools::read_tool(tool, context));
    let imported = root.optional("import", |import| read_import(import, context));
    let is_complete = fills.is_some() && openings.is_some() && gravity.is_some();
    let (mut fills, floods): (Vec<_>, Vec<_>) = fills.unwrap_or_default().into_iter().unzip();
    let Openings { openings, inlet_count, back_walls, drains, distances } = openings.unwrap_or_default();
    let inlets = FluidSources { inlets: &openings[..inlet_count], ..FluidSources::default() };
    let given = structure::Given { back_walls: &back_walls, distances: &distances };
    let structure =
        structure::read(root, FluidContext { sources: inlets, ..context }, &given, &mut fills, &floods);
    let context = FluidContext { sources: FluidSources { fills: &fills, ..inlets }, ..context };
    let damping_zones =
        optional_list(root, "damping_zone", 16, |zone| waves::read_damping_zone(zone, context));
    let Some(Structure { solids, cloths, absorbers, obstacles, distances, mut names }) = structure else {
        return gauges::read(root, &domain, None).and(None);
    };
    let mut joints = Vec::new();
    let joined = optional_list(root, "joint", MAX_JOINTS, |joint| {
        joints::read(joint, &solids, &mut names, &mut joints)
    });
    let mut count = 0..;
    let ropes =
        optional_list(root, "rope", MAX_ROPES, |rope| ropes::read(rope, context, &mut names, count.next()?));
    let (true, Some(_), Some(mut flexibles), Some(damping_zones), Some(tools), Some(imported)) =
        (is_complete, joined, ropes, damping_zones, tools, imported)
    else {
        return gauges::read(root, &domain, None).and(None);
    };
    let ropes = flexibles.len();
    flexibles.extend(cloths);
    let has_bodies = !flexibles.is_empty() || solids.iter().any(|solid| !solid.is_fixed());
    if imported.is_none() && fills.is_empty() && openings.is_empty() && tools.is_empty() && !has_bodies {
        let help = "add a [[fill]], an [[inlet]], or a [[solid]] with a `density`";
        return root.reader.report_missing(
            Key::new("fill"),
            "the scene has no fluid, and nothing that moves".into(),
            help,
        );
    }
    let mut model = SphModel {
        gravity: context.gravity,
        domain,
        wall_velocities,
        motion,
        roughness,
        fluid,
        is_dry,
        imported,
        fills,
        solids,
        dropped: Vec::new(),
        joints,
        flexibles,
        obstacles,
        absorbers,
        damping_zones,
        outlets: drains,
        distances,
        openings: Vec::new(),
        tools,
        gauges: Vec::new(),
        stages: Vec::new(),
    };
    model.gauges = gauges::read(root, &model.domain, Some(Targets { model: &model, names: &names, ropes }))?;
    model.stages = stages?;
    if other_contact_angles(&model).len() > MAX_CONTACT_ANGLES {
        let help = format!("use at most {MAX_CONTACT_ANGLES} different ones");
        return root
            .reader
            .report(Key::new("solid").diagnostic("the solids have too many contact angles", help));
    }
    add_openings(root, &mut model, openings)?;
    warnings::warnings(&model).into_iter().for_each(|warning| root.reader.note(warning));
    Some(model)
}

fn check_periodic_width(root: &Section, domain: &Domain, fluid: &FluidProperties) -> Option<()> {
    let is_too_narrow = |narrowest: &(usize, f64)| narrowest.1 < 2.0 * fluid.support_radius() * (1.0 - 1e-9);
    let Some((axis, width)) = domain.narrowest_periodic().filter(is_too_narrow) else { return Some(()) };
    let message = format!(
        "the periodic box is {width} m wide along {}, which is less than twice the kernel's support radius",
        crate::space::AXES[axis]
    );
    let help = format!("make the box at least {} spacings wide there", 4.0 * fluid.smoothing_ratio);
    root.reader.report(Key::new("fluid.spacing").diagnostic(message, help))
}

/// The inlets and the outlets.
#[derive(Default)]
struct Openings {
    /// The inlets, then the outlets that hold a level or a pressure; and the block behind each.
    openings: Vec<Opening>,
    back_walls: Vec<SolidSpec>,
    inlet_count: usize,
    /// The other outlets, and their distance grids.
    drains: Vec<Geometry>,
    distances: Vec<f32>,
}

fn read_openings(root: &Section, context: FluidContext) -> Option<Openings> {
    let mut all = Openings::default();
    let inlets = optional_list(root, "inlet", MAX_INLETS, |inlet| openings::read_inlet(inlet, context));
    let outlets = optional_list(root, "outlet", 50, |outlet| {
        openings::read_outlet(outlet, context, &mut all.distances)
    });
    let inlets = inlets?;
    all.inlet_count = inlets.len();
    for outlet in inlets.into_iter().map(|opening| Outlet::Held { opening, depth: 0.0 }).chain(outlets?) {
        match outlet {
            Outlet::Drain(geometry) => all.drains.push(geometry),
            Outlet::Held { opening, depth } => {
                let geometry = opening.inlet.back_wall(context.domain, context.fluid, depth);
                let wall = SolidSpec::new(
                    opening.key.clone(),
                    geometry,
                    context.fluid.contact_angle,
                    Mobility::Fixed,
                );
                all.back_walls.push(SolidSpec { slip: true, ..wall });
                all.openings.push(opening);
            }
        }
    }
    let Some(opening) = all.openings.get(MAX_INLETS) else { return Some(all) };
    root.reader.report(opening.key.diagnostic(
        "there are too many inlets, and outlets with a `level` or a `pressure`",
        format!("use at most {MAX_INLETS} together"),
    ))
}

/// Completes the openings with what the solids cover of them.
fn add_openings(root: &Section, model: &mut SphModel, openings: Vec<Opening>) -> Option<()> {
    for mut opening in openings {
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
        let (open_share, bottom) = open_part(model, &opening.inlet);
        opening.bottom = bottom;
        if let (OpeningCondition::Speed(speed), true) = (&mut opening.condition, opening.has_flow_rate) {
            speed.scale /= open_share;
        }
        model.openings.push(opening);
    }
    Some(())
}

fn read_import(
    entry: &Entry,
    FluidContext { domain, fluid, .. }: FluidContext,
) -> Option<Box<crate::sph::SavedSph>> {
    let file =
        entry.section(&["file"])?.require("file", "give the path of a checkpoint, or of its run's folder")?;
    let path = file.state_path()?;
    let checkpoint = <Checkpoint>::read_part(&path, entry.reader.joint_check.ranks());
    let checkpoint = file.ok_or_reject(checkpoint.map_err(crate::base::diagnostic::Diagnostic::from))?;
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

/// A scene without `[fluid]` gives its box as `dry_box`, and gets the defaults.
fn read_fluid(root: &Section, dry_box: Option<&Domain>) -> Option<FluidProperties> {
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
    let spacing = match root.get("fluid") {
        Some(_) => section
            .require("spacing", "give the distance between particles, such as \"10 mm\"")
            .and_then(|spacing| spacing.length()),
        None => dry_box.map(|domain| DRY_SPACING * domain.flatten(domain.cell.diagonal()).max_element()),
    };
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
        preset: preset?.unwrap_or(if dry_box.is_some() { Preset::INTERACTIVE } else { Preset::ACCURATE }),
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
