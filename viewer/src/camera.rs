//! An orbit camera. A two-dimensional scene is seen from above in an orthographic projection.

use glam::{Vec2, Vec3};
use meniscus_engine::view::SceneInfo;

/// The tangent of half the vertical field of view.
const TAN_HALF_FOV: f32 = 0.27;
const MAX_ELEVATION: f32 = 1.55;

/// Positions are relative to the box's initial origin, and angles are in radians.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Camera {
    pub target: Vec3,
    /// At azimuth 0 the camera looks along y. A positive azimuth orbits it counterclockwise around z.
    pub azimuth: f32,
    pub elevation: f32,
    /// At a zoom of 1 the box just fits in the picture.
    pub zoom: f32,
    /// Half the box's diagonal.
    pub extent: f32,
    /// The half edges of the box's axis-aligned bounding box.
    half: Vec3,
    /// From the first target to the middle of the box, unless the scene sets a zoom. The picture leaves room for it.
    off_center: Vec3,
    is_2d: bool,
    /// The azimuth and elevation for which the distance is computed, so that it stays constant while
    /// orbiting.
    fitted_angles: [f32; 2],
}

/// A camera's position, axes and field of view, for a picture of a given aspect ratio.
pub struct Projection {
    pub eye: Vec3,
    pub right: Vec3,
    pub up: Vec3,
    pub forward: Vec3,
    /// Half the width and height of the view at a distance of 1, or at any distance in two dimensions.
    pub half_size: Vec2,
}

/// The right, up and forward directions of a camera at these angles.
fn axes([azimuth, elevation]: [f32; 2]) -> [Vec3; 3] {
    let right = Vec3::new(azimuth.cos(), azimuth.sin(), 0.0);
    let forward = Vec3::Z.cross(right) * elevation.cos() - Vec3::Z * elevation.sin();
    [right, right.cross(forward), forward]
}

impl Camera {
    pub fn new(scene_info: &SceneInfo) -> Self {
        let view_config = scene_info.view_config;
        let cell = scene_info.cell.as_mat3();
        let is_2d = scene_info.dimensions == 2;
        let axis_mask = Vec3::new(1.0, 1.0, f32::from(!is_2d));
        let half = (cell.abs() * Vec3::splat(0.5) + scene_info.max_box_displacement as f32) * axis_mask;
        let azimuth = view_config.azimuth.map_or(0.45, |angle| angle as f32);
        let elevation =
            view_config.elevation.map_or(0.42, |angle| angle as f32).clamp(-MAX_ELEVATION, MAX_ELEVATION);
        let center = cell * Vec3::splat(0.5) * axis_mask;
        let target =
            view_config.target.map_or(center, |target| (target - scene_info.origin).as_vec3() * axis_mask);
        Self {
            target,
            off_center: if view_config.zoom.is_none() { center - target } else { Vec3::ZERO },
            azimuth,
            elevation,
            zoom: view_config.zoom.map_or(1.0, |zoom| zoom.clamp(0.05, 1e4) as f32),
            extent: half.length(),
            half,
            is_2d,
            fitted_angles: [azimuth, elevation],
        }
    }

    pub fn is_2d(&self) -> bool {
        self.is_2d
    }

    pub fn projection(&self, size: Vec2) -> Projection {
        let aspect = Vec2::new(size.x / size.y, 1.0);
        let distance = self.fitting_distance(self.fitted_angles, self.off_center, aspect) / self.zoom;
        if self.is_2d {
            let half_size = aspect * distance;
            let eye = self.target + Vec3::Z * 2.0 * self.extent;
            return Projection { eye, right: Vec3::X, up: Vec3::Y, forward: Vec3::NEG_Z, half_size };
        }
        let [right, up, forward] = axes([self.azimuth, self.elevation]);
        Projection {
            eye: self.target - forward * distance,
            right,
            up,
            forward,
            half_size: aspect * TAN_HALF_FOV,
        }
    }

    /// The distance from the target at which all corners of the box are in view. In two dimensions it is half the
    /// height of that view.
    fn fitting_distance(&self, angles: [f32; 2], off_center: Vec3, aspect: Vec2) -> f32 {
        if self.is_2d {
            return ((self.half + off_center.abs()).truncate() / aspect).max_element() * 1.1;
        }
        let [right, up, forward] = axes(angles);
        let distance_for = |corner: u32| {
            let offset = off_center
                + self.half
                    * Vec3::from_array([1, 2, 4].map(|bit| if corner & bit == 0 { -1.0 } else { 1.0 }));
            (Vec2::new(offset.dot(right), offset.dot(up)).abs() / (aspect * TAN_HALF_FOV)).max_element()
                * 1.04
                - offset.dot(forward)
        };
        (0..8).map(distance_for).fold(0.0, f32::max)
    }

    /// The zoom at which a new camera with the current angles would have this camera's position.
    pub fn zoom_for_current_angles(&self, size: Vec2) -> f32 {
        let distance =
            |angles, off_center| self.fitting_distance(angles, off_center, Vec2::new(size.x / size.y, 1.0));
        self.zoom * distance([self.azimuth, self.elevation], Vec3::ZERO)
            / distance(self.fitted_angles, self.off_center)
    }

    /// Where the ray through a pixel meets a plane; `None` if that is behind the eye or very far from
    /// `point`.
    pub fn intersect_plane(&self, size: Vec2, pixel: Vec2, point: Vec3, normal: Vec3) -> Option<Vec3> {
        let projection = self.projection(size);
        let at = (pixel / size * 2.0 - 1.0) * projection.half_size;
        let across = projection.right * at.x - projection.up * at.y;
        if self.is_2d {
            return Some((projection.eye + across).with_z(0.0));
        }
        let t = (point - projection.eye).dot(normal) / (projection.forward + across).dot(normal);
        let hit = projection.eye + (projection.forward + across) * t;
        (t > 0.0 && hit.distance(point) < 20.0 * self.extent).then_some(hit)
    }

    /// `by` is the cursor's movement, in units of the picture's height.
    pub fn orbit(&mut self, by: Vec2) {
        if !self.is_2d {
            self.azimuth -= 3.5 * by.x;
            self.elevation = (self.elevation + 3.5 * by.y).clamp(-MAX_ELEVATION, MAX_ELEVATION);
        }
    }

    /// Moves the scene with the cursor. `by` is in pixels.
    pub fn pan(&mut self, size: Vec2, by: Vec2) {
        let projection = self.projection(size);
        let height = 2.0
            * projection.half_size.y
            * if self.is_2d { 1.0 } else { projection.eye.distance(self.target) };
        self.target += (projection.up * by.y - projection.right * by.x) * height / size.y;
    }

    pub fn zoom_by(&mut self, factor: f32) {
        self.zoom = (self.zoom * factor).clamp(0.05, 1e4);
    }
}
