//! Thickens the plates among the solids that are not free bodies. `space/mesh/thin_walls.rs` explains how, and
//! does the same for meshes.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::fluid::SdfShape;

use super::FluidContext;
use super::floods::Flood;
use crate::base::text::significant;
use crate::space::mesh::{Thickening, kept_skin};
use crate::sph::model::{FluidFill, FluidProperties, Geometry, Mobility, Opening, SolidSpec};

/// A face is tested for fluid at this many points along each of its edges.
const SAMPLES: u32 = 16;
/// An inlet wets what lies within this many spacings before it.
const INLET_REACH: f64 = 6.0;

/// Where the fluid comes from.
#[derive(Clone, Copy, Default)]
pub(super) struct FluidSources<'a> {
    pub fills: &'a [FluidFill],
    pub inlets: &'a [Opening],
    /// One for each of the `fills`, if they have yet to be flooded.
    pub floods: &'a [Option<Flood>],
}

/// The thickness at which the first layers of particles on the two sides of a wall are out of each other's
/// reach. Across a thinner wall, a difference of pressure would stir the fluid.
pub(super) fn wall_thickness(fluid: &FluidProperties) -> f64 {
    fluid.support_radius() - fluid.spacing
}

impl FluidContext<'_> {
    /// Whether fluid starts at a point, unless a solid is in the way.
    pub(super) fn starts_wet(&self, point: DVec3) -> bool {
        let is_below_level = |fill: usize| {
            self.sources
                .floods
                .get(fill)
                .and_then(Option::as_ref)
                .is_none_or(|flood| point.dot(self.up()) <= flood.level)
        };
        self.domain.contains(point)
            && self
                .sources
                .fills
                .iter()
                .enumerate()
                .any(|(index, fill)| fill.region.contains(point) && is_below_level(index))
    }

    /// Whether fluid starts at a point, or enters there.
    pub(super) fn is_wet(&self, point: DVec3) -> bool {
        let is_before = |opening: &Opening| {
            let local = opening.inlet.pose.to_local(point);
            (0.0..INLET_REACH * self.fluid.spacing).contains(&local.x)
                && opening.inlet.section.contains(local)
        };
        self.starts_wet(point) || (self.domain.contains(point) && self.sources.inlets.iter().any(is_before))
    }

    /// The axis across a box or a disc with these `half` extents, if it is too thin, and wide enough to keep
    /// fluid apart.
    pub(super) fn plate_axis(&self, kind: u32, half: DVec3) -> Option<usize> {
        let axes = 0..self.domain.dimensions;
        let is_wide = |axis: usize| 2.0 * half[axis] > self.fluid.support_radius();
        let thin = axes.clone().find(|&axis| 2.0 * half[axis] < wall_thickness(self.fluid) * (1.0 - 1e-6))?;
        let is_flat = kind == SdfShape::BOX || (kind == SdfShape::CYLINDER && thin == 0);
        (is_flat && !self.is_dry && axes.into_iter().all(|axis| axis == thin || is_wide(axis)))
            .then_some(thin)
    }
}

/// A plate among the solids, as the scene gives it.
struct Plate {
    solid: usize,
    axis: usize,
    geometry: Geometry,
}

impl Plate {
    fn normal(&self) -> DVec3 {
        self.geometry.pose.rotation * DVec3::AXES[self.axis]
    }

    /// Whether there is fluid a spacing before the face on one `side`, which is 1 or −1.
    fn is_wet(&self, context: FluidContext, side: f64) -> bool {
        let half = self.geometry.half_extents;
        (0..SAMPLES * SAMPLES).any(|sample| {
            let mut local = DVec3::ZERO;
            for (turn, row) in [(1, sample % SAMPLES), (2, sample / SAMPLES)] {
                let axis = (self.axis + turn) % 3;
                local[axis] = half[axis] * ((2.0 * f64::from(row) + 1.0) / f64::from(SAMPLES) - 1.0);
            }
            let is_on_face = self.geometry.shape.kind == SdfShape::BOX || local.length() < half.y;
            local[self.axis] = side * (half[self.axis] + context.fluid.spacing);
            is_on_face && context.is_wet(self.geometry.pose.apply(local))
        })
    }

    /// Whether the middle of one of this plate's edges, `offset` from its center, lies on the face of `other`.
    fn stands_on(&self, other: &Plate, context: FluidContext, offset: DVec3) -> bool {
        let pose = self.geometry.pose;
        (pose.rotation * offset.normalize()).dot(other.normal()).abs() > 0.5
            && other.geometry.distance(&[], context.domain, pose.apply(offset)) < 0.25 * context.fluid.spacing
    }

    /// From the center to the middle of each edge.
    fn edges(&self, context: FluidContext) -> impl Iterator<Item = DVec3> {
        let in_plane = (0..context.domain.dimensions).filter(|&axis| axis != self.axis);
        in_plane
            .flat_map(|axis| [1.0, -1.0].map(|side| DVec3::AXES[axis] * side * self.geometry.half_extents))
    }

    /// The side, 1 or −1, whose face stays where it is; or 0 if the plate grows on both.
    fn kept_side(&self, context: FluidContext, plates: &[Plate]) -> f64 {
        // A dry wall that stands on the rim of a dry floor has its inside towards that floor.
        let floor = plates.iter().find(|other| {
            let is_below = |edge: DVec3| {
                (self.geometry.pose.rotation * edge).dot(-context.gravity.normalize_or_zero()) < 0.0
            };
            self.edges(context).any(|edge| is_below(edge) && self.stands_on(other, context, edge))
        });
        let facing = floor.map_or(-context.gravity.normalize_or_zero(), |floor| {
            (floor.geometry.pose.position - self.geometry.pose.position).normalize_or_zero()
        });
        let sides = [1.0, -1.0];
        let upward = sides.map(|side| side * self.normal().dot(facing));
        kept_skin(sides.map(|side| self.is_wet(context, side)), upward).map_or(0.0, |skin| sides[skin])
    }
}

/// Moves the face of a box or a disc outward by `growth`, which is along one of its own axes.
fn grow(geometry: &mut Geometry, growth: DVec3) {
    geometry.half_extents += growth.abs() / 2.0;
    geometry.shape.size = (Vec3::from(geometry.shape.size) + growth.abs().as_vec3() / 2.0).into();
    geometry.shape.center = (Vec3::from(geometry.shape.center) + growth.as_vec3() / 2.0).into();
}

/// Thickens the plates among `solids`, and returns a note for the user on each.
pub(super) fn thicken(solids: &mut [SolidSpec], context: FluidContext) -> Vec<String> {
    let plate = |(solid, SolidSpec { geometry, mobility, .. }): (usize, &SolidSpec)| {
        let axis = context.plate_axis(geometry.shape.kind, geometry.half_extents)?;
        (!matches!(mobility, Mobility::Free { .. })).then_some(Plate { solid, axis, geometry: *geometry })
    };
    let plates: Vec<_> = solids.iter().enumerate().filter_map(plate).collect();
    let needed = wall_thickness(context.fluid);
    let mut notes = Vec::new();
    for (index, plate) in plates.iter().enumerate() {
        let kept = plate.kept_side(context, &plates);
        let added = needed - 2.0 * plate.geometry.half_extents[plate.axis];
        let mut geometry = plate.geometry;
        for side in [1.0, -1.0] {
            grow(&mut geometry, DVec3::AXES[plate.axis] * (side - kept) * added / 2.0);
        }
        // Where two plates meet, the later one fills the notch that their thickening leaves outside the corner.
        for edge in plate.edges(context).filter(|_| plate.geometry.shape.kind == SdfShape::BOX) {
            if let Some(other) = plates[..index].iter().find(|other| plate.stands_on(other, context, edge)) {
                let thickened = &solids[other.solid].geometry;
                let end = plate.geometry.pose.apply(edge);
                let beyond = end + plate.geometry.pose.rotation * edge.normalize() * needed;
                let gap = thickened.distance(&[], context.domain, beyond);
                grow(&mut geometry, edge.normalize() * (needed - gap).clamp(0.0, needed));
            }
        }
        geometry.thickening = Some(Thickening { added_share: added / needed, is_one_sided: kept != 0.0 });
        solids[plate.solid].geometry = geometry;
        notes.push(format!("{} {}", solids[plate.solid].key, thickened_note(context.fluid, kept != 0.0)));
    }
    notes
}

pub(super) fn thickened_note(fluid: &FluidProperties, is_one_sided: bool) -> String {
    format!(
        "is thinner than {} spacings, and has been thickened to that, {}",
        significant(wall_thickness(fluid) / fluid.spacing, 2),
        if is_one_sided { "on its dry side" } else { "equally on both sides" }
    )
}
