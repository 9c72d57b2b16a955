//! The header comments of a data file that Meniscus wrote. They list the LAMMPS commands that go with the
//! file, and so carry what the format has no section for: boundaries, the cutoff treatment, `special_bonds`
//! and frozen atoms.

use std::ops::RangeInclusive;

use crate::io::formats::lines::parse_real;
use crate::io::structure::{CutoffTreatment, Structure, WallPresence};
use crate::md::topology::SpecialScaling;

/// How the title of a data file from Meniscus starts. The header comments of such a file are read too.
pub(super) const MENISCUS_TITLE: &str = "LAMMPS data file from Meniscus";
/// How the comments name walls, when they list what the commands leave out.
pub(super) const WALLS_OMISSION: &str = "the walls";
/// Id ranges in each `group` command. LAMMPS reads lines of up to 256 characters.
const RANGES_PER_LINE: usize = 8;

/// The commands that group the frozen atoms, zero their forces and exclude the pairs among them.
pub(super) fn freezing_commands(frozen: &[bool]) -> Vec<String> {
    let mut ranges = Vec::new();
    let mut first_id = 1;
    for run in frozen.chunk_by(|a, b| a == b) {
        ranges.extend(run[0].then(|| format!("{first_id}:{}", first_id + run.len() - 1)));
        first_id += run.len();
    }
    let groups = ranges.chunks(RANGES_PER_LINE).map(|ranges| format!("group frozen id {}", ranges.join(" ")));
    let uses = ["neigh_modify exclude group frozen frozen", "fix frozen frozen setforce 0 0 0"];
    groups.chain(uses.into_iter().filter(|_| !ranges.is_empty()).map(String::from)).collect()
}

/// Reads one header comment into `structure` or `frozen_ids`. Other comments are ignored.
pub(super) fn read(comment: &str, structure: &mut Structure, frozen_ids: &mut Vec<RangeInclusive<u64>>) {
    let words: Vec<_> = comment.split_whitespace().collect();
    match words[..] {
        ["#", "boundary", x, y, z] => structure.periodic = Some([x, y, z].map(|side| side == "p")),
        ["#", "pair_modify", "shift", "yes"] => structure.pairs.cutoff_treatment = CutoffTreatment::Shifted,
        ["#", "pair_modify", "tail", "yes"] => structure.pairs.cutoff_treatment = CutoffTreatment::Tail,
        ["#", "special_bonds", "lj", a, b, c, "coul", d, e, f] => {
            structure.special_bond_factors =
                SpecialScaling { pair: factors([a, b, c]), coulomb: factors([d, e, f]) };
        }
        ["#", "group", "frozen", "id", ref ranges @ ..] => {
            let bounds = |range: &&str| {
                let (first, last) = range.split_once(':')?;
                Some(first.parse().ok()?..=last.parse().ok()?)
            };
            frozen_ids.extend(ranges.iter().filter_map(bounds));
        }
        _ if comment.contains(WALLS_OMISSION) => structure.walls = WallPresence::Present,
        _ => {}
    }
}

fn factors(words: [&str; 3]) -> Option<[f64; 3]> {
    let [a, b, c] = words.map(|word| parse_real(word).filter(|factor| (0.0..=1.0).contains(factor)));
    Some([a?, b?, c?])
}
