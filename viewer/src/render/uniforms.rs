//! Fills the shaders' uniform buffer from the scene, the frame, the camera and the display style.
//! Twin: `shaders/common.wgsl`.

use bytemuck::{Pod, Zeroable};
use glam::{UVec2, UVec3, Vec2, Vec3, Vec3Swizzles};
use meniscus_engine::view::{ColorBy, ObjectPoses, RenderMode, SceneInfo};

use crate::camera::Camera;
use crate::style::{DisplayStyle, species_color};

/// The unit vector toward the sun, as in `shaders/sunlight.wgsl`.
const SUN: Vec3 = Vec3::new(-0.3805, 0.3305, 0.8637);
/// The standard deviations of the blur of each channel of the volume, in particle spacings: the surface, the
/// dye, the foam, and the wide blur for normals.
const BLURS: [f32; 4] = [0.72, 0.72, 0.72, 1.25];

/// As in `shaders/spheres.wgsl`.
const DROPLETS: u32 = 4;

/// In nm: half the thickness of a ribbon.
const RIBBON_RADIUS: f32 = 0.04;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Uniforms {
    eye: [f32; 3],
    pub is_2d: u32,
    right: [f32; 3],
    /// Half the view's width at a distance of 1, or at any distance in two dimensions.
    half_width: f32,
    up: [f32; 3],
    half_height: f32,
    forward: [f32; 3],
    /// Half the box's diagonal.
    extent: f32,
    /// The picture's size, in pixels.
    size: [f32; 2],
    pub cursor: [f32; 2],
    box_position: [f32; 3],
    /// The height of the ground plane.
    floor: f32,
    box_rotation: [f32; 4],
    /// The box's edge vectors, in the box frame.
    edges: [[f32; 4]; 3],
    /// Water is clipped to the corners `low` and `high`, in the box frame.
    low: [f32; 3],
    spacing: f32,
    high: [f32; 3],
    /// The path length over which water absorbs enough light to show its color.
    depth: f32,
    grid_origin: [f32; 3],
    /// The edge of a cell of the volume.
    cell: f32,
    /// The volume's size, in cells.
    pub grid: [u32; 3],
    pub particle_count: u32,
    /// The Gaussian blur of each channel, in cells, that is applied on top of the B-spline's own width.
    blur: [f32; 4],
    /// The clipping plane (normal, offset). Particles on its positive side are not drawn.
    slice: [f32; 4],
    /// The values at the two ends of the color scale.
    range: [f32; 2],
    /// The volume of one drawn fluid particle, in cells.
    weight: f32,
    /// The factor by which particles are enlarged to make up for thinning.
    thinning_scale: f32,
    /// The rectangle of the floor that the light map covers.
    map_origin: [f32; 2],
    map_size: [f32; 2],
    /// Texels along an edge of the light map.
    pub texels: u32,
    /// Sun rays along an edge of a texel.
    pub photons: u32,
    /// Of the tree of shapes.
    node_count: u32,
    tool_count: u32,
    pub is_water: u32,
    is_fluid: u32,
    by_species: u32,
    /// Several threads share the rows of a sphere when there are few spheres, which are then large.
    pub threads_per_sphere: u32,
    has_box: u32,
    /// A bit for each side of the box that is open.
    open_sides: u32,
    /// The radius of the brush under the cursor, or 0.
    pub brush: f32,
    /// In pixels.
    line_width: f32,
    /// Scales the radius of an atom whose bonds are drawn.
    ball_scale: f32,
    stick_radius: f32,
    ribbon_radius: f32,
    /// Whether a value is an index into the color map.
    is_categorical: u32,
    /// The position and radius of each active tool.
    tools: [[f32; 4]; 8],
    /// The color map, in linear RGB.
    color_map: [[f32; 4]; 64],
    /// The linear RGB color and the radius of each species.
    species: [[f32; 4]; 64],
    /// Half the thickness of the layer from which a cloth keeps the fluid, or 0.
    cloth_gap: f32,
    /// The frame's simulated time, in seconds.
    time: f32,
    /// The particles, or for water their droplets.
    pub sphere_count: u32,
    unused: u32,
}

/// Limits on the work for one picture of water.
#[derive(Clone, Copy)]
pub struct Quality {
    /// The approximate maximum of cells in the volume.
    pub cells: f32,
    /// Texels along an edge of the light map.
    pub texels: u32,
    /// Sun rays along an edge of a texel.
    pub photons: u32,
}

impl Quality {
    pub const LOW: Self = Self { cells: 3e5, texels: 160, photons: 1 };
    pub const NORMAL: Self = Self { cells: 6e6, texels: 448, photons: 2 };
}

/// Everything that a picture depends on, besides the loaded frame.
pub struct DrawParams<'a> {
    pub scene_info: &'a SceneInfo,
    pub camera: &'a Camera,
    pub style: &'a DisplayStyle,
    pub size: UVec2,
    /// Whether the picture will be shown at half this size or less, which smooths its edges.
    pub is_supersampled: bool,
    /// In pixels.
    pub line_width: f32,
    /// The cursor's pixel, and the radius of the brush there.
    pub brush: Option<(Vec2, f32)>,
    pub quality: Quality,
}

/// What the renderer keeps on the host of the last frame that it loaded.
#[derive(Default)]
pub(super) struct LoadedFrame {
    pub particle_count: u32,
    pub drawn_fraction: f32,
    pub time: f64,
    pub objects: ObjectPoses,
    /// Of the tree of shapes, once that has been uploaded.
    pub node_count: Option<u32>,
}

impl Uniforms {
    pub(super) fn new(params: &DrawParams, loaded: &LoadedFrame) -> Box<Self> {
        let DrawParams { scene_info, camera, style, size, .. } = params;
        let mut this = bytemuck::zeroed_box::<Self>();
        let projection = camera.projection(size.as_vec2());
        let is_2d = scene_info.dimensions == 2;
        this.eye = projection.eye.into();
        this.right = projection.right.into();
        this.up = projection.up.into();
        this.forward = projection.forward.into();
        [this.half_width, this.half_height] = projection.half_size.into();
        this.is_2d = is_2d.into();
        this.extent = camera.extent;
        this.size = size.as_vec2().into();
        this.line_width = params.line_width;
        (this.cursor, this.brush) =
            params.brush.map_or(([0.0; 2], 0.0), |(pixel, radius)| (pixel.into(), radius));
        this.box_position = loaded.objects.box_pose.0.into();
        this.box_rotation = loaded.objects.box_pose.1.into();
        this.edges = loaded
            .objects
            .cell
            .unwrap_or(scene_info.cell)
            .as_mat3()
            .to_cols_array_2d()
            .map(|[x, y, z]| [x, y, z, 0.0]);
        this.edges[2][2] *= f32::from(!is_2d);
        this.open_sides = (0..6).map(|side| u32::from(scene_info.is_open[side]) << side).sum();
        this.has_box = (scene_info.has_box
            && !scene_info.is_open[..2 * scene_info.dimensions].iter().all(|&open| open))
        .into();
        this.spacing = scene_info.spacing as f32;
        this.is_fluid = scene_info.is_fluid.into();
        this.particle_count = loaded.particle_count;
        this.thinning_scale = loaded.drawn_fraction.powf(-1.0 / scene_info.dimensions as f32);
        this.time = loaded.time as f32;
        this.sphere_count =
            loaded.particle_count * if style.mode == RenderMode::Water { DROPLETS } else { 1 };
        this.threads_per_sphere = match this.sphere_count {
            ..30_000 => 64,
            30_000..400_000 => 8,
            _ => 1,
        };
        this.set_water_grid(params);
        this.set_colors(scene_info, style);
        this.set_objects(loaded);
        this
    }

    fn set_water_grid(&mut self, DrawParams { scene_info, quality, .. }: &DrawParams) {
        let dimensions = scene_info.dimensions as i32;
        let is_2d = self.is_2d == 1;
        let size = scene_info.cell.diagonal().as_vec3();
        let spacing = self.spacing * self.thinning_scale;
        let edges = &size.to_array()[..scene_info.dimensions];
        self.low = [0.0, 0.0, -f32::from(is_2d) * self.extent];
        self.high = size.into();
        self.high[2] = if is_2d { self.extent } else { size.z };
        self.depth = 0.35 * edges.iter().copied().fold(f32::INFINITY, f32::min);
        // A cell size that divides the spacing keeps a lattice of particles from aliasing into ripples.
        let finest = (edges.iter().product::<f32>() / quality.cells)
            .powf(1.0 / dimensions as f32)
            .max(size.max_element() / 2000.0);
        let divisions = (spacing / finest).floor().min(if is_2d { 3.0 } else { 2.0 });
        self.cell = if divisions >= 1.0 { spacing / divisions } else { finest };
        let grid = (size / self.cell).ceil().as_uvec3() + 4;
        self.grid = if is_2d { UVec3::new(grid.x, grid.y, 1) } else { grid }.into();
        self.grid_origin = [-2.0 * self.cell; 3];
        // A random subset of the particles has clumps and holes, which only a wider blur hides.
        let widening = 1.0 + (1.0 - self.thinning_scale.powi(-dimensions)).max(0.0).sqrt();
        self.blur =
            BLURS.map(|blur| ((blur * widening * spacing / self.cell).powi(2) - 1.0 / 3.0).max(0.01).sqrt());
        self.weight = (spacing / self.cell).powi(dimensions);

        self.floor = -(scene_info.max_box_displacement as f32)
            - if scene_info.is_open[4] { 0.05 } else { 1e-3 } * self.extent;
        let shadow = -SUN.xy() / SUN.z * (size.z - self.floor);
        let margin = scene_info.max_box_displacement as f32 + 0.12 * (size.xy() + shadow.abs());
        self.map_origin = (shadow.min(Vec2::ZERO) - margin).into();
        self.map_size = (size.xy() + shadow.abs() + 2.0 * margin).into();
        self.texels = quality.texels;
        self.photons = quality.photons;
    }

    fn set_colors(&mut self, scene_info: &SceneInfo, style: &DisplayStyle) {
        let linear = |color: [u8; 3], last: f32| {
            let [r, g, b] = color.map(|part| (f32::from(part) / 255.0).powf(2.2));
            [r, g, b, last]
        };
        self.is_water = (style.mode == RenderMode::Water).into();
        self.by_species = (style.color_by() == ColorBy::Species).into();
        self.range = style.range();
        self.color_map = std::array::from_fn(|k| {
            linear(
                if style.is_categorical() { style.category_color(k) } else { style.color(k as f32 / 63.0) },
                0.0,
            )
        });
        self.is_categorical = style.is_categorical().into();
        self.ribbon_radius = RIBBON_RADIUS;
        for (index, (uniform, species)) in self.species.iter_mut().zip(&scene_info.species).enumerate() {
            *uniform = linear(species_color(scene_info, index), species.radius);
        }
        let smallest = scene_info.species.iter().map(|species| species.radius).fold(f32::INFINITY, f32::min);
        self.ball_scale = scene_info.ball_scale;
        self.stick_radius = 0.55 * scene_info.ball_scale * smallest;
        // The clipping plane removes the side that faces the camera.
        if let Some((axis, position)) = style.slice.filter(|_| style.mode == RenderMode::Particles) {
            let side = if self.eye[axis] < position && self.is_2d == 0 { -1.0 } else { 1.0 };
            self.slice[axis] = side;
            self.slice[3] = -side * position;
        }
    }

    fn set_objects(&mut self, LoadedFrame { objects, node_count, .. }: &LoadedFrame) {
        self.node_count = node_count.unwrap_or(0);
        self.cloth_gap = objects.meshes.iter().map(|mesh| mesh.half_thickness).fold(0.0, f32::max);
        for (uniform, &(position, radius)) in self.tools.iter_mut().zip(&objects.tools) {
            *uniform = position.extend(radius).into();
            self.tool_count += 1;
        }
    }
}
