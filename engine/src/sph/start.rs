//! The state at step 0, laid out as the back ends take it, and what it will take to run.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::fluid::{Fixtures, Flow, Home, SIDES, kind};
use meniscus_kernels::layout::{Columns, Position, Velocity};
use rayon::prelude::*;

use super::bodies::facings;
use super::constants::{Constants, Extent};
use super::fill::{self, Drop};
use super::model::{Length, Model};
use super::objects::distance;
use super::scenery::Scenery;
use super::walls::{side_bricks, side_cells, solid_bricks, solid_cells};
use crate::demand::Demand;
use crate::problem::{Key, Problem};
use crate::random::{Purpose, random};
use crate::space::{Crowding, Domain, Folding, Proximity, Side};
use crate::words::{counted, significant};

/// Looking at more cells than this would take minutes, and their particles would fit no memory.
const MAX_CELLS: f64 = 4e9;
/// In atom-steps. A fluid particle's step costs about five, and a run has thousands.
pub(crate) const WORK_A_PARTICLE: f64 = 5000.0;
/// In spacings: enough to let a lattice settle into a glass. Twice as much leaves noise that settling cannot remove.
const DISORDER: f64 = 0.2;

pub(crate) struct Start {
    pub(super) constants: Constants,
    pub(super) scenery: Scenery,
    pub(super) folding: Folding,
    pub(super) crowding: Crowding,
    pub(super) columns: Columns,
    pub(super) fixtures: Fixtures,
    /// By id, from the first fluid particle on.
    pub(super) dyes: Vec<f32>,
    pub(super) skin: f64,
    /// Whether the fluid is anything but one lattice, and so has gaps to settle into.
    pub(super) is_uneven: bool,
    pub notes: Vec<String>,
    pub particles: u64,
    pub steps: u64,
    pub typical_step: f64,
}

/// An estimate, before anything is allocated.
pub(crate) fn demand(model: &Model) -> Result<Demand, Vec<Problem>> {
    let (domain, fluid, key) = (&model.domain, &model.fluid, Key::new("fluid.spacing"));
    let filled: f64 = model.fills.iter().map(|fill| fill::cells(model, fill).len() as f64).sum();
    let filled = filled + model.imported.as_ref().map_or(0.0, |memory| memory.count() as f64);
    let sides: f64 =
        (0..SIDES).flat_map(|side| side_cells(model, side)).map(|cells| cells.len() as f64).sum();
    let solids = || (0..model.solids.len()).map(|index| solid_cells(model, index));
    let poured = model.inlets.iter().map(|inlet| {
        inlet.speed * inlet.mouth.area() * (inlet.during[1].min(model.duration()) - inlet.during[0]).max(0.0)
    });
    let room = domain.volume() / model.unit_volume();
    let particles = (filled + poured.sum::<f64>() / model.unit_volume()).min(room.max(1.0));
    let skins = solids().map(|cells| {
        (cells.len() as f64)
            .min(12.0 * fluid.smoothing * (cells.len() as f64).powf(1.0 - 1.0 / domain.dimensions as f64))
    });
    let (all, lists) = (
        particles + sides + skins.sum::<f64>(),
        2.5 * domain.ball(2.0 * fluid.smoothing * (1.0 + fluid.preset.skin(true))) * particles,
    );
    let grids = 4.0 * model.distances.len() as f64;
    let demand = Demand {
        particles,
        work: particles * WORK_A_PARTICLE,
        on_the_cpu: 330.0 * all + lists + 2.0 * grids,
        beside_a_card: 200.0 * all + grids,
        on_a_card: 150e6 + 145.0 * all + lists + grids,
        largest: key.clone(),
    };
    if filled + sides + solids().map(|cells| cells.len() as f64).sum::<f64>() > MAX_CELLS
        || (0..3).any(|axis| domain.width(axis) > 2e4 * fluid.spacing && axis < domain.dimensions)
    {
        let message = format!(
            "at this spacing the scene has {} particles, which need {} of memory",
            significant(all, 2),
            crate::words::bytes(demand.on_the_cpu)
        );
        return Err(vec![key.problem(
            message,
            "raise the spacing, and check the units; the box may be 20,000 spacings wide",
        )]);
    }
    Ok(demand)
}

impl Start {
    pub(crate) fn new(model: &Model, skin: f64) -> Result<Self, Vec<Problem>> {
        let (domain, fluid, mut drops, mut problems) = (&model.domain, &model.fluid, Vec::new(), Vec::new());
        for index in 0..model.fills.len() {
            fill::place(model, index)
                .map_or_else(|problem| problems.push(problem), |more| drops.extend(more));
        }
        let mut scenery =
            Scenery::new(model).map_err(|problem| [problems.clone(), vec![problem]].concat())?;
        if !problems.is_empty() {
            return Err(problems);
        }

        let (filled, mut notes) = (drops.len(), Vec::new());
        if let Some(memory) = &model.imported {
            let mut imported = memory.hand_over(model, &mut scenery);
            imported.retain(|drop| scenery.is_clear(model, drop.point));
            if let lost @ 1.. = memory.count().saturating_sub(imported.len() as u64) {
                notes.push(format!(
                    "the import left out {} in solids or outside the box",
                    counted(lost, "particle")
                ));
            }
            // A fill leaves room for the fluid that is there, and for the bodies where they now are.
            let points: Vec<_> = imported.iter().map(|drop| drop.point).collect();
            let near = Proximity::new(domain, fluid.spacing, &points, 0);
            drops.retain(|drop| {
                scenery.is_clear(model, drop.point)
                    && near.around(&points, drop.point).all(|(_, gap)| gap > 0.9 * fluid.spacing)
            });
            drops.splice(..0, imported);
        }
        let is_fresh = model.imported.is_none();

        let (mut points, mut kinds, mut homes, mut solid_volume) = (Vec::new(), Vec::new(), Vec::new(), 0.0);
        for owner in 0..SIDES + model.solids.len() {
            let (bricks, slip) = match owner.checked_sub(SIDES) {
                None => (side_bricks(model, owner), domain.sides[owner / 2][owner % 2] == Side::SlipWall),
                Some(solid) => (solid_bricks(model, solid, false), model.solids[solid].slip),
            };
            let (pose, offset) = scenery.mounting(owner);
            if owner >= SIDES {
                let form = scenery.parts[owner].form;
                let is_outermost = |home: &DVec3| {
                    f64::from(distance(&form, &model.distances, home.as_vec3a())) > -fluid.spacing
                };
                scenery
                    .outlines
                    .push(bricks.iter().map(|brick| brick.home - offset).filter(is_outermost).collect());
            }
            let facings = match scenery.parts[owner].body {
                Some(_) => facings(model, &bricks, &solid_bricks(model, owner - SIDES, true)),
                None => vec![DVec3::ZERO; bricks.len()],
            };
            homes.extend(bricks.iter().zip(facings).map(|(brick, facing)| Home {
                place: (brick.home - offset).as_vec3().into(),
                facing: facing.as_vec3().into(),
            }));
            points.extend(bricks.iter().map(|brick| pose.apply(brick.home - offset)));
            kinds.extend(
                bricks.iter().map(|brick| kind::wall(brick.volume / model.unit_volume(), owner, slip)),
            );
        }
        let is_closed = (0..2 * domain.dimensions).all(|side| domain.sides[side / 2][side % 2] != Side::Open)
            && model.outlets.is_empty();
        if is_closed {
            solid_volume = (0..model.solids.len())
                .flat_map(|solid| solid_bricks(model, solid, true))
                .map(|brick| brick.volume)
                .sum();
        }
        let volume = drops.iter().map(|drop| drop.volume).sum();
        let extent = Extent {
            volume,
            top: drops
                .iter()
                .map(|drop| drop.point.dot(model.up()) + fluid.spacing / 2.0)
                .fold(f64::NEG_INFINITY, f64::max),
            speed: drops.iter().map(|drop| drop.velocity.length()).fold(0.0, f64::max),
            has_surface: !is_closed || volume + solid_volume < 0.995 * domain.volume(),
        };
        if !extent.has_surface && !model.inlets.is_empty() {
            return Err(vec![Key::new("inlet").problem(
                "the box is closed and full, so nothing can flow in",
                "open a side, or add an [[outlet]]",
            )]);
        }
        let constants = Constants::new(model, &extent, scenery.lightest(model));

        if is_fresh && !extent.has_surface && !model.tools.is_empty() {
            let background = f64::from(Flow::BACKGROUND) * fluid.density * constants.sound_speed.powi(2);
            drops.iter_mut().for_each(|drop| drop.pressure += background);
        }
        let is_near_a_solid = |drop: &Drop| {
            let mut gaps = model
                .solids
                .iter()
                .map(|solid| solid.geometry.distance(&model.distances, domain, drop.point));
            gaps.any(|gap| gap < fluid.radius() + fluid.spacing)
        };
        // Shear breaks a lattice up, which under a full box's pressure costs a few percent of the flow's energy.
        let is_sheared =
            is_fresh && !extent.has_surface && drops.iter().any(|drop| drop.velocity != drops[0].velocity);
        for (id, drop) in (0..).zip(&mut drops).filter(|_| is_sheared) {
            let offset = random(0, 0, id, Purpose::Placement).point() - 0.5;
            drop.point += domain.flatten(offset) * DISORDER * fluid.spacing;
        }
        let is_uneven = is_sheared
            || model.fills.len() > 1
            || model.fills.iter().any(|fill| fill::as_ball(model, fill).is_some())
            || (filled > 0 && (!is_fresh || drops.par_iter().any(is_near_a_solid)));

        let (reach, walls) = (fluid.radius() * (1.0 + skin), points.len());
        points.extend(drops.iter().map(|drop| scenery.tank().apply(drop.point)));
        let padded = padded(domain, fluid.radius() + 2.0 * fluid.spacing);
        let folding = Folding::new(&padded, &points, fluid.radius(), reach);
        let mut columns = Columns { scalars: Some(vec![0.0; walls]), ..Columns::default() };
        (columns.positions, columns.windings) = (&points[..walls], kinds)
            .into_par_iter()
            .map(|(&point, kind)| locate(&folding, point, kind))
            .unzip();
        columns.velocities = (0..walls as u32).map(|id| Velocity { value: [0.0; 3], id }).collect();
        drops.iter_mut().zip(&points[walls..]).for_each(|(drop, &point)| drop.point = point);
        append(model, &folding, &drops, walls as u32, &mut columns);

        let typical_step = constants.time_step(model, constants.speed / 2.0, 0.0, 0.0);
        let steps = model.stages.iter().map(|stage| match stage.length {
            Length::Steps(steps) => steps,
            Length::Duration(duration) => (duration / typical_step).ceil() as u64,
        });
        Ok(Self {
            steps: steps.fold(0, u64::saturating_add),
            typical_step,
            constants,
            scenery,
            crowding: Crowding::uniform(domain, points.len(), reach / fluid.spacing),
            folding,
            columns,
            fixtures: Fixtures { homes, distances: model.distances.clone() },
            dyes: drops.iter().map(|drop| drop.dye as f32).collect(),
            skin,
            is_uneven,
            notes,
            particles: drops.len() as u64,
        })
    }

    /// The speed of sound and the numerical viscosity, which a user should know.
    pub(crate) fn method(&self, model: &Model) -> String {
        self.constants.describe(model)
    }
}

/// The box as the torus is to hold it: with room for the walls, and open, because it may move or spill.
fn padded(domain: &Domain, margin: f64) -> Domain {
    let margins = domain.flatten(domain.across_periods(DVec3::splat(margin)));
    let sides = [0, 1, 2].map(|axis| [if domain.is_periodic(axis) { Side::Periodic } else { Side::Open }; 2]);
    Domain::new(
        domain.dimensions,
        domain.origin - margins,
        DMat3::from_diagonal(domain.cell.diagonal() + 2.0 * margins),
        sides,
        true,
    )
}

fn locate(folding: &Folding, point: DVec3, kind: u32) -> (Position, [i32; 3]) {
    let (quanta, winding) = folding.place(point);
    (Position { quanta, kind }, winding)
}

/// Adds fluid particles to columns, with ids from `first_id` on.
pub(super) fn append(model: &Model, folding: &Folding, drops: &[Drop], first_id: u32, columns: &mut Columns) {
    for (drop, id) in drops.iter().zip(first_id..) {
        let (position, winding) = locate(folding, drop.point, kind::fluid(drop.volume / model.unit_volume()));
        columns.positions.push(position);
        columns.windings.push(winding);
        columns.velocities.push(Velocity { value: drop.velocity.as_vec3().into(), id });
    }
    columns.scalars.get_or_insert_default().extend(drops.iter().map(|drop| drop.pressure as f32));
}
