//! The triangle meshes that checks need. A scene reads them from a temporary file.

use std::fmt::Write;

use glam::DVec3;
use meniscus_engine::{Error, Simulation};

use crate::Result;
use crate::context::{CheckContext, endless_scene};

/// A quadrilateral, counterclockwise as seen from outside.
pub(crate) type Face = Vec<DVec3>;

/// The corners of a horizontal square about the z axis, counterclockwise as seen from above.
fn square(width: f64, height: f64) -> Face {
    [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]]
        .map(|[x, y]| DVec3::new(x * width / 2.0, y * width / 2.0, height))
        .into()
}

/// The closed surface through horizontal squares, each given by its width and height, from the bottom up.
pub(crate) fn through_squares(squares: &[[f64; 2]]) -> Vec<Face> {
    let squares: Vec<_> = squares.iter().map(|&[width, height]| square(width, height)).collect();
    let band = |pair: &[Face]| {
        (0..4).map(|k| vec![pair[0][k], pair[0][(k + 1) % 4], pair[1][(k + 1) % 4], pair[1][k]]).collect()
    };
    let mut faces: Vec<_> = squares.windows(2).flat_map(|pair| -> Vec<Face> { band(pair) }).collect();
    faces.extend(squares.first().map(|bottom| bottom.iter().rev().copied().collect()));
    faces.extend(squares.last().cloned());
    faces
}

/// A square box with no lid, whose outside is `width` wide and `height` high.
pub(crate) fn open_box(width: f64, height: f64, thickness: f64) -> Vec<Face> {
    let inside = width - 2.0 * thickness;
    through_squares(&[[width, 0.0], [width, height], [inside, height], [inside, thickness]])
}

/// A tube about the z axis that has no thickness and is open at both `ends`.
pub(crate) fn tube(radius: f64, ends: [f64; 2]) -> Vec<Face> {
    let corner = |(k, end): (u32, usize)| {
        let (sin, cos) = (std::f64::consts::TAU * f64::from(k % 96) / 96.0).sin_cos();
        DVec3::new(radius * cos, radius * sin, ends[end])
    };
    (0..96).map(|k| [(k, 0), (k + 1, 0), (k + 1, 1), (k, 1)].map(corner).into()).collect()
}

/// Starts the scene `text`, whose first solid has `faces` for its shape.
pub(crate) fn start_with_mesh(context: &CheckContext, text: &str, faces: &[Face]) -> Result<Simulation> {
    let mut obj = String::new();
    for face in faces {
        face.iter().for_each(|DVec3 { x, y, z }| writeln!(obj, "v {x} {y} {z}").expect("a string has room"));
        obj += "f -4 -3 -2 -1\n";
    }
    let written = tempfile::Builder::new().suffix(".obj").tempfile();
    let file = written
        .and_then(|file| std::fs::write(&file, obj).map(|()| file))
        .map_err(|cause| Error::cannot_write(&std::env::temp_dir(), cause))?;
    let mesh = format!("solid.0.shape.mesh={:?}", file.path());
    context.start_scene(endless_scene(text)?, &[&mesh])
}
