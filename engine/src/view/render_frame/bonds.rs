//! Ball-and-stick drawing: unwraps molecules, and adds a render particle for each half of each bond.
//!
//! An atom's tag has its species modulo 64 in bits 0 to 5, then `BALL` and `STICK`. For a stick, the upper
//! three bytes are the signed x, y and z of the vector from the atom to the bond's midpoint, with 127 for one
//! `spacing`.
//! The viewer's `spheres.wgsl` decodes the tags.

use glam::DVec3;

use super::{RenderParticle, RenderParticles, RenderRequest};
use crate::api::frame::Frame;
use crate::md::topology::SystemTopology;
use crate::space::Domain;

/// Tag bit of an atom that has bonds, and is therefore drawn smaller.
const BALL: u32 = 1 << 6;
/// Tag bit of half a bond.
const STICK: u32 = 1 << 7;
/// With more atoms a bond is smaller than a pixel, and not worth downloading the positions from the GPU.
const MAX_ATOMS: usize = 500_000;

/// Whether the system has bonds, and the request has room for all atoms and half bonds.
pub(crate) fn should_draw(topology: &SystemTopology, atoms: usize, request: &RenderRequest) -> bool {
    topology.bond_count() > 0
        && atoms <= MAX_ATOMS
        && atoms + 2 * topology.bond_count() <= request.max_particles
}

/// `particles` must hold every atom, in order of id. Each molecule is made whole and drawn with its center
/// inside the box, unless it is bonded to its own periodic image.
pub(crate) fn add_balls_and_sticks(
    frame: &Frame,
    domain: &Domain,
    spacing: f64,
    particles: &mut RenderParticles,
) {
    let RenderParticles::Host(particles) = particles else { return };
    let wrapped: &[DVec3] = bytemuck::cast_slice(&frame.positions);
    let mut whole = Vec::new();
    for (first, template) in frame.topology.copies() {
        let graph = &template.graph;
        let wrapped = &wrapped[first..first + template.atom_count()];
        wrapped.clone_into(&mut whole);
        graph.make_whole(domain, &mut whole);
        for tree in graph.molecules().filter(|tree| tree.len() > 1) {
            let atoms = || tree.iter().map(|edge| edge[0] as usize);
            let whole = &whole;
            let bonds = |atom: usize| {
                graph.partners(atom as u32).iter().map(move |&partner| whole[partner as usize] - whole[atom])
            };
            let is_periodic_molecule = atoms().flat_map(bonds).any(|bond| domain.minimum_image(bond) != bond);
            let center_offset =
                atoms().map(|atom| whole[atom]).sum::<DVec3>() / tree.len() as f64 - domain.center();
            for atom in atoms() {
                let position = if is_periodic_molecule {
                    wrapped[atom]
                } else {
                    whole[atom] + domain.minimum_image(center_offset) - center_offset
                };
                let ball = &mut particles[first + atom];
                ball.position = (position - domain.origin).as_vec3().into();
                ball.tag |= BALL;
                let ball = *ball;
                particles.extend(bonds(atom).map(|bond| {
                    let half = (domain.minimum_image(bond) / (2.0 * spacing)).clamp_length_max(1.0);
                    let [x, y, z] = (half * 127.0).round().to_array().map(|part| part as i8 as u8);
                    RenderParticle { tag: ball.tag | STICK | u32::from_le_bytes([0, x, y, z]), ..ball }
                }));
            }
        }
    }
}
