//! The volume that earlier fills exclude to a liquid. The liquid gets its density in the volume that remains.
//!
//! A solute or a solid (an *obstacle*) occupies its solvent-excluded volume: all that a probe sphere the size
//! of the liquid's atoms cannot reach, including the interstices of a crystal. Earlier liquids that were
//! given by a density exclude nothing, so two such fills of one region make a mixture with those partial
//! densities.

use glam::DVec3;

use super::placed_atoms::PlacedAtoms;
use crate::base::diagnostic::Diagnostic;
use crate::base::text::significant;
use crate::md::forces::pair::potential::PairPotential;
use crate::md::model::{FillAmount, FillPlacement, MdFill, MdModel};
use crate::space::{ClippedRegion, SpatialHash};

/// The probe's radius, in the liquid's σ. It puts a flat wall's surface about σ/2 from its atoms.
const PROBE_RADIUS: f64 = 0.4;
/// The number of points at which a region is sampled to estimate its free fraction.
const SAMPLES: usize = 1 << 15;
/// An excluded fraction below this is not reported, and a free fraction below it counts as no room at all.
const NEGLIGIBLE: f64 = 0.01;

pub(super) struct ExcludedVolume<'a> {
    model: &'a MdModel,
    near: SpatialHash<'a>,
    /// By earlier fill: whether its atoms exclude volume.
    is_obstacle: Vec<bool>,
    /// By an obstacle atom's species: the closest approach of the probe's center.
    clearances: Vec<f64>,
    probe: f64,
    /// The fraction of the fill's region that is not excluded.
    pub free_fraction: f64,
}

/// Whether a fill is a liquid or a gas that is given by its density.
fn is_fluid_by_density(fill: &MdFill) -> bool {
    match &fill.placement {
        FillPlacement::Random(amount) => matches!(amount, FillAmount::Density(_)),
        FillPlacement::Lattice(block) => block.is_by_density && fill.molecule.is_some(),
        FillPlacement::ListedAtoms(_) => false,
    }
}

impl<'a> ExcludedVolume<'a> {
    /// `None` if the region has no excluded volume, or the fill is not given by its density.
    pub(super) fn find(
        model: &'a MdModel,
        fill: &MdFill,
        placed: &mut PlacedAtoms,
    ) -> Result<Option<Self>, Diagnostic> {
        Self::find_among(model, fill, placed, |points, is_free| {
            points.iter().filter(|&&point| is_free(point)).count()
        })
        .map(|found| found.inspect(|this| placed.notes.extend(this.note(fill))))
    }

    /// How far from a point the atoms matter to [`Self::is_free`], at most.
    pub(super) fn reach(model: &MdModel) -> f64 {
        (1.0 + PROBE_RADIUS) * model.largest_diameter().unwrap_or(0.0)
    }

    /// What to tell the user, if the excluded volume is considerable.
    pub(super) fn note(&self, fill: &MdFill) -> Option<String> {
        (self.free_fraction < 1.0 - NEGLIGIBLE).then(|| {
            format!(
                "{} has its density in the {}% of its region that earlier particles leave free",
                fill.key,
                significant(100.0 * self.free_fraction, 3)
            )
        })
    }

    /// The same, where `count` says how many of some points pass a test. It tests only those that `placed` is complete
    /// around, and leaves the others to other ranks.
    pub(super) fn find_among(
        model: &'a MdModel,
        fill: &MdFill,
        placed: &PlacedAtoms,
        count: impl Fn(&[DVec3], &dyn Fn(DVec3) -> bool) -> usize,
    ) -> Result<Option<Self>, Diagnostic> {
        let earlier = &model.fills[..placed.fill_starts.len() - 1];
        let is_obstacle: Vec<_> =
            earlier.iter().map(|own| model.is_frozen(own) || !is_fluid_by_density(own)).collect();
        let sigma = |a: usize, b: usize| model.pairs.get(a, b).contact / PairPotential::CONTACT_IN_SIGMA;
        let max_sigma = |other: usize| fill.species().map(|own| sigma(own, other)).fold(0.0, f64::max);
        let clearances: Vec<_> = (0..model.species.len()).map(max_sigma).collect();
        let radius = clearances.iter().fold(0.0, |a: f64, &b| a.max(b));
        if !is_fluid_by_density(fill) || !is_obstacle.contains(&true) || radius == 0.0 {
            return Ok(None);
        }
        // An ideal gas has no σ of its own, and uses its largest cross-interaction σ.
        let own_size = fill.species().map(|own| sigma(own, own)).fold(0.0, f64::max);
        let half_box = model.domain.narrowest_periodic().map_or(f64::INFINITY, |narrowest| narrowest.1 / 2.0);
        let mut this = Self {
            model,
            near: SpatialHash::new(&model.domain, radius.min(half_box), &placed.positions, 0),
            is_obstacle,
            clearances,
            probe: PROBE_RADIUS * if own_size > 0.0 { own_size } else { radius },
            free_fraction: 1.0,
        };
        let points: Vec<_> = ClippedRegion::new(&model.domain, &fill.region).sample(SAMPLES).collect();
        let free = count(&points, &|point| this.is_free(placed, point));
        if free == points.len() {
            return Ok(None);
        }
        this.free_fraction = free as f64 / points.len() as f64;
        if this.free_fraction < NEGLIGIBLE {
            return Err(fill.key.diagnostic(
                "earlier particles leave no room in this fill's region, so it has no density",
                "move or enlarge its region; to put particles between the others, give a `count`",
            ));
        }
        Ok(Some(this))
    }

    /// The id of the obstacle atom that overlaps most with a probe at `center`, if any does.
    fn deepest_overlap(&self, placed: &PlacedAtoms, center: DVec3) -> Option<usize> {
        let depths = self
            .near
            .candidates_near(&placed.positions, center)
            .filter(|found| self.is_obstacle[placed.fill_of(found.0)]);
        let depths = depths.map(|(id, distance)| (self.clearances[placed.species(id)] - distance, id));
        depths
            .filter(|depth| depth.0 > 0.0)
            .max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
            .map(|depth| depth.1)
    }

    /// Whether some probe that overlaps no obstacle covers a point. Only a few probes are tried.
    pub(super) fn is_free(&self, placed: &PlacedAtoms, point: DVec3) -> bool {
        let Some(obstacle) = self.deepest_overlap(placed, point) else { return true };
        let domain = &self.model.domain;
        let away = domain.minimum_image(point - placed.positions[obstacle]).normalize_or_zero();
        // Try straight away from the obstacle first, then that direction tilted along each axis.
        let tilts = [DVec3::ZERO].into_iter().chain(DVec3::AXES).chain(DVec3::AXES.map(|axis| -axis));
        let mut directions = tilts.map(|tilt| domain.flatten(away + 0.8 * tilt).normalize_or_zero());
        directions.any(|direction| self.deepest_overlap(placed, point + self.probe * direction).is_none())
    }
}
