//! Gives a heap of free bodies its whole buoyancy.
//!
//! Inside a heap, most of the seepage pressure between two bodies is withheld (see [`super::immersion`]). What the
//! two lack should be equal and opposite, but particle sums do not make it so. The remainder grows with the depth, and
//! can exceed the heap's weight in water. So the back end also sums what each body lacks, its *shortfall*. The total
//! over a heap is shared out among its bodies, in proportion to their dry surfaces.

use glam::DVec3;
use meniscus_kernels::layout::fluid::{FixedLoad, SdfShape, SphObject};

use super::immersion::HeapMember;
use super::solids::Solids;
use crate::space::SpatialHash;
use crate::sph::model::SphModel;

/// The gap, in support radii, up to which two bodies are in one heap. They hide water from each other up to 1.
const MAX_GAP: f64 = 1.25;
/// A heap is aground if its contacts bear more than this share of its weight.
const LEAST_SUPPORT: f64 = 0.1;

#[derive(Clone, Copy, Default)]
struct HeapTotals {
    bodies: usize,
    /// Whether its bodies are lighter than the fluid, and one reaches the free surface.
    emerges: bool,
    weight: f64,
    /// The upward force of all that it rests on.
    support: f64,
}

impl HeapTotals {
    /// Such a heap lacks nothing, since it rests on nothing. Sharing out its noise would stir it up.
    fn floats(&self) -> bool {
        self.emerges && self.support < LEAST_SUPPORT * self.weight
    }
}

/// The lowest index in the set of `index`. Each entry of `links` leads towards it.
fn root(links: &mut [usize], mut index: usize) -> usize {
    while links[index] != index {
        links[index] = links[links[index]];
        index = links[index];
    }
    index
}

impl Solids {
    /// Calls `visit` for the pairs of `bodies` whose bounding spheres are within `gap`, and for some farther ones.
    /// Each size of body is searched with its own radius, so that one large body does not make all pairs candidates.
    fn for_each_close_pair(
        &self,
        model: &SphModel,
        mut bodies: Vec<usize>,
        gap: f64,
        mut visit: impl FnMut(usize, usize),
    ) {
        let radius = |index: usize| self.states[index].bounding_radius;
        bodies.sort_by(|&a, &b| radius(a).total_cmp(&radius(b)));
        let centers: Vec<_> = bodies.iter().map(|&index| self.states[index].pose.position).collect();
        let mut first = 0;
        while first < bodies.len() {
            let end = bodies.partition_point(|&index| radius(index) <= 2.0 * radius(bodies[first]));
            let range = 2.0 * radius(bodies[end - 1]) + gap;
            let hash = SpatialHash::new(&model.domain, range, &centers[..end], 0);
            for own in first..end {
                for (other, distance) in hash.candidates_near(&centers[..end], centers[own]) {
                    if other < own && distance < radius(bodies[own]) + radius(bodies[other]) + gap {
                        visit(bodies[own], bodies[other]);
                    }
                }
            }
            first = end;
        }
    }

    /// Groups the free bodies that water reaches into heaps. The bodies of a heap all float or all sink.
    /// A deep body that touches a wall or a solid is a heap by itself. `dt` is the last step's length.
    pub(crate) fn find_heaps(&mut self, model: &SphModel, has_free_surface: bool, dt: f64) {
        let gap = MAX_GAP * model.fluid.support_radius();
        let bodies: Vec<_> = (0..self.states.len())
            .filter(|&index| self.states[index].body.is_some())
            .filter(|&index| self.immersions[index].seepage_pressure.is_some())
            // Spheres lack little, since they touch at points. In a full box, making that up would stir them.
            .filter(|&index| has_free_surface || self.states[index].shape.kind != SdfShape::SPHERE)
            .collect();
        let is_buoyant = |index: usize| self.states[index].flags & SphObject::BUOYANT != 0;
        let reaches = |own: usize, other: usize| {
            let own = &self.states[own];
            self.states[other].distance(model.shape_context(), own.pose.position) < own.bounding_radius + gap
        };
        let mut links: Vec<_> = (0..self.states.len()).collect();
        self.for_each_close_pair(model, bodies.clone(), gap, |a, b| {
            let roots = [a, b].map(|index| root(&mut links, index));
            if roots[0] != roots[1] && is_buoyant(a) == is_buoyant(b) && reaches(a, b) && reaches(b, a) {
                links[roots[0].max(roots[1])] = roots[0].min(roots[1]);
            }
        });

        let weight = model.fluid.density * model.hydrostatic_gravity().length();
        let is_deep = |index: usize| {
            let least = weight * self.states[index].bounding_radius;
            self.immersions[index].seepage_pressure > Some(least)
        };
        let mut totals = vec![HeapTotals::default(); links.len()];
        for &index in &bodies {
            let Some(body) = &self.states[index].body else { continue };
            let heap = &mut totals[root(&mut links, index)];
            heap.bodies += 1;
            heap.emerges |= is_buoyant(index) && !is_deep(index);
            heap.weight += body.mass * model.hydrostatic_gravity().length();
            heap.support += self.mechanics.contact_impulse(index).dot(model.up()) / dt;
        }
        let mut members = vec![None; links.len()];
        for &index in &bodies {
            let heap = root(&mut links, index);
            let is_in_contact = || is_deep(index) && self.mechanics.touching(index).next().is_some();
            members[index] = (!totals[heap].floats() && (totals[heap].bodies > 1 || is_in_contact()))
                .then(|| HeapMember { heap, is_deep: is_deep(index) });
        }
        self.immersions.iter_mut().zip(members).for_each(|(immersion, member)| immersion.heap = member);
    }

    /// Sets each body's share of its heap's shortfall. `force_unit` is that of the `loads`. The share is not smoothed
    /// over time, because a delayed force stirs a heap up.
    pub(crate) fn share_shortfalls(
        &mut self,
        model: &SphModel,
        loads: &[FixedLoad],
        force_unit: f64,
        effective_gravity: DVec3,
    ) {
        let mut totals = Vec::new();
        for (immersion, load) in self.immersions.iter().zip(loads) {
            let Some(HeapMember { heap, is_deep }) = immersion.heap else { continue };
            totals.resize(totals.len().max(heap + 1), (DVec3::ZERO, 0.0));
            totals[heap].0 += DVec3::from(load.shortfall.map(|sum| sum as f64 * force_unit));
            if is_deep {
                let volume = (1.0 - immersion.submergence) * immersion.volume;
                totals[heap].0 -= effective_gravity * (model.fluid.density * volume);
            }
            totals[heap].1 += immersion.dry_surface();
        }
        for immersion in &mut self.immersions {
            let total = immersion.heap.and_then(|member| totals.get(member.heap));
            immersion.heap_force =
                total.map_or(DVec3::ZERO, |(force, dry)| force * (immersion.dry_surface() / dry));
        }
    }
}
