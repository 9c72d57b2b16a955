//! Draws molecules whole, as balls and sticks. The viewer's `spheres.wgsl` reads the tags.

use glam::DVec3;

use super::{Dot, Dots, Order};
use crate::frame::Frame;
use crate::space::Domain;
use crate::topology::Assembly;

/// Marks in a dot's tag: an atom with bonds, and half a bond. The upper three bytes of that are its way from the atom,
/// from −127 to 127 for a spacing.
const BALL: u32 = 1 << 6;
const STICK: u32 = 1 << 7;
/// With more, a bond is smaller than a pixel, and not worth bringing the atoms from the card.
const MOST_ATOMS: usize = 500_000;

/// Whether there are bonds, and room to draw them all.
pub(crate) fn are_wanted(assembly: &Assembly, atoms: usize, order: &Order) -> bool {
    assembly.bonds() > 0 && atoms <= MOST_ATOMS && atoms + 2 * assembly.bonds() <= order.most
}

/// `dots` has one for each atom, by id. A molecule goes where its middle is in the box, unless it is bonded to its own image.
pub(crate) fn add(frame: &Frame, domain: &Domain, spacing: f64, dots: &mut Dots) {
    let Dots::Host(dots) = dots else { return };
    let (wrapped, mut whole): (&[DVec3], Vec<_>) = (bytemuck::cast_slice(&frame.positions), Vec::new());
    for (first, template) in frame.assembly.copies() {
        let (graph, wrapped) = (&template.graph, &wrapped[first..first + template.atoms()]);
        wrapped.clone_into(&mut whole);
        graph.make_whole(domain, &mut whole);
        for steps in graph.molecules().filter(|steps| steps.len() > 1) {
            let atoms = || steps.iter().map(|step| step[0] as usize);
            let whole = &whole;
            let bonds = |atom: usize| {
                graph.partners(atom as u32).iter().map(move |&partner| whole[partner as usize] - whole[atom])
            };
            let is_endless = atoms().flat_map(bonds).any(|bond| domain.nearest_image(bond) != bond);
            let middle =
                atoms().map(|atom| whole[atom]).sum::<DVec3>() / steps.len() as f64 - domain.middle();
            for atom in atoms() {
                let place = if is_endless {
                    wrapped[atom]
                } else {
                    whole[atom] + domain.nearest_image(middle) - middle
                };
                let ball = &mut dots[first + atom];
                (ball.place, ball.tag) = ((place - domain.origin).as_vec3().into(), ball.tag | BALL);
                let ball = *ball;
                dots.extend(bonds(atom).map(|bond| {
                    let half = (domain.nearest_image(bond) / (2.0 * spacing)).clamp_length_max(1.0);
                    let [x, y, z] = (half * 127.0).round().to_array().map(|part| part as i8 as u8);
                    Dot { tag: ball.tag | STICK | u32::from_le_bytes([0, x, y, z]), ..ball }
                }));
            }
        }
    }
}
