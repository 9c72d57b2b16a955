//! Reads all that takes up space, and floods the space between: the solids, the wavemakers' paddles and the cloths.

use super::floods::{Basin, Flood};
use super::names::Names;
use super::plates::{self, FluidSources};
use super::{FluidContext, cloths, optional_list, solids, waves};
use crate::bodies::flexible::spec::FlexibleSpec;
use crate::bodies::nearby::Obstacles;
use crate::bodies::shape::ShapeContext;
use crate::scene::reader::Section;
use crate::space::SIDES;
use crate::sph::model::{FluidFill, MAX_SOLIDS, SolidSpec};
use crate::sph::waves::absorption::Absorber;

const MAX_WAVEMAKERS: usize = 4;
const MAX_CLOTHS: usize = 100;

pub(super) struct Structure {
    pub solids: Vec<SolidSpec>,
    pub cloths: Vec<FlexibleSpec>,
    pub absorbers: Vec<Absorber>,
    pub obstacles: Obstacles,
    /// The signed-distance grids of all meshes.
    pub distances: Vec<f32>,
    pub names: Names,
}

/// What has been read before the structure.
pub(super) struct Given<'a> {
    /// The blocks behind the openings.
    pub back_walls: &'a [SolidSpec],
    /// The distance grids of the outlets.
    pub distances: &'a [f32],
}

/// The region of each fill that has a flood is replaced with what that reaches. `floods` has one item for each fill.
///
/// A thin wall is thickened on its dry side, and the flood tells which that is. So the solids are first read with
/// fluid on all sides, and again after the flood if any was thickened.
pub(super) fn read(
    root: &Section,
    context: FluidContext,
    given: &Given,
    fills: &mut [FluidFill],
    floods: &[Option<Flood>],
) -> Option<Structure> {
    let regions: Vec<_> = fills.iter().map(|fill| fill.region.clone()).collect();
    let reader = root.reader;
    let known = (reader.notes.borrow().len(), reader.inputs.borrow().len());
    let mut is_flooded = false;
    loop {
        let sources = FluidSources { fills, floods, ..context.sources };
        let structure = read_once(root, FluidContext { sources, ..context }, given)?;
        let shapes = ShapeContext {
            domain: context.domain,
            distances: &structure.distances,
            spacing: context.fluid.spacing,
        };
        let basin = Basin { context, shapes, obstacles: &structure.obstacles, solids: &structure.solids };
        for ((fill, flood), within) in fills.iter_mut().zip(floods).zip(&regions) {
            let Some(flood) = flood else { continue };
            fill.region =
                basin.flood(flood, within).map_or_else(|diagnostic| reader.report(diagnostic), Some)?;
        }
        let is_thickened = structure.solids.iter().any(|solid| solid.geometry.thickening.is_some());
        if std::mem::replace(&mut is_flooded, true) || !is_thickened || floods.iter().all(Option::is_none) {
            return Some(structure);
        }
        reader.notes.borrow_mut().truncate(known.0);
        reader.inputs.borrow_mut().truncate(known.1);
    }
}

fn read_once(root: &Section, context: FluidContext, given: &Given) -> Option<Structure> {
    let mut distances = given.distances.to_vec();
    let mut names = Names::default();
    let mut all = Vec::new();
    let solids = optional_list(root, "solid", MAX_SOLIDS, |solid| {
        solids::read(solid, context, &mut names, &mut distances, &mut all)
    });
    plates::thicken(&mut all, context).into_iter().for_each(|note| root.reader.note(note));
    let absorbers = optional_list(root, "wavemaker", MAX_WAVEMAKERS, |entry| {
        let (paddle, absorber) = waves::read_wavemaker(entry, context, &mut names, SIDES.len() + all.len())?;
        all.push(paddle);
        Some(absorber)
    });
    all.extend_from_slice(given.back_walls);
    let mut count = 0..;
    let cloths = optional_list(root, "cloth", MAX_CLOTHS, |entry| {
        cloths::read(entry, context, &mut names, count.next()?)
    });
    let (_, cloths) = (solids?, cloths?);
    let geometries =
        all.iter().map(|solid| solid.geometry).chain(cloths.iter().flat_map(FlexibleSpec::obstacles));
    let shapes =
        ShapeContext { domain: context.domain, distances: &distances, spacing: context.fluid.spacing };
    let obstacles = Obstacles::new(shapes, geometries.collect(), context.fluid.reach());
    Some(Structure {
        solids: all,
        cloths,
        absorbers: absorbers?.into_iter().flatten().collect(),
        obstacles,
        distances,
        names,
    })
}
