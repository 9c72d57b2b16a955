//! Randomizes imported velocities, so that replicas of one state follow different trajectories.
//!
//! Each atom collides elastically with a neighbor: their relative velocity keeps its magnitude and takes a
//! random direction. That conserves energy, momentum, the Maxwell-Boltzmann distribution and any flow that is
//! smooth between neighbors. A constraint cluster collides as one body, and keeps its rotation.
//!
//! The two are in the same block of the box. Ranks share out the blocks, and so get the same result as a single one.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::AtomKind;

use super::nearby_atoms::wrapped_fraction;
use super::placed_atoms::PlacedAtoms;
use crate::base::random::{Purpose, random};
use crate::md::model::MdModel;
use crate::md::topology::SystemTopology;
use crate::ranks::delivery::IdOrder;
use crate::space::SpatialHash;

/// The least width of a block, in cutoffs.
const BLOCK_WIDTH: f64 = 4.0;

/// A number for the block that has this point.
fn block(model: &MdModel, point: DVec3) -> u64 {
    let domain = &model.domain;
    let counts = DVec3::from(
        [0, 1, 2].map(|axis| (domain.width(axis) / (BLOCK_WIDTH * model.cutoff)).floor().max(1.0)),
    );
    let indices = domain.flatten(wrapped_fraction(domain, point) * counts).floor().as_i64vec3().to_array();
    indices
        .into_iter()
        .fold(0, |hash: u64, index| (hash ^ index as u64).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15))
}

/// `velocities[k]` belongs to the atom with the index `first + k`.
pub(super) fn shuffle_velocities(
    model: &MdModel,
    topology: &SystemTopology,
    placed: &PlacedAtoms,
    first: usize,
    velocities: &mut [[f32; 3]],
) {
    let ranks = &placed.ranks;
    if ranks.is_single() {
        return collide(model, topology, placed, first, velocities);
    }
    let own = first..first + velocities.len();
    let holder = |k: usize| (block(model, placed.positions[first + k]) >> 32) as usize % ranks.count();
    let order = IdOrder::new(ranks, &placed.ids[own.clone()], holder);
    let in_blocks = PlacedAtoms {
        positions: order.sort(placed.positions[own.clone()].to_vec()),
        kinds: order
            .sort(placed.kinds[own.clone()].iter().map(|kind| kind.0).collect())
            .into_iter()
            .map(AtomKind)
            .collect(),
        ids: order.sort(placed.ids[own].to_vec()),
        ..PlacedAtoms::default()
    };
    let mut shuffled = order.sort(velocities.to_vec());
    collide(model, topology, &in_blocks, 0, &mut shuffled);
    velocities.copy_from_slice(&order.unsort(shuffled.into_iter()));
}

fn collide(
    model: &MdModel,
    topology: &SystemTopology,
    placed: &PlacedAtoms,
    first: usize,
    velocities: &mut [[f32; 3]],
) {
    let ids: Vec<_> = (first..first + velocities.len())
        .filter(|&id| {
            !placed.is_frozen(id)
                && topology.own_mass(id) != Some(0.0)
                && topology.cluster_atoms(id).next() == Some(id)
        })
        .collect();
    let points: Vec<_> = ids.iter().map(|&id| placed.positions[id]).collect();
    let spatial_hash = SpatialHash::new(&model.domain, model.cutoff, &points, 0);
    let blocks: Vec<_> = points.iter().map(|&point| block(model, point)).collect();
    let mut has_collided = vec![false; ids.len()];
    for own in 0..ids.len() {
        if std::mem::replace(&mut has_collided[own], true) {
            continue;
        }
        let nearest = spatial_hash
            .candidates_near(&points, points[own])
            .filter(|&(other, distance)| {
                !has_collided[other] && distance < model.cutoff && blocks[other] == blocks[own]
            })
            .min_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
        let Some((other, _)) = nearest else { continue };
        has_collided[other] = true;

        let bodies = [own, other].map(|index| topology.cluster_atoms(ids[index]).collect::<Vec<_>>());
        let [(mass_a, velocity_a), (mass_b, velocity_b)] = bodies.each_ref().map(|atoms| {
            let mass = |id: usize| topology.mass(id, placed.species(id));
            let total: f64 = atoms.iter().map(|&id| mass(id)).sum();
            let momentum = |&id: &usize| mass(id) * Vec3::from(velocities[id - first]).as_dvec3();
            (total, atoms.iter().map(momentum).sum::<DVec3>() / total)
        });
        let drawn =
            Vec3::from(random(model.seed, 0, placed.id(ids[own]) as u32, Purpose::Collision).normals())
                .as_dvec3();
        let direction = model.domain.flatten(drawn).normalize_or(DVec3::X);
        let relative = velocity_a - velocity_b;
        let impulse = (direction * relative.length() - relative) * mass_a * mass_b / (mass_a + mass_b);
        for (atoms, change) in bodies.iter().zip([impulse / mass_a, -impulse / mass_b]) {
            for &id in atoms {
                velocities[id - first] = (Vec3::from(velocities[id - first]) + change.as_vec3()).into();
            }
        }
    }
}
