//! Finds out whether air can ever reach the fluid in a scene with inlets.

use glam::DVec3;
use rayon::prelude::*;

use crate::ranks::Ranks;
use crate::sph::model::{Opening, OpeningCondition, SolidSpec, SphModel};
use crate::sph::particles::NewParticle;

/// Whether the fluid fills a pipe or a vessel from one opening to the next, so that a gap in it can only be a
/// vapor cavity. `fills_box` says that the `particles` leave no room in a box that has no open side.
pub(super) fn is_sealed(model: &SphModel, ranks: &Ranks, particles: &[NewParticle], fills_box: bool) -> bool {
    let holds_level = model.openings.iter().any(|o| matches!(o.condition, OpeningCondition::Level(_)));
    if model.openings.is_empty() || holds_level || !model.outlets.is_empty() {
        return false;
    }
    // Less than the thickness of any fixed wall.
    let reach = 1.5 * model.fluid.spacing;
    let domain = &model.domain;
    let is_air = |point: DVec3| {
        let point = domain.center() + domain.minimum_image(point - domain.center());
        !(domain.contains(point) && model.fills.iter().any(|fill| fill.region.contains(point)))
            && domain.wall_distances(point).all(|wall| wall.1 > 0.0)
            && model.distance_to_solids(point) > 0.0
    };
    let touches_air = |particle: &NewParticle| {
        let steps = DVec3::AXES[..domain.dimensions].iter().flat_map(|&axis| [axis * reach, -axis * reach]);
        steps.map(|step| particle.point + step).any(is_air)
    };
    let starts_dry = |opening: &Opening| {
        let front = opening.inlet.pose.apply(DVec3::X * reach);
        is_air(front) || model.distance_to_solids(front) <= 0.0
    };
    if model.imported.is_some() {
        return fills_box;
    }
    // A solid that moves could open a way to the empty part of the box, and a dry opening could feed it.
    let is_fixed = model.solids.iter().all(SolidSpec::is_fixed) && model.flexibles.is_empty();
    (fills_box || (is_fixed && !model.openings.iter().any(starts_dry)))
        && !ranks.any(particles.par_iter().any(touches_air))
}
