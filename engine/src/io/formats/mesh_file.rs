//! Reads the triangles of STL files, binary or text, and of Wavefront OBJ files. Normals are ignored.

use std::io::Read;
use std::path::Path;

use glam::{DVec2, DVec3, Vec3};

use super::lines::LineReader;
use super::text::{extension, open_bytes, open_text, read_error, uncompressed_name};
use crate::base::diagnostic::Diagnostic;
use crate::base::text::{counted, grouped, quoted};
use crate::space::mesh::Triangle;

const MAX_TRIANGLES: usize = 5_000_000;
/// The most vertices that a face of an OBJ file may have.
const MAX_FACE_VERTICES: usize = 1000;
const STL_HEADER_BYTES: usize = 84;
const STL_FACET_BYTES: usize = 50;

pub(crate) fn is_mesh(path: &Path) -> bool {
    ["stl", "obj"].contains(&&*extension(uncompressed_name(path)))
}

pub(crate) fn read(path: &Path) -> Result<Vec<Triangle>, Diagnostic> {
    let invalid =
        |message: &str, help: &str| Err(Diagnostic::new(format!("{}: {message}", path.display()), help));
    let triangles = match &*extension(uncompressed_name(path)) {
        "obj" => read_obj(LineReader::open(path)?)?,
        "stl" => read_stl(path)?,
        _ => {
            return invalid(
                "this is not a supported mesh format",
                "use an STL or OBJ file, with that extension",
            );
        }
    };
    match triangles.len() {
        0 => invalid("the file has no triangles", "export the surface as STL or OBJ"),
        _ if triangles
            .as_flattened()
            .iter()
            .any(|corner| !corner.is_finite() || corner.abs().max_element() > 1e15) =>
        {
            invalid("a vertex has a coordinate that is not finite, or exceeds 1e15", "export the mesh again")
        }
        count if count > MAX_TRIANGLES => invalid(
            &format!("the mesh has more than {} triangles", grouped(MAX_TRIANGLES as u64)),
            "simplify it",
        ),
        _ => Ok(triangles),
    }
}

fn read_stl(path: &Path) -> Result<Vec<Triangle>, Diagnostic> {
    let failed = |error| read_error(path.display(), &error);
    // Binary files often start with "solid" too. But their triangle count has a zero byte, and text has none.
    let mut start = Vec::new();
    open_text(path)?.take(4 * STL_HEADER_BYTES as u64).read_to_end(&mut start).map_err(failed)?;
    if !start.contains(&0) {
        return read_text_stl(LineReader::open(path)?);
    }
    let mut bytes = Vec::new();
    let limit = (STL_HEADER_BYTES + STL_FACET_BYTES * (MAX_TRIANGLES + 1)) as u64;
    open_bytes(path)?.take(limit).read_to_end(&mut bytes).map_err(failed)?;
    let declared = bytes
        .get(80..STL_HEADER_BYTES)
        .map_or(1, |count| bytemuck::pod_read_unaligned::<u32>(count).to_le() as usize);
    let facets = bytes.get(STL_HEADER_BYTES..).unwrap_or(&[]).as_chunks::<STL_FACET_BYTES>().0;
    if facets.len() < declared.min(MAX_TRIANGLES + 1) {
        let message = format!(
            "{} is truncated: it declares {} and has {}",
            path.display(),
            counted(declared as u64, "triangle"),
            grouped(facets.len() as u64)
        );
        return Err(Diagnostic::new(message, "export or copy it again"));
    }
    let number = |facet: &[u8], k: usize| {
        f32::from_bits(bytemuck::pod_read_unaligned::<u32>(&facet[4 * k..4 * k + 4]).to_le())
    };
    let corner = |facet: &[u8], k: usize| {
        Vec3::from_array([0, 1, 2].map(|axis| number(facet, 3 * k + axis))).as_dvec3()
    };
    Ok(facets.iter().take(declared).map(|facet| [1, 2, 3].map(|k| corner(facet, k))).collect())
}

fn read_text_stl(mut lines: LineReader) -> Result<Vec<Triangle>, Diagnostic> {
    let mut triangles = Vec::new();
    let mut corners = Vec::new();
    let mut is_open = false;
    while lines.advance()? && triangles.len() <= MAX_TRIANGLES {
        let words: Vec<_> = lines.text().split_whitespace().collect();
        match (&*words.first().map_or(String::new(), |word| word.to_lowercase()), words.len()) {
            ("vertex", 4) => corners.push(lines.vector(&words[1..])?),
            ("endloop", _) if corners.len() == 3 => {
                triangles.extend(<Triangle>::try_from(std::mem::take(&mut corners)))
            }
            ("solid" | "facet" | "outer" | "endfacet", _) if corners.is_empty() => is_open = true,
            ("endsolid", _) => is_open = false,
            ("" | "color", _) => {}
            _ => {
                return Err(lines.error(
                    format!("{} does not belong here in an STL file", quoted(lines.text())),
                    "the file may be damaged or truncated: export it again",
                ));
            }
        }
    }
    if is_open && triangles.len() <= MAX_TRIANGLES {
        return Err(lines.error("the file is truncated: it has no `endsolid`", "export or copy it again"));
    }
    Ok(triangles)
}

fn read_obj(mut lines: LineReader) -> Result<Vec<Triangle>, Diagnostic> {
    let mut vertices = Vec::<DVec3>::new();
    let mut triangles = Vec::new();
    let mut statement = String::new();
    while lines.advance_to_content()? && triangles.len() <= MAX_TRIANGLES {
        statement.push_str(lines.content());
        if statement.ends_with('\\') {
            statement.replace_range(statement.len() - 1.., " ");
            continue;
        }
        let words: Vec<_> = statement.split_whitespace().collect();
        let corner = |word: &&str| {
            let number: i64 =
                lines.integer(word.split('/').next().unwrap_or(""), "the number of a vertex")?;
            let index =
                usize::try_from(if number < 0 { vertices.len() as i64 + number } else { number - 1 }).ok();
            index.and_then(|index| vertices.get(index).copied()).ok_or_else(|| {
                lines
                    .error(format!("there is no vertex {number}"), "the file may be damaged: export it again")
            })
        };
        match (words[0], words.len() - 1) {
            ("v", 3..) => vertices.push(lines.vector(&words[1..])?),
            ("f", 3..=MAX_FACE_VERTICES) => {
                triangulate(words[1..].iter().map(corner).collect::<Result<_, _>>()?, &mut triangles)
            }
            ("v" | "f", _) => {
                return Err(lines.error(
                    format!("a vertex needs 3 coordinates, and a face 3 to {MAX_FACE_VERTICES} vertices"),
                    "the file may be truncated: export it again",
                ));
            }
            _ => {}
        }
        statement.clear();
    }
    Ok(triangles)
}

/// Triangulates a polygon, which may be concave, by ear clipping.
fn triangulate(mut corners: Vec<DVec3>, triangles: &mut Vec<Triangle>) {
    let normal = (1..corners.len() - 1)
        .map(|k| (corners[k] - corners[0]).cross(corners[k + 1] - corners[0]))
        .sum::<DVec3>()
        .normalize_or(DVec3::Z);
    let (u, v) = normal.any_orthonormal_pair();
    let flat = |point: DVec3| DVec2::new(point.dot(u), point.dot(v));
    let orientation = |a: DVec3, b: DVec3, c: DVec3| (flat(b) - flat(a)).perp_dot(flat(c) - flat(a));
    while corners.len() >= 3 {
        let ear = |k: usize| [k, k + 1, k + 2].map(|k| corners[k % corners.len()]);
        let is_ear = |&k: &usize| {
            let [a, b, c] = ear(k);
            let intrudes = |&p: &DVec3| {
                ![a, b, c].contains(&p)
                    && orientation(a, b, p) >= 0.0
                    && orientation(b, c, p) >= 0.0
                    && orientation(c, a, p) >= 0.0
            };
            orientation(a, b, c) > 0.0 && !corners.iter().any(intrudes)
        };
        let k = (0..corners.len()).find(is_ear).unwrap_or(0);
        triangles.push(ear(k));
        corners.remove((k + 1) % corners.len());
    }
}
