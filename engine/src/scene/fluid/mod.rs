//! Reads a fluid scene, table by table, into a checked model.

mod domain;
mod doubts;
mod fills;
mod gauges;
mod motion;
mod shapes;
mod solids;
mod sources;

use glam::DVec3;

use super::reader::{Entry, Section, Sign};
use super::{MAX_STAGES, MAX_STEPS};
use crate::checkpoint::{Checkpoint, Memory};
use crate::problem::Key;
use crate::sph::Model;
use crate::sph::model::{Fluid, Length, Nature, Preset, Solid, Stage};
use crate::units::Kind;

pub(super) const KEYS: [&str; 9] =
    ["box", "fluid", "import", "fill", "solid", "inlet", "outlet", "tool", "gauge"];

/// What most tables need to know of the others.
#[derive(Clone, Copy)]
struct Setting<'a> {
    domain: &'a crate::space::Domain,
    fluid: &'a Fluid,
}

/// The items of a list that may be left out.
fn list<'a, T>(
    root: &Section<'a>,
    name: &str,
    most: usize,
    read: impl FnMut(&Entry<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    Some(root.optional(name, |entry| entry.each(most, read))?.unwrap_or_default())
}

pub(super) fn read(root: &Section) -> Option<Model> {
    let (boxed, fluid) = (domain::read(root), read_fluid(root));
    let (stages, gravity) =
        (read_stages(root), root.optional("gravity", |gravity| gravity.vector(Kind::ACCELERATION)));
    let (fills, (domain, wall_velocities, motion), fluid) =
        (list(root, "fill", 1000, fills::read), boxed?, fluid?);
    if let Some((axis, width)) =
        domain.narrowest().filter(|narrowest| narrowest.1 < 2.0 * fluid.radius() * (1.0 - 1e-9))
    {
        let message = format!(
            "the box repeats every {width} m along {}, which is less than a particle's neighborhood",
            crate::space::AXES[axis]
        );
        return root.reader.report(Key::new("fluid.spacing").problem(
            message,
            format!("make the box at least {} spacings wide there", 4.0 * fluid.smoothing),
        ));
    }
    let (setting, mut distances, mut names) =
        (Setting { domain: &domain, fluid: &fluid }, Vec::new(), Vec::new());
    let solids = list(root, "solid", solids::MAX_SOLIDS, |solid| {
        solids::read(solid, setting, &mut names, &mut distances)
    });
    let outlets = list(root, "outlet", 50, |outlet| {
        shapes::read(&outlet.section(&shapes::KEYS)?, setting, shapes::Use::Outlet, &mut distances)
    });
    let (inlets, tools) = (
        list(root, "inlet", solids::MAX_INLETS, |inlet| sources::read_inlet(inlet, setting)),
        list(root, "tool", 90, |tool| sources::read_tool(tool, setting)),
    );
    let (gauges, fills, inlets, tools) = (gauges::read(root, &domain, &names), fills?, inlets?, tools?);
    let imported = root.optional("import", |import| read_import(import, setting))?;
    if imported.is_none() && fills.is_empty() && inlets.is_empty() && tools.is_empty() {
        return root.reader.lack(
            Key::new("fill"),
            "the scene has no fluid".into(),
            "add a [[fill]] or an [[inlet]]",
        );
    }
    let mut solids = solids?;
    solids.extend(inlets.iter().enumerate().map(|(index, inlet)| Solid {
        key: Key::new("inlet").join(index),
        geometry: inlet.backing(&domain, &fluid),
        slip: true,
        nature: Nature::Fixed,
    }));
    let gravity = gravity?.unwrap_or(-9.81 * DVec3::AXES[domain.dimensions - 1]);
    let model = Model {
        domain,
        wall_velocities,
        motion,
        gravity,
        fluid,
        imported,
        fills,
        solids,
        outlets: outlets?,
        distances,
        inlets,
        tools,
        gauges: gauges?,
        stages: stages?,
    };
    doubts::doubts(&model).into_iter().for_each(|doubt| root.reader.note(doubt));
    Some(model)
}

fn read_import(entry: &Entry, Setting { domain, fluid }: Setting) -> Option<Box<crate::sph::Memory>> {
    let file =
        entry.section(&["file"])?.need("file", "give the path of a checkpoint, or of its run's folder")?;
    let checkpoint =
        file.accept(<Checkpoint>::read(&file.state_path()?).map_err(|refusal| refusal.mistake))?;
    match checkpoint.solver {
        Memory::Molecules(_) => {
            file.wrong("this is a checkpoint of molecules", "a fluid scene needs one of a fluid")
        }
        Memory::Fluid(memory)
            if (memory.spacing, memory.dimensions) != (fluid.spacing, domain.dimensions) =>
        {
            file.wrong(
                format!(
                    "this fluid has a spacing of {} m, in {} dimensions",
                    memory.spacing, memory.dimensions
                ),
                "give this scene the same",
            )
        }
        Memory::Fluid(memory) => Some(memory),
    }
}

fn read_fluid(root: &Section) -> Option<Fluid> {
    let section = root.section(
        "fluid",
        &["spacing", "density", "viscosity", "surface_tension", "preset", "smoothing", "sound_speed"],
    );
    let value = |name: &str, kind, sign| section.optional(name, |entry| entry.quantity(kind, sign));
    let spacing = section
        .need("spacing", "give the distance between particles, such as \"10 mm\"")
        .and_then(|spacing| spacing.length());
    let (density, viscosity) = (
        value("density", Kind::DENSITY, Sign::Positive),
        value("viscosity", Kind::VISCOSITY, Sign::NotNegative),
    );
    let (tension, sound_speed) = (
        value("surface_tension", Kind::TENSION, Sign::NotNegative),
        value("sound_speed", Kind::VELOCITY, Sign::Positive),
    );
    let preset = section.optional("preset", |preset| {
        preset.choice(&[("accurate", Preset::ACCURATE), ("interactive", Preset::INTERACTIVE)])
    });
    let smoothing =
        section.optional("smoothing", |entry| match entry.quantity(Kind::NUMBER, Sign::Positive)? {
            smoothing @ 1.2..=3.0 => Some(smoothing),
            _ => entry.wrong(
                "`smoothing` is out of range",
                "it is the smoothing length over the spacing: use 1.2 to 3, usually 1.5",
            ),
        });
    let density = density?.unwrap_or(1000.0);
    Some(Fluid {
        spacing: spacing?,
        density,
        viscosity: viscosity?.unwrap_or(1e-3) / density,
        tension: tension?.unwrap_or(0.0),
        preset: preset?.unwrap_or(Preset::ACCURATE),
        smoothing: smoothing?.unwrap_or(1.5),
        sound_speed: sound_speed?,
    })
}

fn read_stages(root: &Section) -> Option<Vec<Stage>> {
    let (help, read) = ("add a [[stage]] with a `duration`", |entry: &Entry| {
        let section = entry.section(&["name", "duration", "steps", "dt"])?;
        section.forbid(&["dt"], "for a fluid, whose time step is automatic");
        let name = section.optional("name", |name| name.text().map(String::from));
        let length = match section.either(&["duration", "steps"]) {
            Some(("steps", steps)) => Length::Steps(steps.whole(0, MAX_STEPS)? as u64),
            _ => Length::Duration(
                section
                    .need("duration", "give a time, or `steps`")?
                    .quantity(Kind::TIME, Sign::NotNegative)?,
            ),
        };
        Some(Stage { name: name?, length })
    });
    let entry = root.need("stage", help)?;
    entry.each(MAX_STAGES, read).and_then(|stages| {
        if stages.is_empty() { entry.wrong("there are no stages", help) } else { Some(stages) }
    })
}
