//! Turns a setting, a sketch and a style into what the shaders are told. Twin: `shaders/common.wgsl`.

use bytemuck::{Pod, Zeroable};
use glam::{UVec2, UVec3, Vec2, Vec3, Vec3Swizzles};
use meniscus_engine::view::{Look, Props, Setting, Tint};

use crate::camera::Camera;
use crate::style::{Style, species_color};

/// Towards the sun, as in `shaders/sunlight.wgsl`.
const SUN: Vec3 = Vec3::new(-0.3805, 0.3305, 0.8637);
/// In spacings, the widths of the blurs that find the surface, the dye and the normals.
const BLURS: [f32; 4] = [0.72, 0.62, 0.62, 1.25];

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Shape {
    place: [f32; 3],
    reach: f32,
    turn: [f32; 4],
    center: [f32; 3],
    step: f32,
    size: [f32; 3],
    role: u32,
    nodes: [u32; 3],
    first: u32,
    kind: [u32; 4],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Uniforms {
    eye: [f32; 3],
    pub is_flat: u32,
    right: [f32; 3],
    /// Of the picture at a distance of 1, or anywhere if it is flat.
    half_width: f32,
    up: [f32; 3],
    half_height: f32,
    forward: [f32; 3],
    /// Half the box's diagonal.
    extent: f32,
    /// In pixels.
    size: [f32; 2],
    pub cursor: [f32; 2],
    tank: [f32; 3],
    floor: f32,
    tank_turn: [f32; 4],
    edges: [[f32; 4]; 3],
    /// Water is cut off at these corners, in the tank's frame.
    low: [f32; 3],
    spacing: f32,
    high: [f32; 3],
    /// The depth at which water shows its colour.
    depth: f32,
    grid_origin: [f32; 3],
    cell: f32,
    pub grid: [u32; 3],
    pub dots: u32,
    /// In cells, on top of the spline's own.
    blur: [f32; 4],
    /// Dots on the positive side of this plane are left out.
    slice: [f32; 4],
    range: [f32; 2],
    /// A dot's volume in cells, and how much thinning enlarges it.
    weight: f32,
    swell: f32,
    /// The part of the floor that sunlight is worked out for, its texels along an edge, and the rays along a texel's.
    map_origin: [f32; 2],
    map_size: [f32; 2],
    pub texels: u32,
    pub photons: u32,
    shapes: u32,
    hands: u32,
    pub is_water: u32,
    is_fluid: u32,
    by_species: u32,
    /// The threads that share a sphere.
    pub split: u32,
    has_box: u32,
    open_sides: u32,
    /// The radius of the brush under the cursor, or 0.
    pub brush: f32,
    /// The width of a line, in pixels.
    line: f32,
    /// The share of its radius that a ball keeps, and the radius of a stick.
    bonded: [f32; 4],
    hand: [[f32; 4]; 8],
    ramp: [[f32; 4]; 64],
    /// A colour and a radius.
    species: [[f32; 4]; 64],
    shape: [Shape; 56],
}

/// How much work a picture may take.
#[derive(Clone, Copy)]
pub struct Effort {
    pub cells: f32,
    pub texels: u32,
    pub photons: u32,
}

impl Effort {
    pub const LEAST: Self = Self { cells: 3e5, texels: 160, photons: 1 };
    pub const USUAL: Self = Self { cells: 6e6, texels: 448, photons: 2 };
}

/// All that a picture depends on, but for its dots.
pub struct Shot<'a> {
    pub setting: &'a Setting,
    pub camera: &'a Camera,
    pub style: &'a Style,
    pub size: UVec2,
    /// The width of a line, in pixels.
    pub line: f32,
    /// The cursor's pixel, and the radius of the brush there.
    pub brush: Option<(Vec2, f32)>,
    pub effort: Effort,
}

/// What the renderer keeps of the last sketch.
#[derive(Default)]
pub(super) struct Loaded {
    pub dots: u32,
    pub kept: f32,
    pub props: Props,
}

impl Uniforms {
    pub(super) fn new(shot: &Shot, loaded: &Loaded) -> Box<Self> {
        let (Shot { setting, camera, style, size, .. }, mut this) = (shot, bytemuck::zeroed_box::<Self>());
        let (lens, is_flat) = (camera.lens(size.as_vec2()), setting.dimensions == 2);
        (this.eye, this.right, this.up, this.forward) =
            (lens.eye.into(), lens.right.into(), lens.up.into(), lens.forward.into());
        [this.half_width, this.half_height] = lens.half_size.into();
        (this.is_flat, this.extent, this.size, this.line) =
            (is_flat.into(), camera.extent, size.as_vec2().into(), shot.line);
        (this.cursor, this.brush) =
            shot.brush.map_or(([0.0; 2], 0.0), |(pixel, radius)| (pixel.into(), radius));
        (this.tank, this.tank_turn) = (loaded.props.tank.0.into(), loaded.props.tank.1.into());
        this.edges = loaded
            .props
            .cell
            .unwrap_or(setting.cell)
            .as_mat3()
            .to_cols_array_2d()
            .map(|[x, y, z]| [x, y, z, 0.0]);
        this.edges[2][2] *= f32::from(!is_flat);
        this.open_sides = (0..6).map(|side| u32::from(setting.is_open[side]) << side).sum();
        this.has_box =
            (setting.has_box && !setting.is_open[..2 * setting.dimensions].iter().all(|&open| open)).into();
        (this.spacing, this.is_fluid, this.dots) =
            (setting.spacing as f32, setting.is_fluid.into(), loaded.dots);
        this.swell = loaded.kept.powf(-1.0 / setting.dimensions as f32);
        this.split =
            [(30_000, 64), (400_000, 8)].into_iter().find(|few| loaded.dots < few.0).map_or(1, |few| few.1);
        this.lay_grid(shot);
        this.choose_colors(setting, style);
        this.place_props(setting, &loaded.props);
        this
    }

    fn lay_grid(&mut self, Shot { setting, effort, .. }: &Shot) {
        let (dimensions, is_flat, size) =
            (setting.dimensions as i32, self.is_flat == 1, setting.cell.diagonal().as_vec3());
        let (spacing, edges) = (self.spacing * self.swell, &size.to_array()[..setting.dimensions]);
        (self.low, self.high) = ([0.0, 0.0, -f32::from(is_flat) * self.extent], size.into());
        self.high[2] = if is_flat { self.extent } else { size.z };
        self.depth = 0.35 * edges.iter().copied().fold(f32::INFINITY, f32::min);
        // Cells that divide the spacing keep a lattice from showing as ripples.
        let finest = (edges.iter().product::<f32>() / effort.cells)
            .powf(1.0 / dimensions as f32)
            .max(size.max_element() / 2000.0);
        let divisions = (spacing / finest).floor().min(if is_flat { 3.0 } else { 2.0 });
        self.cell = if divisions >= 1.0 { spacing / divisions } else { finest };
        let grid = (size / self.cell).ceil().as_uvec3() + 4;
        self.grid = if is_flat { UVec3::new(grid.x, grid.y, 1) } else { grid }.into();
        self.grid_origin = [-2.0 * self.cell; 3];
        self.blur = BLURS.map(|blur| ((blur * spacing / self.cell).powi(2) - 1.0 / 3.0).max(0.01).sqrt());
        self.weight = (spacing / self.cell).powi(dimensions);

        self.floor = -(setting.sway as f32) - if setting.is_open[4] { 0.05 } else { 1e-3 } * self.extent;
        let shadow = -SUN.xy() / SUN.z * (size.z - self.floor);
        let margin = setting.sway as f32 + 0.12 * (size.xy() + shadow.abs());
        self.map_origin = (shadow.min(Vec2::ZERO) - margin).into();
        self.map_size = (size.xy() + shadow.abs() + 2.0 * margin).into();
        (self.texels, self.photons) = (effort.texels, effort.photons);
    }

    fn choose_colors(&mut self, setting: &Setting, style: &Style) {
        let linear = |color: [u8; 3], last: f32| {
            let [r, g, b] = color.map(|part| (f32::from(part) / 255.0).powf(2.2));
            [r, g, b, last]
        };
        (self.is_water, self.by_species) =
            ((style.look == Look::Water).into(), (style.tint() == Tint::Species).into());
        self.range = style.range();
        self.ramp = std::array::from_fn(|k| linear(style.color(k as f32 / 63.0), 0.0));
        for (index, (shown, species)) in self.species.iter_mut().zip(&setting.species).enumerate() {
            *shown = linear(species_color(setting, index), species.radius);
        }
        let smallest = setting.species.iter().map(|species| species.radius).fold(f32::INFINITY, f32::min);
        self.bonded = [setting.ball, 0.55 * setting.ball * smallest, 0.0, 0.0];
        // The slice takes away the side that faces the camera.
        if let Some((axis, place)) = style.slice.filter(|_| style.look == Look::Particles) {
            let side = if self.eye[axis] < place && self.is_flat == 0 { -1.0 } else { 1.0 };
            (self.slice[axis], self.slice[3]) = (side, -side * place);
        }
    }

    fn place_props(&mut self, setting: &Setting, props: &Props) {
        let placed =
            setting.shapes.iter().zip(&props.shapes).filter_map(|(shape, place)| Some((shape, (*place)?)));
        for (shown, (shape, (place, turn))) in self.shape.iter_mut().zip(placed) {
            let form = shape.form;
            *shown = Shape {
                place: place.into(),
                reach: shape.reach * 1.01,
                turn: turn.into(),
                center: form.center,
                step: form.step,
                size: form.size.map(|half| half.min(1e4 * self.extent)),
                role: shape.role as u32,
                nodes: form.nodes,
                first: form.first,
                kind: [form.kind; 4],
            };
            self.shapes += 1;
        }
        for (shown, &(place, radius)) in self.hand.iter_mut().zip(&props.hands) {
            *shown = place.extend(radius).into();
            self.hands += 1;
        }
    }
}
