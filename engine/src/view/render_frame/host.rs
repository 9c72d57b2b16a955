//! Makes render particles from a snapshot on the host. Twin: `kernels/cuda/common/render.cu`.

use glam::{DMat3, DVec3, Vec3};
use meniscus_kernels::layout::analysis::CrystalStructure;
use meniscus_kernels::layout::render::{
    ColorBy, RenderParticle, RenderParticles, RenderSettings, SAMPLES, TAG_SPECIES,
};
use rayon::prelude::*;

use super::{ObjectPoses, RenderFrame, RenderRequest};
use crate::api::frame::Frame;
use crate::space::{Domain, GridMapping, NearestNeighbors, SpatialHash};

/// The radius of the first coordination shell, in atom diameters or SPH particle spacings.
const FIRST_SHELL_RADIUS: f64 = 1.4;

/// How many particles there are, and how large.
pub(crate) struct ParticleScales {
    pub particles: u64,
    /// A number above every id.
    pub id_bound: u64,
    /// The typical distance between neighbors.
    pub spacing: f64,
    /// The range within which neighbors are counted for a density.
    pub cutoff: f64,
}

/// The render settings that atoms and fluid particles share.
pub(crate) fn settings(
    request: &RenderRequest,
    domain: &Domain,
    ParticleScales { particles, id_bound, spacing, cutoff }: ParticleScales,
) -> RenderSettings {
    // Aim a little under the limit, since the number that the hash keeps is random.
    let drawn_fraction = if particles as usize > request.max_particles {
        0.98 * request.max_particles as f64 / particles as f64
    } else {
        1.0
    };
    RenderSettings {
        cutoff: cutoff as f32,
        shell_fraction: (FIRST_SHELL_RADIUS * spacing / cutoff).min(1.0) as f32,
        density: (7.0 * (domain.dimensions - 1) as f64 / domain.ball_volume(cutoff)) as f32,
        color_by: request.color_by as u32,
        periodic: (0..3).map(|axis| u32::from(domain.is_periodic(axis)) << axis).sum(),
        keep_threshold: (drawn_fraction * f64::from(u32::MAX)) as u32,
        // Odd, so that the sample does not alias with a lattice's cells.
        sample_stride: id_bound.div_ceil(SAMPLES as u64) as u32 | 1,
        max_particles: request.max_particles as u32,
        ..RenderSettings::default()
    }
}

/// Adds what the GPU needs to convert fixed-point positions on the cell grid to render positions.
pub(crate) fn with_cell_grid(
    settings: RenderSettings,
    domain: &Domain,
    mapping: &GridMapping,
) -> RenderSettings {
    let mut fixed_point_unit = mapping.fixed_point_unit.to_cols_array_2d();
    fixed_point_unit[2][2] *= f64::from(domain.dimensions == 3);
    RenderSettings { fixed_point_unit, offset: (mapping.origin - domain.origin).as_vec3().into(), ..settings }
}

/// Assembles a frame. Drops the sampled values that are not finite, and sorts the rest.
pub(crate) fn finish_frame(
    time: f64,
    settings: &RenderSettings,
    (particles, mut sample): (RenderParticles, Vec<f32>),
    objects: ObjectPoses,
) -> RenderFrame {
    sample.retain(|value| value.is_finite());
    sample.sort_by(f32::total_cmp);
    RenderFrame {
        time,
        particles,
        drawn_fraction: (f64::from(settings.keep_threshold) / f64::from(u32::MAX)) as f32,
        value_sample: sample,
        objects,
    }
}

/// Returns the render particles and a sample of their values. `unit_mass` is the mass of a fluid particle
/// of the nominal spacing, or `None` for atoms.
pub(crate) fn make_particles(
    frame: &Frame,
    domain: &Domain,
    color_by: ColorBy,
    settings: &RenderSettings,
    unit_mass: Option<f64>,
) -> (RenderParticles, Vec<f32>) {
    let points: &[DVec3] = bytemuck::cast_slice(&frame.positions);
    // A running simulation has computed these. A frame from a file has only positions.
    let local_structure = match color_by {
        ColorBy::Structure => Some(frame.field("structure")),
        ColorBy::Centrosymmetry => Some(frame.field("centrosymmetry")),
        _ => None,
    };
    let needs_neighbors = local_structure == Some(None)
        || matches!(
            (color_by, unit_mass),
            (ColorBy::Vorticity | ColorBy::Coordination, _) | (ColorBy::Density, None)
        );
    let radius = if color_by == ColorBy::Coordination {
        settings.shell_fraction * settings.cutoff
    } else {
        settings.cutoff
    };
    let spatial_hash = needs_neighbors.then(|| SpatialHash::new(domain, radius.into(), points, 0));
    let [dyes, pressures, masses] = ["dye", "pressure", "mass"].map(|name| frame.field(name).unwrap_or(&[]));
    let make_particle = |near: &mut Vec<usize>, index: usize| {
        let position = (points[index] - domain.origin).as_vec3();
        let value_in = |all: &[f64]| all.get(index).map(|&x| x as f32);
        let speed = velocity(frame, index).length();
        let value = match (color_by, &spatial_hash) {
            (_, Some(spatial_hash)) => {
                near.clear();
                let around = spatial_hash.candidates_near(points, points[index]);
                near.extend(around.filter(|other| other.1 < radius.into()).map(|other| other.0));
                near.sort_unstable();
                near.dedup();
                from_neighbors(frame, domain, color_by, settings, index, near)
            }
            _ if let Some(Some(values)) = local_structure => values[index] as f32,
            (ColorBy::Stress, _) => frame.stress(index).map_or(0.0, von_mises),
            (ColorBy::Dye, _) => value_in(dyes).unwrap_or(0.0),
            (ColorBy::Speed, _) => speed,
            (ColorBy::Pressure, _) => value_in(pressures).unwrap_or(0.0),
            (ColorBy::Density, _) => {
                settings.density + settings.inverse_sound_speed2 * value_in(pressures).unwrap_or(0.0)
            }
            (ColorBy::Energy, _) => value_in(&frame.energies)
                .unwrap_or(speed * speed / 2.0 - Vec3::from(settings.gravity).dot(position)),
            _ => frame.species[index] as f32,
        };
        let volume = unit_mass.map(|unit| value_in(masses).map_or(1.0, |mass| mass / unit as f32));
        (
            frame.ids[index],
            RenderParticle {
                position: position.into(),
                value,
                tag: volume.map_or(frame.species[index] % TAG_SPECIES, |volume| {
                    RenderParticle::fluid_tag(volume, speed)
                }),
                id: frame.ids[index],
            },
        )
    };
    let kept = (0..points.len())
        .into_par_iter()
        .with_min_len(1024)
        .filter(|&index| settings.keeps(frame.ids[index]));
    let (ids, mut particles): (Vec<_>, Vec<_>) = kept.map_init(Vec::new, make_particle).unzip();
    let sampled = ids.iter().zip(&particles).filter(|(id, _)| id.is_multiple_of(settings.sample_stride));
    let sample = sampled.map(|(_, particle)| particle.value).collect();
    particles.truncate(settings.max_particles as usize);
    (RenderParticles::Host(particles), sample)
}

fn von_mises(stress: DMat3) -> f32 {
    let deviator = stress - DMat3::IDENTITY * (stress.diagonal().element_sum() / 3.0);
    (1.5 * deviator.to_cols_array().iter().map(|part| part * part).sum::<f64>()).sqrt() as f32
}

fn velocity(frame: &Frame, index: usize) -> Vec3 {
    frame.velocities.get(index).map_or(Vec3::ZERO, |&velocity| DVec3::from(velocity).as_vec3())
}

/// The coordination number, number density, vorticity or local structure of a particle. `near` lists its
/// neighbors and itself.
/// Density uses the Wendland C2 kernel; vorticity is a least-squares estimate weighted by that kernel's
/// gradient.
fn from_neighbors(
    frame: &Frame,
    domain: &Domain,
    color_by: ColorBy,
    settings: &RenderSettings,
    index: usize,
    near: &[usize],
) -> f32 {
    let mut weights = 0.0;
    let mut spread = 1e-9;
    let mut curl = Vec3::ZERO;
    let mut nearest = NearestNeighbors::default();
    for &other in near {
        let offset = DVec3::from(frame.positions[other]) - DVec3::from(frame.positions[index]);
        let d = domain.minimum_image(offset).as_vec3() / settings.cutoff;
        if other != index && matches!(color_by, ColorBy::Structure | ColorBy::Centrosymmetry) {
            nearest.add(d * settings.cutoff);
        }
        let t = 1.0 - d.length();
        weights += t.powi(4) * (5.0 - 4.0 * t);
        spread += t.powi(3) * d.length_squared();
        curl += d.cross(velocity(frame, other) - velocity(frame, index)) * t.powi(3);
    }
    match (color_by, domain.dimensions) {
        (ColorBy::Coordination, _) => near.len() as f32 - 1.0,
        (ColorBy::Density, _) => weights * settings.density,
        (ColorBy::Structure, _) => nearest.structure_or_centrosymmetry(0),
        // A file does not say which lattice it holds. The first shell of bcc has eight atoms.
        (ColorBy::Centrosymmetry, _) => {
            nearest.centrosymmetry(if nearest.structure() == CrystalStructure::Bcc { 8 } else { 12 })
        }
        (_, 2) => curl.z * 2.0 / (spread * settings.cutoff),
        _ => curl.length() * 3.0 / (spread * settings.cutoff),
    }
}
