//! Collisions of rigid bodies with walls, solids and each other, by sequential impulses.
//!
//! A contact acts from a step before it closes, so that nothing sinks in. There is no bounce.

use glam::DVec3;
use meniscus_kernels::layout::fluid::Object;

use super::model::Model;
use super::objects::{distance, outward};
use super::scenery::Part;

const FRICTION: f64 = 0.3;
const ROUNDS: usize = 12;
/// An overlap from the start is undone at up to this many spacings a step.
const ESCAPE: f64 = 0.01;

struct Contact {
    /// The body, and what it touches.
    parts: [usize; 2],
    arms: [DVec3; 2],
    /// Out of the second.
    normal: DVec3,
    /// The least speed at which they may part.
    parting: f64,
    pressed: f64,
    rubbed: DVec3,
}

pub(super) fn resolve(model: &Model, parts: &mut [Part], dt: f64) {
    let mut contacts = find(model, parts, dt);
    for _ in 0..ROUNDS {
        for contact in &mut contacts {
            let (sides, normal) = (contact.parts.into_iter().zip(contact.arms), contact.normal);
            let mobility = |parts: &[Part], direction| {
                sides
                    .clone()
                    .filter_map(|(part, arm)| Some(parts[part].body.as_ref()?.mobility(arm, direction)))
                    .sum::<f64>()
            };
            let relative = parts[contact.parts[0]].velocity_at(contact.arms[0])
                - parts[contact.parts[1]].velocity_at(contact.arms[1]);
            let pressed = (contact.pressed
                + (contact.parting - relative.dot(normal)) / mobility(parts, normal))
            .max(0.0);
            let sliding = relative - normal * relative.dot(normal);
            let rubbed = (contact.rubbed - sliding / mobility(parts, sliding.normalize_or_zero()))
                .clamp_length_max(FRICTION * pressed);
            let impulse = normal * (pressed - contact.pressed) + rubbed - contact.rubbed;
            (contact.pressed, contact.rubbed) = (pressed, rubbed);
            for ((part, arm), sign) in sides.zip([1.0, -1.0]) {
                parts[part].body.iter_mut().for_each(|body| body.push(impulse * sign, arm));
            }
        }
    }
}

fn find(model: &Model, parts: &[Part], dt: f64) -> Vec<Contact> {
    let (spacing, mut contacts) = (model.fluid.spacing, Vec::new());
    for (index, (own, body)) in
        parts.iter().enumerate().filter_map(|(index, part)| Some((index, (part, part.body.as_ref()?))))
    {
        for (other, obstacle) in
            parts.iter().enumerate().filter(|&(other, part)| other != index && part.role == Object::SOLID)
        {
            let apart = model.domain.nearest_image(body.pose.position - obstacle.pose.position);
            let local = |arm: DVec3| (obstacle.pose.rotation.inverse() * (apart + arm)).as_vec3a();
            let gap = |arm: DVec3| {
                f64::from(distance(&obstacle.form, &model.distances, local(arm))) - body.feelers.1
            };
            // A mesh's grid overstates a long distance by a little.
            if gap(DVec3::ZERO) > 1.5 * own.reach + spacing {
                continue;
            }
            for arm in body.feelers.0.iter().map(|&feeler| body.pose.rotation * feeler) {
                let gap = gap(arm);
                if gap < spacing / 2.0 {
                    let normal = obstacle.pose.rotation
                        * outward(&obstacle.form, &model.distances, local(arm), spacing as f32 / 4.0)
                            .as_dvec3();
                    let (arm, parting) = (arm - normal * body.feelers.1, (-gap).min(ESCAPE * spacing) / dt);
                    contacts.push(Contact {
                        parts: [index, other],
                        arms: [arm, apart + arm],
                        normal,
                        parting,
                        pressed: 0.0,
                        rubbed: DVec3::ZERO,
                    });
                }
            }
        }
    }
    contacts
}
