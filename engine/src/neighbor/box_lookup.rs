//! Finds which of some boxes contain a point, at a cost that hardly grows with their number.

use std::collections::BTreeSet;

use meniscus_kernels::layout::FixedBox;

pub(super) struct BoxLookup {
    /// For each axis: the coordinates at which a box begins or ends, in order.
    faces: [Vec<i64>; 3],
    /// For each axis and each stretch between two faces: a bit for every box that covers it, in `words` words.
    covering: [Vec<u64>; 3],
    words: usize,
}

impl BoxLookup {
    pub(super) fn new(edges: &[i64; 3], boxes: impl Iterator<Item = FixedBox> + Clone) -> Self {
        let faces = [0, 1, 2].map(|axis| {
            let wrap = |face: i64| face.checked_rem_euclid(edges[axis]).unwrap_or(face);
            let ends = boxes.clone().flat_map(|own| [own.low[axis], own.high[axis]]);
            ends.map(wrap).chain([0]).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
        });
        let words = boxes.clone().count().div_ceil(64);
        let covering = [0, 1, 2].map(|axis| {
            // No box covers the stretch before the first face.
            let mut bits = vec![0; words * (faces[axis].len() + 1)];
            for (stretch, &start) in (1..).zip(&faces[axis]) {
                for (number, own) in boxes.clone().enumerate() {
                    bits[stretch * words + number / 64] |=
                        u64::from(own.covers(edges, axis, start)) << (number % 64);
                }
            }
            bits
        });
        Self { faces, covering, words }
    }

    /// Visits the numbers of the boxes, in order.
    #[inline(always)]
    pub(super) fn for_each_containing(&self, point: [i64; 3], mut visit: impl FnMut(usize)) {
        let along = |axis: usize| {
            &self.covering[axis][self.words * self.faces[axis].partition_point(|&face| face <= point[axis])..]
        };
        let (x, y, z) = (along(0), along(1), along(2));
        for word in 0..self.words {
            let mut left = x[word] & y[word] & z[word];
            while left != 0 {
                visit(64 * word + left.trailing_zeros() as usize);
                left &= left - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_test_of_each_box() {
        // The boxes cross both periodic faces, fill a whole axis, and reach far along the open one.
        let edges = [10, 7, 0];
        let boxes = [
            ([-2, 0, -1000], [3, 7, 2]),
            ([6, 5, -3], [13, 9, 1000]),
            ([-4, 2, 0], [14, 3, 1]),
            ([4; 3], [4; 3]),
        ]
        .map(|(low, high)| FixedBox { low, high });
        let boxes = boxes.repeat(20);
        let lookup = BoxLookup::new(&edges, boxes.iter().copied());
        for number in 0..700 {
            let point = [number % 10, number / 10 % 7, number / 70 - 5];
            let expected = (0..boxes.len()).filter(|&own| boxes[own].contains(&edges, point));
            let mut found = Vec::new();
            lookup.for_each_containing(point, |own| found.push(own));
            assert!(expected.eq(found), "{point:?}");
        }
    }
}
