//! The shape of a ribbon: a smooth band through the α carbons, wide in helices and strands, and a tube in
//! loops.
//!
//! The band is a row of thin tubes side by side. Its width follows from distances between α carbons (the
//! criteria of Labesse et al. 1997, doi:10.1093/bioinformatics/13.3.291), softened so that it does not
//! flicker.

use glam::DVec3;

/// The pieces into which the band is cut from one residue to the next.
const PIECES: usize = 8;
/// The tubes on each side of the middle one.
const SIDE_TUBES: i32 = 4;
/// In nm: half the width in a helix or a strand, and half that of the backbone of a nucleic acid.
const HALF_WIDTH: f64 = 0.11;
const NUCLEIC_HALF_WIDTH: f64 = 0.06;
/// In nm: the distances from an α carbon to the second, third and fourth next one.
const HELIX: [f64; 3] = [0.55, 0.53, 0.64];
const STRAND: [f64; 3] = [0.67, 0.99, 1.28];

/// Calls `piece` with the nearest guide and the two ends of each straight piece of tube.
pub(super) fn trace(guides: &[DVec3], is_protein: bool, mut piece: impl FnMut(usize, DVec3, DVec3)) {
    let last = guides.len() - 1;
    let [helix, strand] = [HELIX, STRAND].map(|ideal| likeness(guides, ideal));
    let at = |points: &[DVec3], k: usize, step: isize| points[k.saturating_add_signed(step).min(last)];
    // The α carbons of a strand zigzag, and its band runs through their middle.
    let middle = |k: usize| guides[k].lerp((at(guides, k, -1) + at(guides, k, 1)) / 2.0, 0.5 * strand[k]);
    let centers: Vec<_> = (0..=last).map(middle).collect();
    let mut across = DVec3::X;
    let half_width = |k: usize| {
        let inner = k.min(last - 1).max(1);
        let binormal = (guides[inner] - guides[inner - 1])
            .cross(at(guides, inner, 1) - guides[inner])
            .normalize_or(across);
        across = binormal * binormal.dot(across).signum();
        across * if is_protein { HALF_WIDTH * helix[k].max(strand[k]) } else { NUCLEIC_HALF_WIDTH }
    };
    let half_widths: Vec<_> = (0..=last).map(half_width).collect();
    for tube in -SIDE_TUBES..=SIDE_TUBES {
        let points: Vec<_> = centers
            .iter()
            .zip(&half_widths)
            .map(|(center, half)| center + half * f64::from(tube) / f64::from(SIDE_TUBES))
            .collect();
        piece(0, points[0], points[0]);
        for k in 0..last {
            let [before, from, to, after] = [-1, 0, 1, 2].map(|step| at(&points, k, step));
            // Tangents longer than Catmull and Rom's keep a helix round.
            let reach = 0.5 + 0.3 * helix[k].max(helix[k + 1]);
            let [leaving, arriving] = [(to - before) * reach, (after - from) * reach];
            let point = |part: usize| {
                let t = part as f64 / PIECES as f64;
                from.lerp(to, t * t * (3.0 - 2.0 * t)) + (leaving * (1.0 - t) - arriving * t) * t * (1.0 - t)
            };
            (0..PIECES).for_each(|part| piece(k + 2 * part / PIECES, point(part), point(part + 1)));
        }
    }
}

/// For each residue, from 0 to 1: how well the best run of five residues around it has the `ideal` distances.
fn likeness(guides: &[DVec3], ideal: [f64; 3]) -> Vec<f64> {
    let mut best = vec![0.0_f64; guides.len()];
    for (first, run) in guides.windows(5).enumerate() {
        let off = run[2..]
            .iter()
            .zip(ideal)
            .map(|(other, ideal)| (other.distance(run[0]) / ideal - 1.0).abs())
            .fold(0.0, f64::max);
        let score = ((0.22 - off) / 0.08).clamp(0.0, 1.0);
        best[first + 1..first + 4].iter_mut().for_each(|own| *own = own.max(score));
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helix_and_a_strand_are_told_apart() {
        // An α helix turns by 100° and rises by 0.15 nm a residue, on a radius of 0.23 nm.
        let coil = |turn: f64, rise: f64, radius: f64| {
            let point = |k: f64| (radius * glam::DVec2::from_angle(k * turn.to_radians())).extend(k * rise);
            (0..9).map(|k| point(k.into())).collect::<Vec<_>>()
        };
        let found = [coil(100.0, 0.15, 0.23), coil(180.0, 0.33, 0.095)]
            .map(|guides| [HELIX, STRAND].map(|ideal| likeness(&guides, ideal)[4]));
        assert_eq!(found, [[1.0, 0.0], [0.0, 1.0]]);
    }
}
