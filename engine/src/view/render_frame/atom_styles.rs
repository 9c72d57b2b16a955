//! What the names of atoms and residues mean for the picture: which are water, which form chains, and which
//! the scene hides.

use glam::DVec3;

use super::{ColorBy, MoleculeLook, RenderRequest};
use crate::md::topology::AtomLabels;
use crate::space::Domain;

/// In nm: the longest step from one guide atom to the next within a protein, and within a nucleic acid.
const LONGEST_STEPS: [f64; 2] = [0.45, 0.85];
/// The value of an atom that keeps its element's color while others are colored by chain or residue.
const BY_ELEMENT: f32 = f32::MIN;

/// An unbroken run of at least two residues.
pub(super) struct Chain {
    /// The atoms that the ribbon passes through: the α carbons of a protein, or the C4′ of a nucleic acid.
    pub guides: Vec<usize>,
    pub is_protein: bool,
}

#[derive(Clone, Copy, Default)]
struct AtomStyle {
    is_hidden: bool,
    is_water: bool,
    /// Whether a ribbon stands for it.
    is_in_ribbon: bool,
    element: u32,
    /// The number of its chain, and that of its residue.
    in_chain: Option<[f32; 2]>,
    molecule: u32,
}

pub struct AtomStyles {
    atoms: Vec<AtomStyle>,
    pub(super) chains: Vec<Chain>,
    /// The elements that take the place of species in the picture. Empty if the species are shown.
    pub(crate) elements: Vec<&'static str>,
    /// The periodic box is drawn moved by this much, so that a protein starts in its middle.
    pub(crate) box_shift: DVec3,
    has_selection: bool,
    has_water: bool,
}

/// The atoms as they start, by id.
pub(crate) struct NamedAtoms<'a> {
    pub labels: &'a AtomLabels,
    pub positions: &'a [DVec3],
    /// Empty if the molecules are not known.
    pub molecule_of: &'a [u32],
    /// Whether atoms are drawn by element. A force field has too many types to give each a color.
    pub by_element: bool,
}

impl AtomStyles {
    /// Only the atoms that are in all of the `selections` are drawn. Their ids ascend.
    pub(crate) fn new(named: &NamedAtoms, domain: &Domain, selections: &[&[u32]]) -> Self {
        let NamedAtoms { labels, positions, .. } = named;
        let is_selected = |id: usize| selections.iter().all(|ids| ids.binary_search(&(id as u32)).is_ok());
        let is_guide = labels.with_name(|name| ["CA", "C4'", "C4*"].contains(&name));
        let mut chains = Vec::<Chain>::new();
        for id in (0..labels.len())
            .filter(|&id| is_guide[id] && labels.residue(id).is_in_chain() && is_selected(id))
        {
            let is_protein = labels.residue(id).is_amino_acid();
            let follows = |previous: &usize| {
                domain.minimum_image(positions[id] - positions[*previous]).length()
                    < LONGEST_STEPS[usize::from(!is_protein)]
                    && named.molecule_of.get(id) == named.molecule_of.get(*previous)
            };
            match chains
                .last_mut()
                .filter(|chain| chain.is_protein == is_protein && chain.guides.last().is_some_and(follows))
            {
                Some(chain) => chain.guides.push(id),
                None => chains.push(Chain { guides: vec![id], is_protein }),
            }
        }
        chains.retain(|chain| chain.guides.len() > 1);

        let style = |residue: &crate::md::topology::Residue| AtomStyle {
            is_water: residue.is_water(),
            ..AtomStyle::default()
        };
        let mut residues: Vec<_> = labels.residues.iter().map(style).collect();
        for (number, chain) in chains.iter().enumerate() {
            // A cap has no guide atom, and goes with its neighbor.
            let [first, last] = [chain.guides[0], chain.guides[chain.guides.len() - 1]]
                .map(|id| labels.residue_of[id] as usize);
            let is_cap = |index: usize| labels.residues.get(index).is_some_and(|own| own.is_cap());
            let range =
                first - usize::from(first > 0 && is_cap(first - 1))..=last + usize::from(is_cap(last + 1));
            for (style, residue) in residues[range.clone()].iter_mut().zip(&labels.residues[range]) {
                style.in_chain = Some([number as f32, residue.number as f32]);
                style.is_in_ribbon = chain.is_protein;
            }
        }
        let mut elements = Vec::new();
        let mut atoms = Vec::new();
        for id in 0..labels.len() {
            let symbol = labels.elements[id];
            let is_site =
                named.by_element && symbol.is_empty() && residues[labels.residue_of[id] as usize].is_water;
            if named.by_element && !is_site && !elements.contains(&symbol) {
                elements.push(symbol);
            }
            atoms.push(AtomStyle {
                is_hidden: is_site || !is_selected(id),
                element: elements.iter().position(|&known| known == symbol).unwrap_or(0) as u32,
                molecule: named.molecule_of.get(id).copied().unwrap_or(0),
                ..residues[labels.residue_of[id] as usize]
            });
        }
        let center = |chain: &Chain| {
            let first = positions[chain.guides[0]];
            let steps = chain.guides.windows(2).scan(first, |at, pair| {
                *at += domain.minimum_image(positions[pair[1]] - positions[pair[0]]);
                Some(*at)
            });
            (first + steps.sum::<DVec3>()) / chain.guides.len() as f64
        };
        let box_shift = chains.first().filter(|_| (0..3).all(|axis| domain.is_periodic(axis))).map_or(
            DVec3::ZERO,
            |first| {
                let offsets = chains.iter().map(|chain| domain.minimum_image(center(chain) - center(first)));
                domain.minimum_image(
                    center(first) + offsets.sum::<DVec3>() / chains.len() as f64 - domain.center(),
                )
            },
        );
        Self {
            box_shift,
            has_water: residues.iter().any(|residue| residue.is_water),
            atoms,
            chains,
            elements,
            has_selection: !selections.is_empty(),
        }
    }

    pub fn chain_count(&self) -> usize {
        self.chains.len()
    }

    pub fn has_water(&self) -> bool {
        self.has_water
    }

    pub(crate) fn len(&self) -> usize {
        self.atoms.len()
    }

    pub(super) fn is_needed_for(&self, request: &RenderRequest) -> bool {
        self.has_selection
            || !self.chains.is_empty()
            || !self.elements.is_empty()
            || request.look != MoleculeLook::default()
            || self.value(0, request.color_by).is_some()
    }

    pub(super) fn is_shown(&self, id: usize, look: MoleculeLook) -> bool {
        let atom = self.atoms[id];
        !(atom.is_hidden || atom.is_water && look.hides_water || atom.is_in_ribbon && look.draws_ribbons)
    }

    pub(super) fn is_in_chain(&self, id: usize) -> bool {
        self.atoms[id].in_chain.is_some()
    }

    /// An index into `elements`, if those are in use.
    pub(super) fn element(&self, id: usize) -> Option<u32> {
        (!self.elements.is_empty()).then_some(self.atoms[id].element)
    }

    /// `None` if `color_by` is a physical quantity.
    pub(super) fn value(&self, id: usize, color_by: ColorBy) -> Option<f32> {
        let atom = self.atoms[id];
        let [chain, residue] = atom.in_chain.unwrap_or([BY_ELEMENT; 2]);
        match color_by {
            ColorBy::Chain => Some(chain),
            ColorBy::Residue => Some(residue),
            ColorBy::Molecule => Some(atom.molecule as f32),
            _ => None,
        }
    }
}
