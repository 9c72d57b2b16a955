//! The points of ropes and cloths as objects of the fluid.
//!
//! A cloth's point has a boundary particle on either side of the cloth, so that together they make a wall as
//! thick as a thickened plate. A rope's point has one with almost no volume, which only samples the flow.

use glam::{DMat3, DVec3};
use meniscus_kernels::layout::fluid::{FixedLoad, SphObject, SphReductions};

use crate::bodies::flexible::spec::{FlexibleKind, FlexibleSpec};
use crate::bodies::flexible::state::FlexibleState;
use crate::bodies::flexible::water::Wetting;
use crate::bodies::motion::Pose;
use crate::bodies::nearby::PlacedShape;
use crate::bodies::shape::CutCell;
use crate::space::mesh::normals;
use crate::sph::constants::lattice_sum;
use crate::sph::model::SphModel;

/// The volume of a rope's boundary particle, in units of a fluid particle's.
const PROBE_VOLUME: f64 = 1e-6;

/// The boundary particles of one point. The x axis of its frame is the cloth's normal.
pub(crate) fn cells(model: &SphModel, spec: &FlexibleSpec, point: usize) -> Vec<CutCell> {
    match spec.kind {
        FlexibleKind::Rope { .. } => {
            vec![CutCell { position: DVec3::ZERO, volume: PROBE_VOLUME * model.unit_volume() }]
        }
        FlexibleKind::Cloth { half_thickness } => {
            let layer = |side: f64| CutCell {
                position: DVec3::X * side * half_thickness / 2.0,
                volume: spec.points[point].extent * half_thickness,
            };
            vec![layer(-1.0), layer(1.0)]
        }
    }
}

/// Σ V t³ over the boundary particles of a point that fluid surrounds.
pub(crate) fn full_weight(model: &SphModel, spec: &FlexibleSpec) -> f64 {
    let FlexibleKind::Cloth { half_thickness } = spec.kind else {
        return lattice_sum(model, 0.0, |_, t| t.powi(3));
    };
    let radius = model.fluid.support_radius();
    let layers = (0..8).flat_map(|layer| {
        [0.5, 1.5].map(|depth| depth * half_thickness + (f64::from(layer) + 0.5) * model.fluid.spacing)
    });
    let of_layer = |height: f64| {
        lattice_sum(model, 0.0, |d, _| {
            if d.y == 0.0 { (1.0 - d.with_y(height / radius).length()).max(0.0).powi(3) } else { 0.0 }
        })
    };
    2.0 * layers.map(of_layer).sum::<f64>()
}

/// `force` is the load's force in newtons.
pub(crate) fn wetting(
    model: &SphModel,
    load: &FixedLoad,
    force: DVec3,
    full_weight: f64,
    sound_speed: f64,
) -> Wetting {
    if load.wetted <= 0 {
        return Wetting::default();
    }
    let weight = load.wetted as f64 / f64::from(SphReductions::MEAN_SCALE);
    Wetting {
        force,
        velocity: DVec3::from(load.torque.map(|sum| sum as f64)) * (sound_speed / load.wetted as f64),
        share: weight / full_weight,
        mass: weight * model.fluid.density * model.unit_volume(),
    }
}

/// How far from a point its object acts on the fluid, and the radius of its shape.
fn reach_and_radius(model: &SphModel, spec: &FlexibleSpec) -> (f64, f64) {
    match spec.kind {
        FlexibleKind::Rope { .. } => (model.fluid.support_radius(), 0.0),
        FlexibleKind::Cloth { half_thickness } => (model.fluid.spacing / 2.0, half_thickness),
    }
}

pub(crate) fn placed_shapes<'a>(
    model: &SphModel,
    spec: &'a FlexibleSpec,
    state: &'a FlexibleState,
) -> impl Iterator<Item = PlacedShape> + Clone + use<'a> {
    let (reach, radius) = reach_and_radius(model, spec);
    spec.points.iter().map(move |point| PlacedShape {
        shape: spec.point_shape(),
        pose: Pose::at(point.mean(&state.positions)),
        radius,
        reach,
    })
}

/// The position of each point, and the axes of its frame.
pub(crate) fn frames(spec: &FlexibleSpec, state: &FlexibleState) -> impl Iterator<Item = (DVec3, DMat3)> {
    let normals = normals(&state.positions, &spec.triangles, &spec.segments);
    spec.points.iter().map(move |point| {
        let normal = point.mean(&normals).normalize_or(DVec3::X);
        let (second, third) = normal.any_orthonormal_pair();
        (point.mean(&state.positions), DMat3::from_cols(normal, second, third))
    })
}

/// `origin` is that of the cell grid.
pub(crate) fn objects(
    model: &SphModel,
    spec: &FlexibleSpec,
    state: &FlexibleState,
    origin: DVec3,
) -> impl Iterator<Item = SphObject> {
    let (reach, radius) = reach_and_radius(model, spec);
    let drags = if matches!(spec.kind, FlexibleKind::Rope { .. }) { SphObject::DRAGS } else { 0 };
    let box_center = model.domain.center();
    frames(spec, state).zip(&spec.points).zip(&state.reactions).map(
        move |(((position, axes), point), reaction)| SphObject {
            shape: spec.point_shape(),
            role: SphObject::SOLID,
            flags: SphObject::MOVES | SphObject::COUPLED | SphObject::POINT | drags,
            center: (box_center + model.domain.minimum_image(position - box_center) - origin)
                .as_vec3()
                .into(),
            axes: axes.as_mat3().to_cols_array_2d(),
            velocity: point.mean(&state.mean_velocities).as_vec3().into(),
            range2: (radius + reach).powi(2) as f32,
            reaction: reaction.as_vec3().into(),
            ..SphObject::default()
        },
    )
}
