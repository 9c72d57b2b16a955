//! VTK's XML formats (docs.vtk.org, "VTK File Formats"): particles and surfaces as `.vtp`, and a time series as `.pvd`.
//! The reader handles only the layout that the writer here produces.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::aligned_frame::AlignedFrame;
use super::format::{FLUID_FIELDS, Format};
use super::free_surface;
use super::output::Array;
use super::surface_pressure::{placed_points, surface_pressures};
use crate::api::frame::pieces::MeshPieces;
use crate::api::frame::{Frame, SolidSurface};
use crate::base::diagnostic::Diagnostic;
use crate::base::units::Units;
use crate::io::files::open_file;
use crate::space::mesh::IndexedMesh;

/// A `<DataArray>` element, whose values are appended to the file as raw bytes.
struct DataArray<'a> {
    attributes: String,
    values: Array<'a>,
}

fn floats<'a>(name: &str, components: usize, values: Array<'a>) -> DataArray<'a> {
    DataArray {
        attributes: format!(r#"type="Float32" Name="{name}" NumberOfComponents="{components}""#),
        values,
    }
}

fn vectors<'a>(name: &str, frame: &'a Frame, column: fn(&Frame) -> &[[f64; 3]]) -> DataArray<'a> {
    floats(name, 3, Array::of_particles(frame, move |piece, k| column(piece)[k].map(|part| part as f32)))
}

/// Single precision would round map coordinates to several centimeters, so positions are in double precision
/// whenever the points lie farther from the origin than their own extent warrants.
fn positions(frame: &Frame) -> DataArray<'_> {
    let (low, high) = AlignedFrame::new(frame, Format::Vtp, Units::Si).extent();
    if frame.count() == 0 || low.abs().max(high.abs()).max_element() <= 4.0 * (high - low).max_element() {
        return vectors("position", frame, Frame::positions);
    }
    DataArray {
        attributes: r#"type="Float64" Name="position" NumberOfComponents="3""#.into(),
        values: Array::of_particles(frame, |piece, k| piece.positions[k]),
    }
}

fn integers<'a>(name: &str, values: Array<'a>) -> DataArray<'a> {
    DataArray { attributes: format!(r#"type="UInt32" Name="{name}""#), values }
}

/// `count` numbers from `first` on, `step` apart.
fn sequence(first: usize, step: usize, count: usize) -> Array<'static> {
    const PART: usize = 1 << 16;
    let part =
        move |start: usize| (start..count.min(start + PART)).map(|k| (first + k * step) as u32).collect();
    Array::in_parts(count, (0..count).step_by(PART).map(part))
}

/// The cells of one kind, each with `width` points.
struct Cells {
    kind: &'static str,
    width: usize,
    points: Array<'static>,
}

impl Cells {
    fn count(&self) -> usize {
        self.points.bytes as usize / size_of::<u32>() / self.width
    }

    fn arrays(self) -> Vec<DataArray<'static>> {
        let ends = sequence(self.width, self.width, self.count());
        vec![integers("connectivity", self.points), integers("offsets", ends)]
    }
}

fn write_mesh(out: &mut impl Write, time: f64, mesh: IndexedMesh, data: Vec<DataArray>) -> io::Result<()> {
    let cells = vec![
        Cells { kind: "Lines", width: 2, points: Array::new(mesh.segments) },
        Cells { kind: "Polys", width: 3, points: Array::new(mesh.triangles) },
    ];
    write_file(
        out,
        &Frame { time, positions: bytemuck::cast_vec(mesh.points), ..Frame::empty() },
        cells,
        data,
    )
}

/// Writes a `.vtp` file with the time and the positions of a frame.
fn write_file(
    out: &mut impl Write,
    frame: &Frame,
    cells: Vec<Cells>,
    data: Vec<DataArray>,
) -> io::Result<()> {
    let time = frame.time;
    let mut offset = 0;
    writeln!(out, r#"<?xml version="1.0"?>"#)?;
    writeln!(
        out,
        r#"<VTKFile type="PolyData" version="1.0" byte_order="LittleEndian" header_type="UInt64"><PolyData>"#
    )?;
    writeln!(
        out,
        r#"<FieldData><DataArray type="Float64" Name="TimeValue" NumberOfTuples="1" format="ascii">{time}</DataArray></FieldData>"#
    )?;
    let counts: String =
        cells.iter().map(|cells| format!(r#" NumberOf{}="{}""#, cells.kind, cells.count())).collect();
    writeln!(out, r#"<Piece NumberOfPoints="{}"{counts}>"#, frame.count())?;
    let mut groups = vec![("PointData", data), ("Points", vec![positions(frame)])];
    groups.extend(cells.into_iter().map(|cells| (cells.kind, cells.arrays())));
    for (tag, arrays) in &groups {
        writeln!(out, "<{tag}>")?;
        for array in arrays {
            writeln!(out, r#"<DataArray {} format="appended" offset="{offset}"/>"#, array.attributes)?;
            offset += 8 + array.values.bytes;
        }
        writeln!(out, "</{tag}>")?;
    }
    write!(out, "</Piece></PolyData>\n<AppendedData encoding=\"raw\">_")?;
    for array in groups.into_iter().flat_map(|group| group.1) {
        out.write_all(&array.values.bytes.to_le_bytes())?;
        array.values.write_to(out)?;
    }
    writeln!(out, "\n</AppendedData></VTKFile>")
}

/// Writes the frame's particles as a `.vtp` file.
pub fn write(out: &mut impl Write, frame: &Frame) -> io::Result<()> {
    let mut data = vec![
        vectors("velocity", frame, Frame::velocities),
        integers("id", Array::of_particles(frame, |piece, k| piece.ids[k])),
    ];
    let field = |number: usize| Array::of_particles(frame, move |piece, k| piece.fields[number].1[k] as f32);
    data.extend(frame.fields.iter().enumerate().map(|(number, (name, _))| floats(name, 1, field(number))));
    if frame.fields.is_empty() {
        data.extend([
            vectors("force", frame, Frame::forces),
            integers("species", Array::of_particles(frame, |piece, k| piece.species[k])),
        ]);
    }
    // Each point is also a vertex cell, without which ParaView would draw nothing.
    write_file(
        out,
        frame,
        vec![Cells { kind: "Verts", width: 1, points: sequence(0, 1, frame.count()) }],
        data,
    )
}

/// Writes the surfaces of the frame's solids, ropes and cloths. Each point has the index of its own, and the pressure.
pub fn write_solids(out: &mut impl Write, frame: &Frame) -> io::Result<()> {
    let mut all = IndexedMesh::default();
    for surface in &frame.solids {
        let first = all.points.len() as u32;
        all.points.extend(placed_points(surface));
        all.triangles
            .extend(surface.mesh.triangles.iter().map(|corners| corners.map(|corner| first + corner)));
        all.segments.extend(surface.mesh.segments.iter().map(|ends| ends.map(|end| first + end)));
    }
    let owners = frame
        .solids
        .iter()
        .zip(0..)
        .flat_map(|(surface, solid)| surface.mesh.points.iter().map(move |_| solid));
    write_mesh(
        out,
        frame.time,
        all,
        vec![
            integers("solid", Array::new::<u32>(owners)),
            floats(
                "pressure",
                1,
                Array::new(surface_pressures(frame).into_iter().map(|pressure| pressure as f32)),
            ),
        ],
    )
}

/// Writes a closed mesh around the frame's fluid.
pub fn write_free_surface(out: &mut impl Write, frame: &Frame) -> io::Result<()> {
    let MeshPieces { points, triangle_count, triangles } =
        free_surface::of_frame(frame).map_err(io::Error::other)?;
    let cells = Cells { kind: "Polys", width: 3, points: Array::in_parts(triangle_count, triangles) };
    write_file(out, &Frame { time: frame.time, ..points }, vec![cells], Vec::new())
}

/// A `.pvd` file is `INDEX_START`, an [`index_entry`] for each file of the series, and `INDEX_END`.
pub(super) const INDEX_START: &str =
    "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\"><Collection>\n";
pub(super) const INDEX_END: &str = "</Collection></VTKFile>\n";

/// One line of a `.pvd` file. `part` is 0 for the particles, 1 for the solids and 2 for the free surface.
pub fn index_entry(time: f64, part: usize, file: &str) -> String {
    let file = file.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    format!("<DataSet timestep=\"{time}\" part=\"{part}\" file=\"{file}\"/>\n")
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    open_file(path)?.read_to_end(&mut bytes).map_err(|_| unsupported_layout(path))?;
    Ok(bytes)
}

fn unsupported_layout(path: &Path) -> Diagnostic {
    Diagnostic::new(
        format!("{} is truncated, or was not written by Meniscus", path.display()),
        "open other VTK files with ParaView",
    )
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    tag.split_once(&format!(" {name}=\""))?.1.split('"').next()
}

/// One frame of a series, and the `.vtp` files that hold it.
pub(super) struct SeriesEntry {
    pub time: f64,
    pub particles: PathBuf,
    pub solids: Option<PathBuf>,
}

impl SeriesEntry {
    /// Reads the particles and the solids into one frame.
    pub(super) fn read(&self) -> Result<Frame, Diagnostic> {
        let solids = self.solids.as_deref().map(read).transpose()?.unwrap_or_else(Frame::empty).solids;
        Ok(Frame { solids, ..read(&self.particles)? })
    }
}

/// Reads a `.pvd` file. A series without frames is an error.
pub(super) fn read_index(path: &Path) -> Result<Vec<SeriesEntry>, Diagnostic> {
    let text = String::from_utf8_lossy(&read_bytes(path)?).into_owned();
    let mut frames = Vec::<SeriesEntry>::new();
    for tag in text.split('<').filter(|tag| tag.starts_with("DataSet ")) {
        let time = attribute(tag, "timestep")
            .and_then(|time| time.parse().ok())
            .filter(|time: &f64| time.is_finite());
        let (time, name) = time.zip(attribute(tag, "file")).ok_or_else(|| unsupported_layout(path))?;
        let file =
            path.with_file_name(name.replace("&quot;", "\"").replace("&lt;", "<").replace("&amp;", "&"));
        match frames.last_mut() {
            Some(frame) if attribute(tag, "part") == Some("1") => frame.solids = Some(file),
            Some(_) if attribute(tag, "part") == Some("2") => {}
            _ => frames.push(SeriesEntry { time, particles: file, solids: None }),
        }
    }
    if frames.is_empty() { Err(unsupported_layout(path)) } else { Ok(frames) }
}

/// Reads a `.vtp` file of particles, or of the surfaces of solids.
pub(super) fn read(path: &Path) -> Result<Frame, Diagnostic> {
    parse(&read_bytes(path)?).ok_or_else(|| unsupported_layout(path))
}

fn parse(bytes: &[u8]) -> Option<Frame> {
    const START: &[u8] = b"<AppendedData encoding=\"raw\">_";
    let at = bytes.windows(START.len()).take(1 << 16).position(|window| window == START)?;
    let head = std::str::from_utf8(&bytes[..at]).ok()?;
    let data = &bytes[at + START.len()..];
    let count: usize = attribute(head, "NumberOfPoints")?.parse().ok()?;
    let tag = |name: &str| head.split('<').find(|tag| attribute(tag, "Name") == Some(name));
    let words = |name: &str, components: usize| -> Option<&[[u8; 4]]> {
        let (length, rest) =
            data.get(attribute(tag(name)?, "offset")?.parse().ok()?..)?.split_first_chunk()?;
        let expected =
            count.checked_mul(4 * components).filter(|&bytes| bytes as u64 == u64::from_le_bytes(*length))?;
        Some(rest.get(..expected)?.as_chunks().0)
    };
    let reals = |name, components| -> Option<Vec<f64>> {
        if attribute(tag(name)?, "type") == Some("Float64") {
            let doubles = words(name, 2 * components)?.as_flattened().as_chunks().0;
            return Some(doubles.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect());
        }
        Some(words(name, components)?.iter().map(|&word| f32::from_le_bytes(word).into()).collect())
    };
    let vectors = |name| reals(name, 3).map(|all| all.as_chunks::<3>().0.to_vec());
    let integers =
        |name| words(name, 1).map(|all| all.iter().map(|&word| u32::from_le_bytes(word)).collect::<Vec<_>>());
    let positions = vectors("position")
        .filter(|all| all.as_flattened().iter().all(|coordinate| coordinate.is_finite()))?;
    if let Some(owners) = integers("solid") {
        // Version 0.1.0 wrote the points alone.
        let cells = |kind: &str| -> Option<Vec<u32>> {
            let (length, rest) = data
                .get(attribute(head.split_once(kind)?.1, "offset")?.parse().ok()?..)?
                .split_first_chunk()?;
            let bytes = rest.get(..usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
            Some(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
        };
        let [segments, triangles] = ["<Lines>", "<Polys>"].map(|kind| cells(kind).unwrap_or_default());
        let solids = split_by_owner(&positions, &owners, segments.as_chunks().0, triangles.as_chunks().0)?;
        return Some(Frame {
            solids: solids.into_iter().map(SolidSurface::at_rest).collect(),
            ..Frame::empty()
        });
    }
    Some(Frame {
        time: head.split_once(r#"format="ascii">"#)?.1.split('<').next()?.parse().ok()?,
        species: integers("species").unwrap_or(vec![0; count]),
        velocities: vectors("velocity")?,
        ids: integers("id")?,
        fields: FLUID_FIELDS.into_iter().filter_map(|name| Some((name, reals(name, 1)?))).collect(),
        positions,
        ..Frame::empty()
    })
}

/// The mesh of each solid. `None` if an index is out of range, or a cell spans two solids.
fn split_by_owner(
    points: &[[f64; 3]],
    owners: &[u32],
    segments: &[[u32; 2]],
    triangles: &[[u32; 3]],
) -> Option<Vec<IndexedMesh>> {
    const MAX_SOLIDS: u32 = 100_000;
    let count = owners.last().map_or(0, |&last| last.min(MAX_SOLIDS) as usize + 1);
    let mut meshes = vec![IndexedMesh::default(); count];
    let mut ranks = Vec::with_capacity(points.len());
    for (&point, &owner) in points.iter().zip(owners) {
        let own = &mut meshes.get_mut(owner as usize)?.points;
        ranks.push(own.len() as u32);
        own.push(point.into());
    }
    let owner_of = |cell: &[u32]| {
        let owner = owners.get(cell[0] as usize)?;
        cell.iter().all(|&point| owners.get(point as usize) == Some(owner)).then_some(*owner as usize)
    };
    for ends in segments {
        meshes[owner_of(ends)?].segments.push(ends.map(|end| ranks[end as usize]));
    }
    for corners in triangles {
        meshes[owner_of(corners)?].triangles.push(corners.map(|corner| ranks[corner as usize]));
    }
    Some(meshes)
}
