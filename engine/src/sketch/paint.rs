//! Turns a frame on the host into dots. Twin: `kernels/cuda/paint.cu`.

use glam::{DVec3, Vec3};
use meniscus_kernels::layout::paint::{Dot, Dots, Easel, SAMPLES, Tint};
use rayon::prelude::*;

use super::{Order, Props, Sketch};
use crate::frame::Frame;
use crate::space::{Domain, Folding, Proximity};

/// The first shell of neighbors ends here, in diameters or spacings.
const SHELL: f64 = 1.4;

/// For `particles` whose numbers are below `numbers`, and whose neighborhoods reach to `cutoff`.
pub(crate) fn easel(
    order: &Order,
    domain: &Domain,
    [particles, numbers]: [u64; 2],
    [spacing, cutoff]: [f64; 2],
) -> Easel {
    // A little under the limit, since the choice is by chance.
    let share =
        if particles as usize > order.most { 0.98 * order.most as f64 / particles as f64 } else { 1.0 };
    Easel {
        cutoff: cutoff as f32,
        shell: (SHELL * spacing / cutoff).min(1.0) as f32,
        density: (7.0 * (domain.dimensions - 1) as f64 / domain.ball(cutoff)) as f32,
        tint: order.tint as u32,
        periodic: (0..3).map(|axis| u32::from(domain.is_periodic(axis)) << axis).sum(),
        kept: (share * f64::from(u32::MAX)) as u32,
        // Odd, so that it does not keep step with a lattice's cells.
        stride: numbers.div_ceil(SAMPLES as u64) as u32 | 1,
        most: order.most as u32,
        ..Easel::default()
    }
}

/// Adds what the card needs to find a particle's place.
pub(crate) fn on_torus(easel: Easel, domain: &Domain, folding: &Folding) -> Easel {
    let mut quantum = folding.quantum.to_cols_array_2d();
    quantum[2][2] *= f64::from(domain.dimensions == 3);
    Easel { quantum, offset: (folding.origin - domain.origin).as_vec3().into(), ..easel }
}

pub(crate) fn sketch(time: f64, easel: &Easel, (dots, mut sample): (Dots, Vec<f32>), props: Props) -> Sketch {
    sample.retain(|value| value.is_finite());
    sample.sort_by(f32::total_cmp);
    Sketch { time, dots, kept: (f64::from(easel.kept) / f64::from(u32::MAX)) as f32, sample, props }
}

/// `unit_mass` is that of a fluid particle of the usual size, and `None` for atoms.
pub(crate) fn paint(
    frame: &Frame,
    domain: &Domain,
    (tint, easel): (Tint, &Easel),
    unit_mass: Option<f64>,
) -> (Dots, Vec<f32>) {
    let points: &[DVec3] = bytemuck::cast_slice(&frame.positions);
    let needs_neighbors =
        matches!((tint, unit_mass), (Tint::Vorticity | Tint::Coordination, _) | (Tint::Density, None));
    let reach = if tint == Tint::Coordination { easel.shell * easel.cutoff } else { easel.cutoff };
    let proximity = needs_neighbors.then(|| Proximity::new(domain, reach.into(), points, 0));
    let [dyes, pressures, masses] = ["dye", "pressure", "mass"].map(|name| frame.field(name).unwrap_or(&[]));
    let dot = |near: &mut Vec<usize>, index: usize| {
        let (place, of) =
            ((points[index] - domain.origin).as_vec3(), |all: &[f64]| all.get(index).map(|&x| x as f32));
        let speed = velocity(frame, index).length();
        let value = match (tint, &proximity) {
            (_, Some(proximity)) => {
                near.clear();
                let around = proximity.around(points, points[index]);
                near.extend(around.filter(|other| other.1 < reach.into()).map(|other| other.0));
                near.sort_unstable();
                near.dedup();
                from_neighbors(frame, domain, (tint, easel), index, near)
            }
            (Tint::Dye, _) => of(dyes).unwrap_or(0.0),
            (Tint::Speed, _) => speed,
            (Tint::Pressure, _) => of(pressures).unwrap_or(0.0),
            (Tint::Density, _) => easel.density + easel.compliance * of(pressures).unwrap_or(0.0),
            (Tint::Energy, _) => {
                of(&frame.energies).unwrap_or(speed * speed / 2.0 - Vec3::from(easel.gravity).dot(place))
            }
            _ => frame.species[index] as f32,
        };
        let volume = unit_mass.map(|unit| of(masses).map_or(1.0, |mass| mass / unit as f32));
        (
            frame.ids[index],
            Dot { place: place.into(), value, tag: volume.map_or(frame.species[index], f32::to_bits) },
        )
    };
    let kept =
        (0..points.len()).into_par_iter().with_min_len(1024).filter(|&index| easel.keeps(frame.ids[index]));
    let (ids, mut dots): (Vec<_>, Vec<_>) = kept.map_init(Vec::new, dot).unzip();
    let sampled = ids.iter().zip(&dots).filter(|(id, _)| id.is_multiple_of(easel.stride));
    let sample = sampled.map(|(_, dot)| dot.value).collect();
    dots.truncate(easel.most as usize);
    (Dots::Host(dots), sample)
}

fn velocity(frame: &Frame, index: usize) -> Vec3 {
    frame.velocities.get(index).map_or(Vec3::ZERO, |&velocity| DVec3::from(velocity).as_vec3())
}

/// `near` has the particle itself too. Vorticity is a least-squares estimate, weighted by the kernel's slope.
fn from_neighbors(
    frame: &Frame,
    domain: &Domain,
    (tint, easel): (Tint, &Easel),
    index: usize,
    near: &[usize],
) -> f32 {
    let (mut weights, mut spread, mut curl) = (0.0, 1e-9, Vec3::ZERO);
    for &other in near {
        let offset = DVec3::from(frame.positions[other]) - DVec3::from(frame.positions[index]);
        let d = domain.nearest_image(offset).as_vec3() / easel.cutoff;
        let t = 1.0 - d.length();
        weights += t.powi(4) * (5.0 - 4.0 * t);
        spread += t.powi(3) * d.length_squared();
        curl += d.cross(velocity(frame, other) - velocity(frame, index)) * t.powi(3);
    }
    match (tint, domain.dimensions) {
        (Tint::Coordination, _) => near.len() as f32 - 1.0,
        (Tint::Density, _) => weights * easel.density,
        (_, 2) => curl.z * 2.0 / (spread * easel.cutoff),
        _ => curl.length() * 3.0 / (spread * easel.cutoff),
    }
}
