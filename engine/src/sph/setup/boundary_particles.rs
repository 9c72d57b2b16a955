//! Collects the boundary particles of the walls, the solids, the ropes and the cloths.

use glam::DVec3;
use meniscus_kernels::layout::fluid::{BoundarySite, MAX_SURFACES, SIDES, kind};

use crate::bodies::flexible::spec::FlexibleKind;
use crate::bodies::shape::CutCell;
use crate::space::BoundaryKind;
use crate::sph::boundaries::immersion::{Immersion, immersion};
use crate::sph::boundaries::particles::{WettedSums, is_thin, side_cut_cells, solid_cut_cells};
use crate::sph::boundaries::points;
use crate::sph::boundaries::solids::Solids;
use crate::sph::model::SphModel;

/// The surface of everything that has the fluid's own contact angle. Those of other angles follow it.
const USUAL_SURFACE: usize = SIDES;
/// The most contact angles that solids may have, besides the fluid's own.
pub(crate) const MAX_CONTACT_ANGLES: usize = MAX_SURFACES - USUAL_SURFACE - 1;

/// By id.
#[derive(Default)]
pub(crate) struct BoundaryParticles {
    pub points: Vec<DVec3>,
    pub kinds: Vec<u32>,
    pub sites: Vec<BoundarySite>,
    pub has_thin_solids: bool,
}

/// What the boundary particles of a solid have in common with those of its copies.
pub(crate) struct SolidCells {
    cells: Vec<CutCell>,
    sums: Vec<WettedSums>,
    pub immersion: Immersion,
    is_thin: bool,
}

impl SolidCells {
    pub(crate) fn new(model: &SphModel, index: usize) -> Self {
        let cells = solid_cut_cells(model, index, false);
        let (immersion, sums) = immersion(model, index, &cells)
            .unwrap_or_else(|| (Immersion::default(), vec![WettedSums::default(); cells.len()]));
        Self { is_thin: is_thin(model, index, &cells), cells, sums, immersion }
    }
}

/// The contact angles of solids that differ from the fluid's own, each once.
pub(crate) fn other_contact_angles(model: &SphModel) -> Vec<f64> {
    let mut angles: Vec<_> = model
        .solids
        .iter()
        .map(|solid| solid.contact_angle)
        .filter(|&angle| angle != model.fluid.contact_angle)
        .collect();
    angles.sort_by(f64::total_cmp);
    angles.dedup();
    angles
}

/// The angle to give the back ends for each surface, so that drops and menisci come out at the true one. They
/// would fall short of it by 2°, and by more where it is obtuse in 2D, or acute in 3D.
pub(crate) fn contact_angles(model: &SphModel) -> Vec<f32> {
    let calibrated = |angle: f64| {
        let more = match model.domain.dimensions {
            2 => 0.12 * angle.cos().min(0.0).powi(2),
            _ => 0.16 * angle.cos().max(0.0),
        };
        (angle + 0.035 + more).min(std::f64::consts::PI) as f32
    };
    let others = other_contact_angles(model);
    let other = |surface: usize| others.get(surface.checked_sub(USUAL_SURFACE + 1)?).copied();
    (0..MAX_SURFACES).map(|surface| calibrated(other(surface).unwrap_or(model.fluid.contact_angle))).collect()
}

impl BoundaryParticles {
    /// Also fills in the immersions of the `solids`.
    pub(crate) fn new(model: &SphModel, solids: &mut Solids) -> Self {
        let mut this = Self::default();
        if model.is_dry {
            return this;
        }
        for side in 0..SIDES {
            let slip = model.domain.sides[side / 2][side % 2] == BoundaryKind::SlipWall;
            for cell in side_cut_cells(model, side) {
                let kind = kind::boundary(cell.volume / model.unit_volume(), side, slip);
                this.push(
                    solids.states[side].pose.apply(cell.position),
                    kind,
                    cell.position,
                    DVec3::ZERO,
                    side,
                );
            }
        }
        let angles = other_contact_angles(model);
        let mut first = 0;
        for copies in model.solids.chunk_by(|a, b| b.is_copy_of(a)) {
            let cells = SolidCells::new(model, first);
            let angle = angles.iter().position(|&angle| angle == copies[0].contact_angle);
            for index in first..first + copies.len() {
                solids.immersions[SIDES + index] = cells.immersion;
                this.add_solid(model, solids, index, &cells, angle);
            }
            first += copies.len();
        }
        let mut owner = solids.states.len();
        for (spec, state) in model.flexibles.iter().zip(&solids.mechanics.flexibles) {
            let is_cloth = matches!(spec.kind, FlexibleKind::Cloth { .. });
            this.has_thin_solids |= is_cloth;
            for (point, (position, axes)) in points::frames(spec, state).enumerate() {
                for cell in points::cells(model, spec, point) {
                    let kind = kind::boundary(cell.volume / model.unit_volume(), USUAL_SURFACE, !is_cloth);
                    this.push(position + axes * cell.position, kind, cell.position, DVec3::ZERO, owner);
                }
                owner += 1;
            }
        }
        this
    }

    /// `index` is among the scene's solids, and `angle` among the [`other_contact_angles`].
    pub(crate) fn add_solid(
        &mut self,
        model: &SphModel,
        solids: &Solids,
        index: usize,
        cells: &SolidCells,
        angle: Option<usize>,
    ) {
        let (pose, offset) = solids.pose_and_offset(SIDES + index);
        let surface = USUAL_SURFACE + angle.map_or(0, |angle| angle + 1);
        self.has_thin_solids |= cells.is_thin;
        for (cell, sums) in cells.cells.iter().zip(&cells.sums) {
            let kind = kind::boundary(cell.volume / model.unit_volume(), surface, model.solids[index].slip);
            let arm = cell.position - offset;
            self.push(pose.apply(arm), kind, arm, sums.gradient, SIDES + index);
        }
    }

    fn push(&mut self, point: DVec3, kind: u32, arm: DVec3, wetted_gradient: DVec3, owner: usize) {
        self.points.push(point);
        self.kinds.push(kind);
        self.sites.push(BoundarySite {
            position: arm.as_vec3().into(),
            wetted_gradient: wetted_gradient.as_vec3().into(),
            owner: owner as u32,
        });
    }
}
