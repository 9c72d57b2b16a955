//! A many-body potential of a model, in double precision and model units.

use glam::DVec3;
use meniscus_kernels::layout::{
    ManyBodyStyle, ManyBodyTerm, NO_ELEMENT, StillingerWeberParams, TersoffParams,
};

use super::bonds::{Bond, BondForce, ThreeBodyStyle, Triplets};
use super::eam::EamFunctions;
use super::{stillinger_weber, tersoff};
use crate::base::units::{ANGSTROM, EV};
use crate::io::formats::potentials::triplets::TripletKind;

pub(crate) enum ManyBodyForm {
    EmbeddedAtom(EamFunctions),
    /// The file's entries, by the central element i, then by j, then by k.
    Triplets {
        kind: TripletKind,
        entries: Vec<Vec<f64>>,
        energy_unit: f64,
    },
}

/// Two atoms alone, at their lowest energy. They give the potential its scales of length and energy.
#[derive(Clone, Copy)]
pub(crate) struct Dimer {
    pub length: f64,
    pub depth: f64,
}

pub struct ManyBodyPotential {
    /// The names of its files, for messages.
    pub(crate) source: String,
    /// By species: the number of its element, if the potential covers it.
    pub(crate) element_of: Vec<Option<usize>>,
    /// By element: its atomic number, if its name tells it.
    pub(crate) atomic_numbers: Vec<Option<usize>>,
    pub(crate) form: ManyBodyForm,
    pub(crate) cutoff: f64,
    elements: usize,
    /// By the two elements.
    dimers: Vec<Dimer>,
}

fn tersoff_params(entries: &[Vec<f64>], elements: usize, length: f64, energy: f64) -> Vec<TersoffParams> {
    let mut all: Vec<_> = entries.iter().map(|entry| tersoff::from_entry(entry, length, energy)).collect();
    for around in all.chunks_mut(elements * elements) {
        for k in 0..elements {
            around[k * elements + k].bond_range =
                (0..elements).map(|j| around[j * elements + k].cutoff).fold(0.0, f64::max);
        }
    }
    all
}

fn stillinger_weber_params(entries: &[Vec<f64>], length: f64, energy: f64) -> Vec<StillingerWeberParams> {
    entries.iter().map(|entry| stillinger_weber::from_entry(entry, length, energy)).collect()
}

/// Returns the cutoff and the dimers.
fn describe_triplets<P: ThreeBodyStyle>(all: &[P], elements: usize) -> (f64, Vec<Dimer>) {
    let range = |own: usize, other: usize| Triplets::around(all, elements, own).at(other, other).bond_range();
    let cutoff = (0..elements * elements).map(|k| range(k / elements, k % elements)).fold(0.0, f64::max);
    let half = |own: usize, element: usize, r: f64| {
        let bonds = [Bond::new(DVec3::X * r, r, element)];
        let energy =
            P::site_energy(&Triplets::around(all, elements, own), &bonds, &mut [BondForce::default()]);
        if r < range(own, element) { energy } else { 0.0 }
    };
    (cutoff, find_dimers(elements, cutoff, |a, b, r| half(a, b, r) + half(b, a, r)))
}

/// Follows each pair's `energy` inward from the cutoff until it clearly repels. Many tables are arbitrary
/// farther in. A pair that only repels gets the distance at which it starts to.
fn find_dimers(elements: usize, cutoff: f64, energy: impl Fn(usize, usize, f64) -> f64) -> Vec<Dimer> {
    let dimer = |a: usize, b: usize| {
        let mut best = Dimer { length: cutoff / 2.0, depth: 0.0 };
        for r in (50..1000).rev().map(|k| f64::from(k) / 1000.0 * cutoff) {
            let depth = -energy(a, b, r);
            if depth > best.depth {
                best = Dimer { length: r, depth };
            } else if depth < best.depth - EV {
                return if best.depth < 0.02 * EV { Dimer { length: 1.3 * r, depth: 0.0 } } else { best };
            }
        }
        Dimer { length: best.length.max(cutoff / 4.0), depth: best.depth.min(10.0 * EV) }
    };
    (0..elements * elements).map(|k| dimer(k / elements, k % elements)).collect()
}

impl ManyBodyPotential {
    /// The elements in `element_of` must be numbered from 0 without gaps, as those of `form` are.
    pub(crate) fn new(source: String, element_of: Vec<Option<usize>>, form: ManyBodyForm) -> Self {
        let elements = element_of.iter().flatten().max().map_or(0, |last| last + 1);
        let (cutoff, dimers) = match &form {
            ManyBodyForm::EmbeddedAtom(eam) => {
                (eam.cutoff, find_dimers(elements, eam.cutoff, |a, b, r| eam.dimer_energy(a, b, r)))
            }
            ManyBodyForm::Triplets { kind: TripletKind::Tersoff, entries, energy_unit } => {
                describe_triplets(&tersoff_params(entries, elements, ANGSTROM, *energy_unit), elements)
            }
            ManyBodyForm::Triplets { entries, energy_unit, .. } => {
                describe_triplets(&stillinger_weber_params(entries, ANGSTROM, *energy_unit), elements)
            }
        };
        Self { source, element_of, atomic_numbers: vec![None; elements], form, cutoff, elements, dimers }
    }

    pub(crate) fn covers(&self, species: usize) -> bool {
        self.element_of[species].is_some()
    }

    /// `None` unless the potential covers both species.
    pub(crate) fn dimer(&self, a: usize, b: usize) -> Option<Dimer> {
        Some(self.dimers[self.element_of[a]? * self.elements + self.element_of[b]?])
    }

    /// The term for the back ends, with lengths in `unit`.
    pub(crate) fn compile(&self, unit: f64) -> ManyBodyTerm {
        let style = match &self.form {
            ManyBodyForm::EmbeddedAtom(eam) => ManyBodyStyle::EmbeddedAtom(
                eam.tables(unit, &Vec::from_iter(self.dimers.iter().map(|dimer| dimer.length))),
            ),
            ManyBodyForm::Triplets { kind: TripletKind::Tersoff, entries, energy_unit } => {
                ManyBodyStyle::Tersoff(tersoff_params(entries, self.elements, ANGSTROM / unit, *energy_unit))
            }
            ManyBodyForm::Triplets { entries, energy_unit, .. } => ManyBodyStyle::StillingerWeber(
                stillinger_weber_params(entries, ANGSTROM / unit, *energy_unit),
            ),
        };
        let element_of =
            self.element_of.iter().map(|element| element.map_or(NO_ELEMENT, |own| own as u8)).collect();
        ManyBodyTerm { element_of, elements: self.elements, style }
    }
}
