//! The order of the steps that turn a mesh into a [`DistanceGrid`]: distances, signs, then thickening.

use glam::DVec3;

use super::distance_grid::{DistanceGrid, HALF_THICKNESS};
use super::repair::TriangleMesh;
use super::thin_walls::{ThinWall, WallSurroundings, add_walls};
use super::triangle::Triangle;

impl DistanceGrid {
    /// Computes the field over the box from `low` to `high`. `spacing` is the particle spacing. Without
    /// `surroundings`, sheets and thin walls are only inflated.
    pub(crate) fn new(
        mesh: &TriangleMesh,
        low: DVec3,
        high: DVec3,
        spacing: f64,
        surroundings: Option<&WallSurroundings>,
    ) -> Self {
        let mut grid = Self::blank(low, high, spacing);
        let step = grid.step;
        let in_steps = |triangle: &Triangle| triangle.map(|corner| (corner - grid.low) / step);
        let fragments_of = |triangles: &[Triangle]| {
            let mut fragments = Vec::new();
            triangles.iter().for_each(|triangle| grid.subdivide(in_steps(triangle), &mut fragments));
            fragments
        };
        let (closed, open): (Vec<_>, Vec<_>) = mesh.components.iter().partition(|component| component.closed);
        let solid: Vec<_> = closed.iter().flat_map(|component| &component.triangles).map(in_steps).collect();
        let sheets: Vec<_> = open.iter().map(|component| fragments_of(&component.triangles)).collect();
        let fragments: Vec<_> =
            closed.iter().flat_map(|component| fragments_of(&component.triangles)).collect();
        fragments.iter().for_each(|fragment| grid.lower_distances_near(fragment, 0.0));
        grid.apply_signs(&solid);
        grid.thicken(fragments, sheets, surroundings);
        grid.propagate_distances();
        grid.distances.iter_mut().for_each(|distance| *distance = distance.clamp(-1e6, 1e6) * step as f32);
        grid
    }

    /// Thickens the `sheets`, and the thin parts of the closed surfaces whose `fragments` the grid already has.
    fn thicken(
        &mut self,
        mut fragments: Vec<Triangle>,
        sheets: Vec<Vec<Triangle>>,
        surroundings: Option<&WallSurroundings>,
    ) {
        let mut inflated = Vec::new();
        let mut pieces = Vec::new();
        let thickness = surroundings.map_or(0.0, |surroundings| surroundings.thickness / self.step);
        if let Some(surroundings) = surroundings {
            let solid = ThinWall::of_solid(self, &fragments, thickness).inspect(|_| fragments.clear());
            let sheets = sheets.into_iter().filter(|sheet| !sheet.is_empty()).map(ThinWall::of_sheet);
            for wall in sheets.chain(solid) {
                let thickening = wall.thicken(self, surroundings, &mut pieces);
                self.thickening = fragments.is_empty().then_some(thickening);
            }
        } else {
            inflated = sheets.concat();
        }
        inflated.extend(fragments.into_iter().filter(|fragment| self.is_thin(fragment)));
        inflated.iter().for_each(|fragment| self.lower_distances_near(fragment, HALF_THICKNESS));
        if !inflated.is_empty() {
            self.growth = 2.0 * self.step;
        }
        if !pieces.is_empty() {
            add_walls(self, &pieces, thickness);
            self.growth = self.growth.max(thickness * self.step);
        }
    }
}
