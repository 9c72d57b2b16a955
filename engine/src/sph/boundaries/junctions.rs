//! Where a fixed solid stands on a *base* (a side of the box, or another fixed solid), the base's boundary
//! particles lie close under the solid's foot, and feel fluid that really presses on the solid. This module
//! finds that share for force gauges.

use glam::{DVec3, IVec3, Vec3};
use meniscus_kernels::layout::fluid::{BoundarySite, Junction, SIDES};
use rayon::prelude::*;

use crate::sph::model::{Mobility, SolidSpec, SphModel};

/// The junction of each boundary particle, by id. Empty if no gauge needs any.
pub(crate) fn junctions(model: &SphModel, sites: &[BoundarySite]) -> Vec<Junction> {
    let is_gauged: Vec<_> =
        (0..SIDES + model.solids.len()).map(|solid| model.has_force_gauge(solid)).collect();
    if !is_gauged.contains(&true) || fixed_solids(model).next().is_none() {
        return Vec::new();
    }
    let of_site = |site: &BoundarySite| {
        let base = Base { model, owner: site.owner as usize };
        (base.owner < is_gauged.len())
            .then(|| base.junction(Vec3::from(site.position).as_dvec3(), &is_gauged))
            .flatten()
            .unwrap_or_default()
    };
    sites.par_iter().map(of_site).collect()
}

/// The indices of the fixed solids among the scene's.
fn fixed_solids(model: &SphModel) -> impl Iterator<Item = usize> {
    (0..model.solids.len()).filter(|&solid| matches!(model.solids[solid].mobility, Mobility::Fixed))
}

/// A side or a solid on which another may stand.
struct Base<'a> {
    model: &'a SphModel,
    /// Its index among the objects.
    owner: usize,
}

/// The point of a base's surface that is nearest to one of its particles.
struct Foot {
    point: DVec3,
    /// The surface's normal, in the world and in the base's frame.
    normal: DVec3,
    local_normal: DVec3,
    /// Of the particle below the surface.
    depth: f64,
}

impl Base<'_> {
    fn distance_to(&self, solid: usize, point: DVec3) -> f64 {
        self.model.solids[solid].geometry.distance(&self.model.distances, &self.model.domain, point)
    }

    /// The nearest fixed solid other than the base, as an index among the scene's, and the signed distance.
    /// Without one in reach, the distance is that reach.
    fn nearest_solid(&self, point: DVec3) -> (usize, f64) {
        let model = self.model;
        let is_other = |solid: usize| {
            SIDES + solid != self.owner && model.solids.get(solid).is_some_and(SolidSpec::is_fixed)
        };
        model.obstacles.near(model.shape_context(), point).filter(|&(solid, _)| is_other(solid)).fold(
            (0, model.fluid.reach()),
            |nearest, other| if other.1 < nearest.1 { other } else { nearest },
        )
    }

    /// `site` is in the base's frame. `None` if the base is not fixed.
    fn foot(&self, site: DVec3) -> Option<Foot> {
        let model = self.model;
        let Some(solid) = self.owner.checked_sub(SIDES).map(|solid| &model.solids[solid]) else {
            let axis = self.owner / 2;
            let normal = DVec3::AXES[axis] * if self.owner.is_multiple_of(2) { 1.0 } else { -1.0 };
            let depth = -site.dot(normal) - model.domain.width(axis) / 2.0;
            let point = model.domain.center() + site + normal * depth;
            return Some(Foot { point, normal, local_normal: normal, depth });
        };
        let shape = &solid.geometry.shape;
        let local_normal = model.shape_context().normal(shape, site);
        let depth = -model.shape_context().distance(shape, site);
        let point = solid.geometry.pose.apply(site + local_normal * depth);
        let normal = solid.geometry.pose.rotation * local_normal;
        (matches!(solid.mobility, Mobility::Fixed) && normal != DVec3::ZERO).then_some(Foot {
            point,
            normal,
            local_normal,
            depth,
        })
    }

    /// Whether the base has particles at a point just under its surface. Earlier solids are cut out of it.
    fn reaches(&self, point: DVec3) -> bool {
        self.owner.checked_sub(SIDES).is_none_or(|base| {
            let mut earlier = fixed_solids(self.model).take_while(|&solid| solid < base);
            self.distance_to(base, point) < 0.0 && earlier.all(|solid| self.distance_to(solid, point) > 0.0)
        })
    }

    /// A particle's normal force comes from the open space above the base. The base's own part is what it
    /// would be if that space lay straight above the uncovered part of the base; the rest is the solid's.
    fn junction(&self, site: DVec3, is_gauged: &[bool]) -> Option<Junction> {
        let domain = &self.model.domain;
        let radius = self.model.fluid.support_radius();
        let Foot { point: foot, normal, local_normal, depth } = self.foot(site)?;
        let (solid, gap) = self.nearest_solid(foot);
        if gap > radius || !(is_gauged[self.owner] || is_gauged[SIDES + solid]) {
            return None;
        }
        let step = self.model.fluid.spacing / 2.0;
        let reach = (radius / step).ceil() as i32;
        let is_3d = domain.dimensions == 3;
        let (along, across) =
            if is_3d { normal.any_orthonormal_pair() } else { (normal.cross(DVec3::Z), DVec3::ZERO) };
        let rows = if is_3d { -reach..reach } else { 0..1 };
        let mut through_any = 0.0;
        let mut through_base = 0.0;
        // Whether any of the base's surface nearby is covered, and whether any is not.
        let mut has_surface = [false; 2];
        for column in rows.flat_map(|y| (-reach..reach).map(move |x| IVec3::new(x, y, 0).as_dvec3() + 0.5)) {
            let offset = (along * column.x + across * column.y) * step;
            if offset.length() >= radius
                || domain.wall_distances(foot + offset + normal * step).any(|wall| wall.1 < 0.0)
            {
                continue;
            }
            let gap_at = |height: f64| self.nearest_solid(foot + offset + normal * height).1;
            // The solid's underside lies in the base's surface, and a mesh's distance grid rounds its edges off.
            // So the gap at the surface is extrapolated from well above.
            let slope = (gap_at(2.5 * step) - gap_at(1.5 * step)) / step;
            let gap = gap_at(0.5 * step).min(gap_at(1.5 * step) - 1.5 * step * slope);
            let open_share = |gap: f64| (0.5 + gap / step).clamp(0.0, 1.0);
            let uncovered = open_share(gap / (1.0 - slope * slope).max(0.1).sqrt());
            // Near the foot, the plane through an edge of the base would pass for its surface too.
            has_surface[usize::from(uncovered > 0.5)] |=
                offset.length() > 2.0 * step && self.reaches(foot + offset - normal * (step / 2.0));
            for height in (0..reach).map(|layer| (f64::from(layer) + 0.5) * step) {
                let t = 1.0 - (offset + normal * (depth + height)).length() / radius;
                if t > 0.0 {
                    let weight = t.powi(3) * (depth + height);
                    through_base += weight * uncovered;
                    through_any += weight * open_share(gap_at(height));
                }
            }
        }
        // Of two solids that touch, the base is the one whose surface runs on under the other.
        if self.owner >= SIDES && has_surface != [true; 2] {
            return None;
        }
        // Under an overhang the share is negative. Where the gap is too thin for fluid it would have no bound.
        let share = if through_any > 0.0 { (1.0 - through_base / through_any).max(-2.0) } else { 0.0 };
        Some(Junction {
            solid: (SIDES + solid) as u32,
            share: share as f32,
            normal: local_normal.as_vec3().into(),
        })
    }
}
