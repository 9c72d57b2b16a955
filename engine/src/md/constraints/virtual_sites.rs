//! Virtual sites: massless particles, such as the fourth site of a water model, whose positions follow from
//! three parent atoms. CUDA twin: `kernels/cuda/md/virtual_sites.cuh`.
//!
//! After the forces are complete, a site's force is *spread* to its parents by the chain rule. After the
//! parents have moved, the site is *placed* again. A site has no velocity, and no degrees of freedom.

use fearless_simd::{Level, dispatch};
use glam::{DVec3, Vec3, Vec4};
use meniscus_kernels::layout::{Position, VirtualSite};
use rayon::prelude::*;

use crate::md::forces::atom_lookup::{AtomLookup, Coordinates};
use crate::md::integrate::verlet::Verlet;
use crate::md::reductions::add_outer_product;
use crate::md::topology::{MoleculeTemplate, SiteDefinition, SystemTopology};

/// The fewest sites that are worth a thread.
const GRAIN: usize = 256;

/// A template's sites, in families: those that are linked through shared parents.
fn families(template: &MoleculeTemplate) -> Vec<Vec<&SiteDefinition>> {
    let sites = &template.topology.sites;
    // A union-find over the atoms, in which each points to one of lower index.
    let mut links: Vec<u32> = (0..template.atom_count() as u32).collect();
    let root = |links: &[u32], mut atom: u32| {
        while links[atom as usize] != atom {
            atom = links[atom as usize];
        }
        atom
    };
    for site in sites {
        let roots = site.parents.map(|parent| root(&links, parent));
        let lowest = roots[0].min(roots[1]).min(roots[2]);
        roots.iter().chain(&site.parents).for_each(|&atom| links[atom as usize] = lowest);
    }
    let mut keyed: Vec<_> = sites.iter().map(|site| (root(&links, site.parents[0]), site)).collect();
    keyed.sort_by_key(|&(family, _)| family);
    keyed.chunk_by(|a, b| a.0 == b.0).map(|family| family.iter().map(|&(_, site)| site).collect()).collect()
}

/// `AtomTables::sites` and `AtomTables::family_starts`, with lengths in `unit`.
pub(crate) fn site_tables(system: &SystemTopology, unit: f64) -> (Vec<VirtualSite>, Vec<u32>) {
    let mut sites = Vec::new();
    let mut family_starts = vec![0];
    for block in system.blocks.iter().filter(|block| !block.template.topology.sites.is_empty()) {
        let families = families(&block.template);
        for first in block.ids.clone().step_by(block.template.atom_count()) {
            for family in &families {
                sites.extend(
                    family.iter().map(|site| VirtualSite {
                        id: first as u32 + site.atom,
                        parents: site.parents.map(|parent| first as u32 + parent),
                        weights: [site.weights[0], site.weights[1], site.weights[2] * unit]
                            .map(|weight| weight as f32),
                        distance: (site.distance / unit) as f32,
                    }),
                );
                family_starts.push(sites.len() as u32);
            }
        }
    }
    (sites, family_starts)
}

/// A site's parents at their positions. Lengths are in units of the longest cutoff.
struct SiteFrame {
    index: usize,
    parents: [usize; 3],
    a: DVec3,
    b: DVec3,
    weights: DVec3,
    unscaled: DVec3,
    scale: f64,
}

impl SiteFrame {
    fn new(lookup: &AtomLookup, coordinates: &Coordinates, site: &VirtualSite) -> Self {
        let parents = site.parents.map(|id| lookup.index_of(id));
        let [a, b] = [1, 2].map(|k| coordinates.separation(parents[0], parents[k]));
        let weights = Vec3::from(site.weights).as_dvec3();
        let unscaled = a * weights.x + b * weights.y + a.cross(b) * weights.z;
        let scale = if site.distance == 0.0 { 1.0 } else { f64::from(site.distance) / unscaled.length() };
        Self { index: lookup.index_of(site.id), parents, a, b, weights, unscaled, scale }
    }

    /// The vector from the first parent to the site.
    fn arm(&self) -> DVec3 {
        self.unscaled * self.scale
    }
}

/// Moves each site's force in `forces` to its parents. Returns the virial of doing so, which is zero for a
/// site that is a linear combination of its parents.
pub(crate) fn spread_forces(
    lookup: &AtomLookup,
    coordinates: &Coordinates,
    cutoff: f64,
    forces: &mut [[f32; 4]],
) -> [f64; 6] {
    let spread = lookup.tables.sites.par_iter().with_min_len(GRAIN).map(|site| {
        let frame = SiteFrame::new(lookup, coordinates, site);
        let force = Vec3::from_slice(&forces[frame.index]).as_dvec3();
        let pull = if site.distance == 0.0 { force } else { force.reject_from(frame.unscaled) * frame.scale };
        let second = pull * frame.weights.x + frame.b.cross(pull) * frame.weights.z;
        let third = pull * frame.weights.y + pull.cross(frame.a) * frame.weights.z;
        let mut virial = [0.0; 6];
        for (arm, force) in [(frame.a, second), (frame.b, third), (-frame.arm(), force)] {
            add_outer_product(&mut virial, arm * cutoff, force);
        }
        (frame.index, frame.parents, [force - second - third, second, third], virial)
    });
    let mut total = [0.0; 6];
    for (index, parents, shares, virial) in spread.collect::<Vec<_>>() {
        forces[index][..3].fill(0.0);
        for (parent, share) in parents.into_iter().zip(shares) {
            forces[parent] = (Vec4::from(forces[parent]) + share.as_vec3().extend(0.0)).into();
        }
        total.iter_mut().zip(virial).for_each(|(sum, part)| *sum += part);
    }
    total
}

/// The index and the new position of each site, and whether its move makes the neighbor lists stale.
/// `coordinates` has the parents at their new positions, and the sites at their old ones.
pub(crate) fn place_sites(
    lookup: &AtomLookup,
    coordinates: &Coordinates,
    cutoff: f64,
    verlet: &Verlet,
    reference_positions: &[[u32; 3]],
) -> Vec<(usize, Position, bool)> {
    let level = Level::new();
    let placed = lookup.tables.sites.par_iter().with_min_len(GRAIN).map(|site| {
        let frame = SiteFrame::new(lookup, coordinates, site);
        let displacement = ((coordinates.separation(frame.index, frame.parents[0]) + frame.arm()) * cutoff).as_vec3a();
        let mut position = coordinates.positions[frame.index];
        let is_far = dispatch!(level, simd => verlet.displace(simd, &mut position, reference_positions[frame.index], displacement));
        (frame.index, position, is_far)
    });
    placed.collect()
}
