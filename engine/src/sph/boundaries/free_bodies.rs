//! Sets up the free bodies: their mass properties, and the check that none starts inside another.

use glam::Vec3;
use meniscus_kernels::layout::fluid::{SIDES, SdfShape, SphObject};
use rayon::prelude::*;

use super::particles::{CellLattice, solid_cut_cells};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::significant;
use crate::bodies::free_body::FreeBody;
use crate::bodies::shape::CutCell;
use crate::bodies::solid::SolidState;
use crate::sph::model::SphModel;

/// Without fluid, a body's mass properties are summed over about this many cells along each axis.
const DRY_CELLS: f64 = 8.0;
/// A body starts inside another if one of its cells is deeper in it than this many cell widths.
const MAX_OVERLAP: f64 = 0.25;

/// Cells that cover a whole free body.
pub(crate) struct BodyCells {
    cells: Vec<CutCell>,
    width: f64,
}

impl BodyCells {
    /// `index` is among the scene's solids.
    pub(crate) fn new(model: &SphModel, index: usize) -> Result<Self, Diagnostic> {
        let this = if model.is_dry {
            Self::without_fluid(model, index)
        } else {
            Self { cells: solid_cut_cells(model, index, true), width: model.fluid.spacing }
        };
        if this.cells.is_empty() {
            let key = &model.solids[index].key;
            return Err(key.diagnostic(
                "this body is too small for the spacing",
                "enlarge it, or lower `fluid.spacing`",
            ));
        }
        Ok(this)
    }

    /// Such a body may be far smaller than the spacing.
    fn without_fluid(model: &SphModel, index: usize) -> Self {
        let geometry = &model.solids[index].geometry;
        let width = match geometry.shape.kind {
            SdfShape::GRID => 2.0 * f64::from(geometry.shape.node_spacing),
            _ => 2.0 * geometry.half_extents.max_element() / DRY_CELLS,
        };
        let center = Vec3::from(geometry.shape.center).as_dvec3();
        let lattice = CellLattice::new(
            model.domain.dimensions,
            center - geometry.half_extents,
            center + geometry.half_extents,
            width,
        );
        let cut = |cell: usize| {
            let (fraction, position) = lattice.cut(lattice.center(cell), |point, resolution| {
                (0.5 - model.shape_context().distance(&geometry.shape, point) / resolution).clamp(0.0, 1.0)
            });
            (fraction > 0.0).then(|| CutCell { position, volume: fraction * lattice.step.element_product() })
        };
        Self { cells: (0..lattice.len()).into_par_iter().filter_map(cut).collect(), width }
    }

    /// The state at the start of the free body that they cover.
    pub(crate) fn starting_state(&self, model: &SphModel, index: usize) -> SolidState {
        let solid = &model.solids[index];
        let spec = solid.body().expect("it is a free body");
        let body = FreeBody::new(model.shape_context(), &solid.geometry, spec, &self.cells, self.width);
        let mut state = SolidState::at_rest(&solid.geometry, SphObject::SOLID);
        state.shape.center = (Vec3::from(state.shape.center) - body.center_of_mass.as_vec3()).into();
        state.bounding_radius += body.center_of_mass.length();
        state.pose.position = state.pose.apply(body.center_of_mass);
        state.rest_pose = state.pose;
        state.velocity = spec.velocity;
        state.flags = SphObject::FREE_BODY | SphObject::COUPLED | SphObject::MOVES;
        if spec.mass < model.fluid.density * solid.geometry.volume {
            state.flags |= SphObject::BUOYANT;
        }
        state.body = Some(body);
        state
    }

    /// Whether they have much more volume than the body, which has then been thickened for the fluid.
    pub(crate) fn is_thickened(&self, model: &SphModel, index: usize) -> bool {
        self.cells.iter().map(|cell| cell.volume).sum::<f64>() > 1.15 * model.solids[index].geometry.volume
    }

    /// Another free body that this one starts inside and is not jointed to, with the depth of the overlap.
    pub(crate) fn overlap(&self, model: &SphModel, index: usize) -> Option<(usize, f64)> {
        let is_other_body = |other: usize| {
            let is_jointed = || {
                model
                    .joints
                    .iter()
                    .any(|joint| [index, other].iter().all(|own| joint.solids.contains(&(SIDES + own))))
            };
            other != index
                && model.solids.get(other).is_some_and(|solid| solid.body().is_some())
                && !is_jointed()
        };
        let points = self.cells.iter().map(|cell| model.solids[index].geometry.pose.apply(cell.position));
        let gaps = points.flat_map(|point| model.obstacles.near(model.shape_context(), point));
        let overlaps = gaps.filter(|&(other, gap)| gap < -MAX_OVERLAP * self.width && is_other_body(other));
        overlaps.map(|(other, gap)| (other, -gap)).max_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// The error for a body that starts `depth` inside another.
pub(crate) fn overlap_error(model: &SphModel, [first, second]: [usize; 2], depth: f64) -> Diagnostic {
    let [own, other] = [first, second].map(|index| &model.solids[index]);
    let place = model.domain.format_point(own.geometry.pose.position);
    let depth = significant(depth, 2);
    if own.key == other.key {
        return own.key.join("copies").diagnostic(
            format!("these copies start inside each other: the one at {place} by at least {depth} m"),
            "give them a larger `step`, which leaves room for their `jitter` and rotation",
        );
    }
    own.key.diagnostic(
        format!("this body, at {place}, starts inside {} by at least {depth} m", other.key),
        "move them apart; to make one body of both, join them with a [[joint]] of the type \"fixed\"",
    )
}
