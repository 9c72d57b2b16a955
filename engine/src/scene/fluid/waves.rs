//! Reads `[[wavemaker]]`, which adds a paddle at one side of the box, and `[[damping_zone]]`.

use glam::{DQuat, DVec3};
use meniscus_kernels::layout::fluid::SdfShape;

use super::FluidContext;
use super::names::{Named, Names};
use crate::base::text::significant;
use crate::base::units::QuantityKind;
use crate::bodies::motion::{Harmonic, MotionProfile, Pose, PrescribedMotion};
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::SIDES;
use crate::sph::model::{DampingZone, Geometry, Mobility, SolidSpec};
use crate::sph::waves::absorption::{Absorber, PaddleMotion};
use crate::sph::waves::sea::{self, Jonswap};
use crate::sph::waves::theory::{Flume, Paddle};

/// The fewest spacings in a wave's height, and in its length.
const MIN_HEIGHT: f64 = 2.0;
const MIN_LENGTH: f64 = 30.0;
/// With fewer spacings in their height, waves lose over 5% of it in three wavelengths.
const GOOD_HEIGHT: f64 = 8.0;
/// The highest waves of a sea are this many times its significant height.
const HIGHEST_WAVE: f64 = 1.6;
/// A sea repeats after this many peak periods, by default and at most.
const REPEAT: [f64; 2] = [200.0, 2000.0];
/// A damping zone's rate, in units of the speed of long waves over its length. A wave that crosses it twice then
/// keeps e⁻⁴ of its height.
const DAMPING: f64 = 12.0;

const KEYS: [&str; 12] = [
    "name", "paddle", "side", "height", "period", "depth", "ramp", "absorb", "spectrum", "gamma", "repeat",
    "position",
];

/// The waves that a scene asks for.
struct Waves {
    height: f64,
    period: f64,
    spectrum: Option<Jonswap>,
}

/// Where the paddle stands.
#[derive(Clone, Copy)]
struct Site {
    /// The middle of the lower edge of the box's side.
    foot: DVec3,
    forward: DVec3,
    up: DVec3,
}

/// `index` is that which the paddle will have among the solids, with the sides first.
pub(super) fn read_wavemaker(
    entry: &Entry,
    context: FluidContext,
    names: &mut Names,
    index: usize,
) -> Option<(SolidSpec, Option<Absorber>)> {
    let section = entry.section(&KEYS)?;
    names.read(&section, Named::Solids(index..index + 1));
    let paddle = section
        .optional("paddle", |entry| entry.choice(&[("piston", Paddle::Piston), ("flap", Paddle::Flap)]));
    let ramp = section.optional("ramp", |entry| entry.quantity(QuantityKind::TIME, Sign::Positive));
    let absorbs = section.optional("absorb", Entry::flag);
    let depth = section.optional("depth", Entry::length);
    let waves = read_waves(&section, context, index);
    let site = read_site(entry, &section, context)?;
    let (waves, paddle) = (waves?, paddle?.unwrap_or(Paddle::Piston));
    let spacing = context.fluid.spacing;
    let Some(depth) = depth?.or_else(|| context.still_depth(site.foot, site.forward)) else {
        return entry.reject(
            "there is no water in front of this wavemaker",
            "add a [[fill]] that reaches the floor, or give the `depth`",
        );
    };
    let flume = Flume { paddle, depth, gravity: context.gravity.length() };
    check_waves(&section, &waves, flume, spacing)?;

    let to_stroke = |wave: Harmonic| Harmonic {
        amplitude: wave.amplitude / flume.response(wave.frequency).height_ratio,
        ..wave
    };
    let stroke: Vec<_> =
        sea::elevation(waves.height, waves.period, waves.spectrum).into_iter().map(to_stroke).collect();
    let amplitude = stroke.iter().map(|term| term.amplitude.powi(2)).sum::<f64>().sqrt()
        * if waves.spectrum.is_some() { 3.0 } else { 1.0 };
    let absorbs = absorbs?.unwrap_or(true);
    let max_correction = if absorbs { 1.2 * amplitude + 2.0 * spacing } else { 0.0 };
    let travel = amplitude + max_correction;
    let setback = read_setback(&section, context, site, travel + spacing)?;
    let hinge = site.foot + site.forward * setback;
    let unit = match paddle {
        Paddle::Piston => [site.forward, DVec3::ZERO],
        Paddle::Flap => [DVec3::ZERO, site.up.cross(site.forward) / depth],
    };
    let ramp = ramp?.unwrap_or(2.0 * waves.period);
    let motion = PaddleMotion { flume, stroke: &stroke, period: waves.period, ramp };
    let absorber = absorbs.then(|| Absorber::new(index, &motion, spacing, max_correction));
    let motion = PrescribedMotion {
        center: hinge,
        profile: MotionProfile::Stroke { unit, harmonics: stroke.into(), ramp },
    };
    // It reaches back into the wall even at the end of its stroke, so that no spray gets behind it.
    let geometry = paddle_geometry(
        context,
        site,
        hinge,
        setback + travel * if paddle == Paddle::Flap { 2.0 } else { 1.0 },
    );
    let solid =
        SolidSpec::new(entry.key.clone(), geometry, context.fluid.contact_angle, Mobility::Driven(motion));
    Some((SolidSpec { slip: true, ..solid }, absorber))
}

fn read_waves(section: &Section, context: FluidContext, index: usize) -> Option<Waves> {
    let height = section
        .require("height", "give the height from trough to crest, or a sea's significant height")
        .and_then(|height| height.length());
    let period = section
        .require("period", "give the period of the waves, or of a spectrum's peak")
        .and_then(|period| period.quantity(QuantityKind::TIME, Sign::Positive));
    let is_irregular = section.optional("spectrum", |entry| entry.choice(&[("jonswap", ())]))?.is_some();
    if !is_irregular {
        section.forbid(&["gamma", "repeat"], "without a `spectrum`");
    }
    let gamma =
        section.optional("gamma", |entry| match entry.quantity(QuantityKind::NUMBER, Sign::Positive)? {
            gamma @ 1.0..=10.0 => Some(gamma),
            _ => entry.reject(
                "`gamma` is out of range",
                "use 1 to 10: 3.3 is usual, and 1 gives the Pierson-Moskowitz spectrum",
            ),
        });
    let period = period?;
    let repeat =
        section.optional("repeat", |entry| match entry.quantity(QuantityKind::TIME, Sign::Positive)? {
            repeat if (10.0..=REPEAT[1]).contains(&(repeat / period)) => Some(repeat),
            _ => entry.reject("`repeat` is out of range", format!("use 10 to {} periods", REPEAT[1])),
        });
    let spectrum = Jonswap {
        gamma: gamma?.unwrap_or(3.3),
        repeat: repeat?.unwrap_or(REPEAT[0] * period),
        seed: context.seed ^ (index as u64) << 48,
    };
    Some(Waves { height: height?, period, spectrum: is_irregular.then_some(spectrum) })
}

fn read_site(entry: &Entry, section: &Section, context: FluidContext) -> Option<Site> {
    let domain = context.domain;
    let vertical = domain.dimensions - 1;
    let sides: Vec<_> = SIDES.into_iter().zip(0..2 * vertical).collect();
    let side = section.optional("side", |entry| entry.choice(&sides))?.unwrap_or(0);
    let up = DVec3::AXES[vertical];
    if context.gravity.normalize_or_zero() != -up || context.box_moves {
        return entry.reject(
            "a wavemaker needs a box that stands still, with gravity straight down",
            "remove `box.motion`, and use the default `gravity`",
        );
    }
    if let Some(open) = [side, 2 * vertical].into_iter().find(|&side| !domain.is_wall(side)) {
        return entry.reject(format!("a wavemaker needs a wall at {}", SIDES[open]), "change `box.boundary`");
    }
    let forward = DVec3::AXES[side / 2] * if side.is_multiple_of(2) { 1.0 } else { -1.0 };
    Some(Site { foot: domain.center() - (forward + up) * domain.cell.diagonal() / 2.0, forward, up })
}

/// The distance of the paddle's face from the wall, which must be at least `least`.
fn read_setback(section: &Section, context: FluidContext, site: Site, least: f64) -> Option<f64> {
    let along = site.forward.element_sum();
    let wall = site.foot.dot(site.forward.abs());
    let length = context.domain.cell.diagonal().dot(site.forward.abs());
    let spacing = context.fluid.spacing;
    let setback = section.optional("position", |entry| {
        match (entry.quantity(QuantityKind::LENGTH, Sign::Any)? - wall) * along {
            setback if setback >= least => Some(setback),
            _ => entry.reject(
                "the paddle would hit the wall behind it",
                format!("put it at least {} m from that wall", significant(1.01 * least, 3)),
            ),
        }
    })?;
    match setback.unwrap_or((least / spacing).ceil() * spacing) {
        setback if setback + least < length => Some(setback),
        _ => section.get("height")?.reject(
            "the box is too short for the stroke that these waves need",
            "lengthen it, or check the units",
        ),
    }
}

fn check_waves(section: &Section, waves: &Waves, flume: Flume, spacing: f64) -> Option<()> {
    let height = section.get("height")?;
    let length = flume.wavelength(waves.period);
    let highest =
        flume.breaking_height(waves.period) / if waves.spectrum.is_some() { HIGHEST_WAVE } else { 1.0 };
    let meters = |length: f64| format!("{} m", significant(length, 2));
    if waves.height > highest {
        return height.reject(
            format!(
                "these waves are too steep: with a length of {} in {} of water they would break",
                meters(length),
                meters(flume.depth)
            ),
            format!(
                "keep their height under {}, or lengthen their period, or deepen the water",
                meters(highest)
            ),
        );
    }
    let coarsest = (waves.height / MIN_HEIGHT).min(length / MIN_LENGTH);
    let good = (waves.height / GOOD_HEIGHT).min(coarsest);
    if spacing > coarsest * (1.0 + 1e-9) {
        return height.reject(
            format!("these waves are too fine for the spacing: they are {} spacings high and {} long", significant(waves.height / spacing, 2), significant(length / spacing, 2)),
            format!("lower `fluid.spacing` to {}; they need at least {MIN_HEIGHT} spacings in their height, and {MIN_LENGTH} in their length", meters(good)),
        );
    }
    if spacing > good * (1.0 + 1e-9) {
        section.reader.note(format!(
            "{}: the waves are under {GOOD_HEIGHT} spacings high, and will lose over 5% of their height in three wavelengths",
            section.key
        ));
    }
    Some(())
}

/// A block across the whole box, whose face passes through `hinge`.
fn paddle_geometry(context: FluidContext, site: Site, hinge: DVec3, thickness: f64) -> Geometry {
    let domain = context.domain;
    let thickness = thickness.max(2.0 * context.fluid.support_radius());
    let half =
        DVec3::select(site.forward.cmpne(DVec3::ZERO), DVec3::splat(thickness), domain.cell.diagonal()) / 2.0;
    let size = if domain.dimensions == 2 { half.with_z(1e30) } else { half };
    Geometry {
        shape: SdfShape { kind: SdfShape::BOX, size: size.as_vec3().into(), ..SdfShape::default() },
        pose: Pose { position: hinge + (site.up - site.forward) * half, rotation: DQuat::IDENTITY },
        half_extents: domain.flatten(half),
        volume: 8.0 * half.element_product(),
        thickening: None,
    }
}

pub(super) fn read_damping_zone(entry: &Entry, context: FluidContext) -> Option<DampingZone> {
    let section = entry.section(&["from", "to", "rate"])?;
    let help = "give the x at which the zone begins and that at which it is strongest, or a point on each of those planes";
    let point = |entry: Entry| match entry.is_list() {
        true => entry.vector(QuantityKind::LENGTH),
        false => Some(context.domain.center().with_x(entry.quantity(QuantityKind::LENGTH, Sign::Any)?)),
    };
    let [from, to] = ["from", "to"].map(|name| point(section.require(name, help)?));
    let rate = section.optional("rate", |entry| entry.quantity(QuantityKind::DECAY_RATE, Sign::Positive));
    let [from, to] = [from?, to?];
    let direction = (to - from).normalize_or_zero();
    let domain = context.domain;
    let reach = domain.cell.diagonal().dot(direction.abs()) / 2.0;
    let [start, end] = [from, to].map(|point| (point - domain.center()).dot(direction));
    if end - start < context.fluid.support_radius() || start >= reach || end <= -reach {
        return entry.reject(
            "this damping zone is outside the box, or only a few spacings long",
            "make it about a wavelength long, and check its units",
        );
    }
    let vertical = domain.dimensions - 1;
    let mut foot = domain.center() - direction * reach;
    foot[vertical] = domain.origin[vertical];
    let depth = context.still_depth(foot, direction).unwrap_or(domain.width(vertical) / 2.0);
    match rate?.unwrap_or(DAMPING * (context.gravity.length() * depth).sqrt() / (end - start)) {
        0.0 => entry.reject(
            "without gravity a damping zone needs a `rate`",
            "give the inverse of the time in which velocities decay at its end",
        ),
        rate => Some(DampingZone { ends: [from, to], rate }),
    }
}

impl FluidContext<'_> {
    /// The depth of the first water that stands on the floor, on the way from `foot` along `forward`.
    fn still_depth(&self, foot: DVec3, forward: DVec3) -> Option<f64> {
        let spacing = self.fluid.spacing;
        let up = DVec3::AXES[self.domain.dimensions - 1];
        let along = (0..).map(|step| foot + (forward * (f64::from(step) + 0.5) + up / 2.0) * spacing);
        let start = along.take(20_000).find(|&point| self.starts_wet(point))?;
        let dry = (1..20_000).find(|&step| !self.starts_wet(start + up * spacing * f64::from(step)))?;
        let heights = (0..40).fold([dry - 1, dry].map(|step| f64::from(step) * spacing), |[low, high], _| {
            let middle = low.midpoint(high);
            if self.starts_wet(start + up * middle) { [middle, high] } else { [low, middle] }
        });
        Some(heights[0] + spacing / 2.0)
    }
}
