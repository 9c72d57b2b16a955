//! VTK's XML formats (docs.vtk.org, "VTK File Formats"): particles as `.vtp`, and a time series of them as `.pvd`.

use std::io::{self, Write};

use crate::frame::Frame;

struct Array {
    attributes: String,
    bytes: Vec<u8>,
}

fn floats(name: &str, components: usize, values: &[f64]) -> Array {
    let attributes = format!(r#"type="Float32" Name="{name}" NumberOfComponents="{components}""#);
    Array { attributes, bytes: values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect() }
}

fn wholes(name: &str, values: impl Iterator<Item = u32>) -> Array {
    Array {
        attributes: format!(r#"type="UInt32" Name="{name}""#),
        bytes: values.flat_map(u32::to_le_bytes).collect(),
    }
}

/// Each point is a vertex cell, without which ParaView would draw nothing.
fn write_points(out: &mut impl Write, time: f64, points: &[[f64; 3]], data: Vec<Array>) -> io::Result<()> {
    let (count, mut offset) = (points.len() as u32, 0);
    writeln!(out, r#"<?xml version="1.0"?>"#)?;
    writeln!(
        out,
        r#"<VTKFile type="PolyData" version="1.0" byte_order="LittleEndian" header_type="UInt64"><PolyData>"#
    )?;
    writeln!(
        out,
        r#"<FieldData><DataArray type="Float64" Name="TimeValue" NumberOfTuples="1" format="ascii">{time}</DataArray></FieldData>"#
    )?;
    writeln!(out, r#"<Piece NumberOfPoints="{count}" NumberOfVerts="{count}">"#)?;
    let cells = vec![wholes("connectivity", 0..count), wholes("offsets", 1..count + 1)];
    let groups = [
        ("PointData", data),
        ("Points", vec![floats("position", 3, points.as_flattened())]),
        ("Verts", cells),
    ];
    for (tag, arrays) in &groups {
        writeln!(out, "<{tag}>")?;
        for array in arrays {
            writeln!(out, r#"<DataArray {} format="appended" offset="{offset}"/>"#, array.attributes)?;
            offset += 8 + array.bytes.len();
        }
        writeln!(out, "</{tag}>")?;
    }
    write!(out, "</Piece></PolyData>\n<AppendedData encoding=\"raw\">_")?;
    for array in groups.iter().flat_map(|group| &group.1) {
        out.write_all(&(array.bytes.len() as u64).to_le_bytes())?;
        out.write_all(&array.bytes)?;
    }
    writeln!(out, "\n</AppendedData></VTKFile>")
}

pub(crate) fn write(out: &mut impl Write, frame: &Frame) -> io::Result<()> {
    let mut data =
        vec![floats("velocity", 3, frame.velocities.as_flattened()), wholes("id", frame.ids.iter().copied())];
    data.extend(frame.fields.iter().map(|(name, values)| floats(name, 1, values)));
    if frame.fields.is_empty() {
        data.extend([
            floats("force", 3, frame.forces.as_flattened()),
            wholes("species", frame.species.iter().copied()),
        ]);
    }
    write_points(out, frame.time, &frame.positions, data)
}

/// Points on the surfaces of the frame's solids.
pub(crate) fn write_solids(out: &mut impl Write, frame: &Frame) -> io::Result<()> {
    let owners = frame.solids.iter().zip(0..).flat_map(|(points, solid)| points.iter().map(move |_| solid));
    write_points(out, frame.time, &frame.solids.concat(), vec![wholes("solid", owners)])
}

/// A series' index is `INDEX_START`, an entry for each file, and `INDEX_END`.
pub(crate) const INDEX_START: &str =
    "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\"><Collection>\n";
pub(crate) const INDEX_END: &str = "</Collection></VTKFile>\n";

pub(crate) fn index_entry(time: f64, part: usize, file: &str) -> String {
    let file = file.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;");
    format!("<DataSet timestep=\"{time}\" part=\"{part}\" file=\"{file}\"/>\n")
}
