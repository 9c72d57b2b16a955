//! Draws molecules: makes them whole, hides atoms, and adds a render particle for each half of each bond and
//! for each piece of a ribbon.
//!
//! An atom's tag has its species modulo 64 in bits 0 to 5, then `BALL` and `STICK`. Half a bond has both
//! bits, and a piece of a ribbon only `STICK`. The upper three bytes of either are the signed x, y and z of
//! the vector to its other end, with 127 for one `spacing`. The viewer's `spheres.wgsl` decodes the tags.

use glam::DVec3;
use meniscus_kernels::layout::render::TAG_SPECIES;

use super::atom_styles::AtomStyles;
use super::{ColorBy, RenderParticle, RenderParticles, RenderRequest, ribbon};
use crate::api::frame::Frame;
use crate::md::topology::SystemTopology;
use crate::space::Domain;

/// Tag bit of an atom that has bonds, and is therefore drawn smaller.
const BALL: u32 = 1 << 6;
const STICK: u32 = 1 << 7;
/// With more atoms in view a bond is smaller than a pixel, and not worth downloading the positions from the
/// GPU.
pub(crate) const MAX_ATOMS_WITH_BONDS: usize = 500_000;

/// Whether there is more to draw than a sphere for each atom, and the request has room for it.
pub(crate) fn should_draw(topology: &SystemTopology, atoms: usize, request: &RenderRequest) -> bool {
    let bonds = topology.bond_count();
    let has_room_for_bonds = atoms <= MAX_ATOMS_WITH_BONDS && atoms + 2 * bonds <= request.max_particles;
    let is_styled = request.atom_styles.is_some_and(|styles| styles.is_needed_for(request));
    bonds > 0 && has_room_for_bonds || is_styled && atoms <= request.max_particles
}

/// `particles` must hold every atom, in order of id.
pub(crate) fn draw(
    frame: &Frame,
    domain: &Domain,
    spacing: f64,
    request: &RenderRequest,
    (particles, sample): &mut (RenderParticles, Vec<f32>),
) {
    let RenderParticles::Host(atoms) = particles else { return };
    let styles = request.atom_styles;
    let positions = whole_positions(frame, domain, styles);
    for (id, atom) in atoms.iter_mut().enumerate() {
        atom.position = (positions[id] - domain.origin).as_vec3().into();
        if let Some(styles) = styles {
            atom.tag = styles.element(id).map_or(atom.tag, |element| element % TAG_SPECIES);
            atom.value = styles.value(id, request.color_by).unwrap_or(atom.value);
        }
    }
    if request.color_by == ColorBy::Residue {
        *sample = styles
            .iter()
            .flat_map(|styles| styles.chains.iter().flat_map(|chain| &chain.guides))
            .map(|&id| atoms[id].value)
            .collect();
    }
    let is_shown = |id: usize| styles.is_none_or(|styles| styles.is_shown(id, request.look));
    let shown: Vec<_> = (0..atoms.len()).filter(|&id| is_shown(id)).collect();
    let stick = |from: RenderParticle, flags: u32, vector: DVec3| {
        let [x, y, z] = ((vector / spacing).clamp_length_max(1.0) * 127.0)
            .round()
            .to_array()
            .map(|part| part as i8 as u8);
        RenderParticle { tag: from.tag | flags | u32::from_le_bytes([0, x, y, z]), ..from }
    };

    let mut drawn: Vec<_> = shown.iter().map(|&id| atoms[id]).collect();
    for (index, &id) in shown.iter().enumerate().filter(|_| shown.len() <= MAX_ATOMS_WITH_BONDS) {
        let Some((template, first, own)) = frame.topology.template_of(id) else { continue };
        for partner in template.graph.partners(own).iter().map(|&partner| first + partner as usize) {
            drawn[index].tag |= BALL;
            if is_shown(partner) {
                drawn.push(stick(
                    atoms[id],
                    BALL | STICK,
                    domain.minimum_image(positions[partner] - positions[id]) / 2.0,
                ));
            }
        }
    }
    for chain in styles.iter().filter(|_| request.look.draws_ribbons).flat_map(|styles| &styles.chains) {
        let mut guides: Vec<_> = chain.guides.iter().map(|&id| positions[id]).collect();
        (1..guides.len())
            .for_each(|k| guides[k] = guides[k - 1] + domain.minimum_image(guides[k] - guides[k - 1]));
        ribbon::trace(&guides, chain.is_protein, |guide, from, to| {
            let start = RenderParticle {
                position: (from - domain.origin).as_vec3().into(),
                ..atoms[chain.guides[guide]]
            };
            drawn.push(stick(start, STICK, to - from));
        });
    }
    drawn.truncate(request.max_particles);
    *atoms = drawn;
}

/// Each molecule is made whole and put with its center inside the box, unless it is bonded to its own
/// periodic image. The chains of a complex go next to the first one.
fn whole_positions(frame: &Frame, domain: &Domain, styles: Option<&AtomStyles>) -> Vec<DVec3> {
    let wrapped: &[DVec3] = bytemuck::cast_slice(&frame.positions);
    let middle = domain.center() + styles.map_or(DVec3::ZERO, |styles| styles.box_shift);
    let into_box = |&at: &DVec3| {
        let offset = at - middle;
        at + (domain.minimum_image(offset) - offset)
    };
    let mut positions: Vec<_> =
        if middle == domain.center() { wrapped.to_vec() } else { wrapped.iter().map(into_box).collect() };
    let mut first_chain = None;
    for (first, template) in frame.topology.copies() {
        let graph = &template.graph;
        let whole = &mut positions[first..first + template.atom_count()];
        graph.make_whole(domain, whole);
        for tree in graph.molecules().filter(|tree| tree.len() > 1) {
            let atoms = || tree.iter().map(|edge| edge[0] as usize);
            let is_stretched = |atom: usize| {
                graph
                    .partners(atom as u32)
                    .iter()
                    .map(|&partner| whole[partner as usize] - whole[atom])
                    .any(|bond| domain.minimum_image(bond) != bond)
            };
            if atoms().any(is_stretched) {
                atoms().for_each(|atom| whole[atom] = into_box(&wrapped[first + atom]));
                continue;
            }
            let is_chain = styles.is_some_and(|styles| styles.is_in_chain(first + tree[0][0] as usize));
            let center = atoms().map(|atom| whole[atom]).sum::<DVec3>() / tree.len() as f64;
            let offset = center - first_chain.filter(|_| is_chain).unwrap_or(middle);
            let shift = domain.minimum_image(offset) - offset;
            atoms().for_each(|atom| whole[atom] += shift);
            first_chain = first_chain.or(is_chain.then_some(center + shift));
        }
    }
    positions
}
