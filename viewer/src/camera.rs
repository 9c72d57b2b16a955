//! A camera that circles a target. A two-dimensional scene is seen straight on, without perspective.

use glam::{Vec2, Vec3};
use meniscus_engine::view::Setting;

/// The tangent of half the angle of view, from top to bottom.
const OPENING: f32 = 0.27;
const STEEPEST: f32 = 1.55;

/// Places are from the origin of the box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub target: Vec3,
    /// At 0 it looks along y. Positive angles take it round anticlockwise, and upwards.
    pub azimuth: f32,
    pub elevation: f32,
    /// At 1 the box just fits.
    pub zoom: f32,
    /// Half the box's diagonal.
    pub extent: f32,
    /// Half the edges of the upright box around it.
    half: Vec3,
    is_flat: bool,
    /// How far it stands is worked out for these angles, so that it stays put while it circles.
    fitted: [f32; 2],
}

/// Where a camera stands and what it takes in, for a picture of some shape.
pub struct Lens {
    pub eye: Vec3,
    pub right: Vec3,
    pub up: Vec3,
    pub forward: Vec3,
    /// Of the picture at a distance of 1, or anywhere if it is flat.
    pub half_size: Vec2,
}

fn axes([azimuth, elevation]: [f32; 2]) -> [Vec3; 3] {
    let right = Vec3::new(azimuth.cos(), azimuth.sin(), 0.0);
    let forward = Vec3::Z.cross(right) * elevation.cos() - Vec3::Z * elevation.sin();
    [right, right.cross(forward), forward]
}

impl Camera {
    pub fn new(setting: &Setting) -> Self {
        let (framing, cell, is_flat) = (setting.framing, setting.cell.as_mat3(), setting.dimensions == 2);
        let flat = Vec3::new(1.0, 1.0, f32::from(!is_flat));
        let half = (cell.abs() * Vec3::splat(0.5) + setting.sway as f32) * flat;
        let azimuth = framing.azimuth.map_or(0.45, |angle| angle as f32);
        let elevation = framing.elevation.map_or(0.42, |angle| angle as f32).clamp(-STEEPEST, STEEPEST);
        Self {
            target: framing
                .target
                .map_or(cell * Vec3::splat(0.5), |target| (target - setting.origin).as_vec3())
                * flat,
            azimuth,
            elevation,
            zoom: framing.zoom.map_or(1.0, |zoom| zoom.clamp(0.05, 1e4) as f32),
            extent: half.length(),
            half,
            is_flat,
            fitted: [azimuth, elevation],
        }
    }

    pub fn is_flat(&self) -> bool {
        self.is_flat
    }

    pub fn lens(&self, size: Vec2) -> Lens {
        let shape = Vec2::new(size.x / size.y, 1.0);
        if self.is_flat {
            let half_size = shape * (self.half.truncate() / shape).max_element() * 1.1 / self.zoom;
            let eye = self.target + Vec3::Z * 2.0 * self.extent;
            return Lens { eye, right: Vec3::X, up: Vec3::Y, forward: Vec3::NEG_Z, half_size };
        }
        let [right, up, forward] = axes([self.azimuth, self.elevation]);
        let distance = self.fitting_distance(self.fitted, shape) / self.zoom;
        Lens { eye: self.target - forward * distance, right, up, forward, half_size: shape * OPENING }
    }

    fn fitting_distance(&self, angles: [f32; 2], shape: Vec2) -> f32 {
        let [right, up, forward] = axes(angles);
        let needs = |corner: u32| {
            let arm =
                self.half * Vec3::from_array([1, 2, 4].map(|bit| if corner & bit == 0 { -1.0 } else { 1.0 }));
            (Vec2::new(arm.dot(right), arm.dot(up)).abs() / (shape * OPENING)).max_element() * 1.04
                - arm.dot(forward)
        };
        (0..8).map(needs).fold(0.0, f32::max)
    }

    /// The zoom with which a camera that is made at the present angles stands where this one does.
    pub fn zoom_afresh(&self, size: Vec2) -> f32 {
        let distance = |angles| self.fitting_distance(angles, Vec2::new(size.x / size.y, 1.0));
        self.zoom * distance([self.azimuth, self.elevation]) / distance(self.fitted)
    }

    /// Where the ray through a pixel meets a plane, or `None` if it does so behind the eye or far away.
    pub fn on_plane(&self, size: Vec2, pixel: Vec2, point: Vec3, normal: Vec3) -> Option<Vec3> {
        let lens = self.lens(size);
        let at = (pixel / size * 2.0 - 1.0) * lens.half_size;
        let across = lens.right * at.x - lens.up * at.y;
        if self.is_flat {
            return Some((lens.eye + across).with_z(0.0));
        }
        let t = (point - lens.eye).dot(normal) / (lens.forward + across).dot(normal);
        let met = lens.eye + (lens.forward + across) * t;
        (t > 0.0 && met.distance(point) < 20.0 * self.extent).then_some(met)
    }

    /// `by` is in heights of the picture.
    pub fn orbit(&mut self, by: Vec2) {
        if !self.is_flat {
            self.azimuth -= 3.5 * by.x;
            self.elevation = (self.elevation + 3.5 * by.y).clamp(-STEEPEST, STEEPEST);
        }
    }

    /// Moves the scene with the cursor, by so many pixels.
    pub fn pan(&mut self, size: Vec2, by: Vec2) {
        let lens = self.lens(size);
        let height = 2.0 * lens.half_size.y * if self.is_flat { 1.0 } else { lens.eye.distance(self.target) };
        self.target += (lens.up * by.y - lens.right * by.x) * height / size.y;
    }

    pub fn zoom_by(&mut self, factor: f32) {
        self.zoom = (self.zoom * factor).clamp(0.05, 1e4);
    }
}
