//! Randomizes imported velocities, so that replicas of one state follow different trajectories.
//!
//! Each atom collides elastically with a neighbor: their relative velocity keeps its magnitude and takes a
//! random direction. That conserves energy, momentum, the Maxwell-Boltzmann distribution and any flow that is
//! smooth between neighbors. A constraint cluster collides as one body, and keeps its rotation.

use glam::{DVec3, Vec3};

use super::placed_atoms::PlacedAtoms;
use crate::base::random::{Purpose, random};
use crate::md::model::MdModel;
use crate::md::topology::SystemTopology;
use crate::space::SpatialHash;

/// `velocities[k]` belongs to the atom with the id `first + k`.
pub(super) fn shuffle_velocities(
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
    let mut has_collided = vec![false; ids.len()];
    for own in 0..ids.len() {
        if std::mem::replace(&mut has_collided[own], true) {
            continue;
        }
        let nearest = spatial_hash
            .candidates_near(&points, points[own])
            .filter(|&(other, distance)| !has_collided[other] && distance < model.cutoff)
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
            Vec3::from(random(model.seed, 0, ids[own] as u32, Purpose::Collision).normals()).as_dvec3();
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
