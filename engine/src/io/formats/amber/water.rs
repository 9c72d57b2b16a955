//! Recognizes the water of a prmtop file. Its three bonds, one of them between the hydrogens, stand for
//! constraints. Its extra points have only a bond to the oxygen, so their places follow from the water model.

use std::collections::BTreeMap;

use crate::io::formats::force_field::TermCollector;
use crate::md::topology::{BondedKind, BondedStyle, SiteDefinition};

/// Half of the tetrahedral angle, at which the two extra points of five-site water lie from its plane.
const LONE_PAIR_DEGREES: f64 = 54.735;

pub(super) struct Bond {
    pub atoms: [u32; 2],
    pub k: f64,
    pub length: f64,
}

/// Adds all bonds to `terms`. Returns, by atom, whether it is in a rigid water; or else an extra point that
/// is not one of water's. `angle_at` gives the equilibrium angle at an atom.
pub(super) fn add_bonds(
    bonds: &[Bond],
    elements: &[&str],
    masses: &[f64],
    angle_at: impl Fn(u32) -> Option<f64>,
    terms: &mut TermCollector,
) -> Result<Vec<bool>, u32> {
    let is = |atom: u32, element: &str| elements[atom as usize] == element;
    let is_site = |atom: u32| masses[atom as usize] == 0.0;
    let mut partners_of_oxygen = BTreeMap::<u32, Vec<(u32, f64)>>::new();
    let mut between_hydrogens = BTreeMap::new();
    for &Bond { atoms: [a, b], length, .. } in bonds {
        for (oxygen, partner) in [(a, b), (b, a)].into_iter().filter(|&(own, _)| is(own, "O")) {
            partners_of_oxygen.entry(oxygen).or_default().push((partner, length));
        }
        if is(a, "H") && is(b, "H") {
            between_hydrogens.insert([a.min(b), a.max(b)], length);
        }
    }

    let mut is_rigid = vec![false; masses.len()];
    let mut is_placed = vec![false; masses.len()];
    for (oxygen, mut partners) in partners_of_oxygen {
        partners.sort_by_key(|&(atom, _)| (is_site(atom), atom));
        let [(first, length), (second, _), ref sites @ ..] = partners[..] else { continue };
        if !is(first, "H")
            || !is(second, "H")
            || sites.len() > 2
            || !sites.iter().all(|&(atom, _)| is_site(atom))
        {
            continue;
        }
        let across = between_hydrogens.get(&[first, second]);
        if across.is_some() {
            [oxygen, first, second].iter().for_each(|&atom| is_rigid[atom as usize] = true);
        }
        let Some(half_angle) =
            across.map(|across| (across / (2.0 * length)).asin()).or_else(|| Some(angle_at(oxygen)? / 2.0))
        else {
            continue;
        };
        for (&(atom, distance), side) in sites.iter().zip([1.0, -1.0]) {
            let (up, forward) = if sites.len() == 1 {
                (0.0, 1.0)
            } else {
                (180.0 - LONE_PAIR_DEGREES).to_radians().sin_cos()
            };
            let along = distance * forward / (2.0 * length * half_angle.cos());
            let normal = side * distance * up / (length * length * (2.0 * half_angle).sin());
            terms.topology.sites.push(SiteDefinition {
                atom,
                parents: [oxygen, first, second],
                weights: [along, along, normal],
                distance: 0.0,
            });
            is_placed[atom as usize] = true;
            let others = partners.iter().map(|partner| partner.0).chain([oxygen]);
            others.filter(|&other| other != atom).for_each(|other| terms.exclude([atom, other]));
        }
    }
    if let Some(atom) = (0..masses.len() as u32).find(|&atom| is_site(atom) && !is_placed[atom as usize]) {
        return Err(atom);
    }

    for &Bond { atoms, k, length } in bonds.iter().filter(|bond| !bond.atoms.into_iter().any(is_site)) {
        if atoms.iter().all(|&atom| is_rigid[atom as usize]) {
            terms.constrain(atoms, length);
        } else {
            terms.add(BondedKind::Bond, &atoms, BondedStyle::HarmonicBond { k, length });
        }
    }
    Ok(is_rigid)
}
