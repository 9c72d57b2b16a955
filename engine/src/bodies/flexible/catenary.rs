//! The shape in which a chain of equal springs hangs between two points, with any slack lying on the floor.
//!
//! A stiff line that did not start at rest would snap taut. The horizontal tension H is the same in all segments,
//! and the vertical tension grows by the weight of a node from one to the next, so two bisections find the shape.

use glam::DVec2;

pub(super) struct Catenary {
    pub segments: usize,
    /// Of one segment.
    pub rest_length: f64,
    /// Of one node, which must be positive.
    pub weight: f64,
    /// The tension per strain, EA.
    pub stiffness: f64,
}

/// The x between `low` and `high` at which a rising function passes zero.
fn bisect([mut low, mut high]: [f64; 2], function: impl Fn(f64) -> f64) -> f64 {
    for _ in 0..70 {
        let middle = low.midpoint(high);
        *(if function(middle) > 0.0 { &mut high } else { &mut low }) = middle;
    }
    low.midpoint(high)
}

impl Catenary {
    /// Each segment as a vector, for a line that descends up to the node number `level[0]`, is level up to
    /// `level[1]`, and rises from there. Neither need be a whole number, or lie on the line.
    fn steps(&self, horizontal: f64, level: [f64; 2]) -> impl Iterator<Item = DVec2> {
        (0..self.segments).map(move |segment| {
            let middle = segment as f64 + 0.5;
            let vertical = self.weight * ((middle - level[0]).min(0.0) + (middle - level[1]).max(0.0));
            let tension = DVec2::new(horizontal, vertical);
            tension * (self.rest_length * (1.0 / tension.length() + 1.0 / self.stiffness))
        })
    }

    /// The `level` of [`Self::steps`] at which the line rises by `rise` in all, and stays above `floor`.
    fn level(&self, horizontal: f64, rise: f64, floor: f64) -> [f64; 2] {
        let height = |level| self.steps(horizontal, level).map(|step| step.y).sum::<f64>();
        let far = 1e3 * self.stiffness / self.weight;
        let lowest = bisect([-far, far], |node| rise - height([node; 2]));
        if height([lowest, far]) >= floor {
            return [lowest; 2];
        }
        [
            bisect([-far, lowest], |node| floor - height([node, far])),
            bisect([lowest, far], |node| rise - floor - height([-far, node])),
        ]
    }

    /// The nodes from the origin to `end`, with y upward. `floor` is at most the y of either.
    pub(super) fn nodes(&self, end: DVec2, floor: f64) -> Vec<DVec2> {
        let steps = |horizontal: f64| self.steps(horizontal, self.level(horizontal, end.y, floor));
        let range = [1e-6 * self.weight, self.stiffness].map(f64::ln);
        let horizontal = bisect(range, |ln| steps(ln.exp()).map(|step| step.x).sum::<f64>() - end.x).exp();
        // A line with more slack than the floor has room for starts with its segments shortened.
        let squeeze = DVec2::new(end.x / steps(horizontal).map(|step| step.x).sum::<f64>(), 1.0);
        let mut nodes = vec![DVec2::ZERO];
        steps(horizontal).for_each(|step| nodes.push(nodes[nodes.len() - 1] + step * squeeze));
        nodes[self.segments] = end;
        nodes
    }
}
