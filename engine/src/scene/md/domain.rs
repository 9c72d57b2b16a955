//! Reads the `[box]` of a molecular scene. What it omits comes from the imported file or from the fills.

use std::f64::consts::SQRT_2;

use glam::{DMat3, DVec3};

use super::import::ImportedFile;
use crate::base::diagnostic::Key;
use crate::base::units::QuantityKind;
use crate::io::structure::{Structure, WallPresence};
use crate::md::model::{FillPlacement, MdFill};
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::{AXES, BoundaryKind, Domain};

const BOUNDARY_CHOICES: [(&str, BoundaryKind); 3] =
    [("periodic", BoundaryKind::Periodic), ("open", BoundaryKind::Open), ("wall", BoundaryKind::Wall)];
/// The triclinic cells that are equivalent to these shapes, as in GROMACS: the diagonal and the tilt factors,
/// for a distance of 1 between periodic images.  The long number is √6.
const SHAPES: [(&str, [DVec3; 2]); 2] = [
    (
        "truncated_octahedron",
        [
            DVec3::new(1.0, 2.0 * SQRT_2 / 3.0, 2.449_489_742_783_178 / 3.0),
            DVec3::new(1.0 / 3.0, -1.0 / 3.0, SQRT_2 / 3.0),
        ],
    ),
    ("rhombic_dodecahedron", [DVec3::new(1.0, 1.0, SQRT_2 / 2.0), DVec3::new(0.0, 0.5, 0.5)]),
];
/// The largest ratio of a box edge to the box's width across it. A more skewed box would need more bits
/// than the neighbor search has.
const MAX_SKEW: f64 = 20.0;

/// The contents of `[box]`, before the imported file and the fills complete them.
pub(super) struct BoxInput<'a> {
    section: Section<'a>,
    /// `None` if any value is invalid.
    values: Option<BoxValues>,
}

struct BoxValues {
    sides: [Option<[BoundaryKind; 2]>; 3],
    size: Option<DVec3>,
    origin: Option<DVec3>,
    /// The tilt factors xy, xz and yz, as in LAMMPS.
    tilt: [f64; 3],
}

impl<'a> BoxInput<'a> {
    /// Also sets the reader's number of dimensions, so it must run before any vector is read.
    pub(super) fn read(root: &Section<'a>) -> Option<Self> {
        let section = root.section("box", &["dimensions", "boundary", "size", "origin", "tilt", "shape"]);
        let listed = |entry: Option<Entry<'a>>| entry.filter(Entry::is_list)?.list();
        let first_cells =
            || listed(root.get("fill"))?.first().filter(|fill| fill.is_table())?.table()?.get("cells");
        let is_2d = listed(section.get("size").or_else(first_cells)).is_some_and(|size| size.len() == 2);
        let dimensions = section
            .optional("dimensions", |dimensions| dimensions.integer(2, 3))?
            .unwrap_or(if is_2d { 2 } else { 3 }) as usize;
        root.reader.dimensions.set(dimensions);

        let sides = section.optional("boundary", |boundary| {
            crate::scene::boundary::read(boundary, dimensions, &BOUNDARY_CHOICES)
        });
        let size = section.optional("size", |size| {
            if size.is_list() { size.components(Entry::length) } else { size.length().map(DVec3::splat) }
        });
        let origin = section.optional("origin", |origin| origin.vector(QuantityKind::LENGTH));
        let names = &["xy", "xz", "yz"][..2 * dimensions - 3];
        let tilts = section.section("tilt", names);
        let tilt = ["xy", "xz", "yz"].map(|name| {
            tilts
                .get(name)
                .filter(|_| names.contains(&name))
                .and_then(|tilt| tilt.quantity(QuantityKind::LENGTH, Sign::Any))
                .unwrap_or(0.0)
        });
        if section.get("size").is_none() {
            section.forbid(&["tilt", "shape"], "without `size`");
        }
        let (size, tilt) = match section.get("shape").zip(section.get("size")) {
            Some((shape, edge)) if edge.is_list() || dimensions == 2 || section.get("tilt").is_some() => (
                shape.reject(
                    "`shape` needs three dimensions, a single length as `size`, and no `tilt`",
                    "give the distance between periodic images as `size`",
                ),
                tilt,
            ),
            Some((shape, _)) => match shape.choice(&SHAPES).zip(size.flatten()) {
                Some(([widths, tilts], edge)) => (Some(Some(widths * edge)), (tilts * edge).into()),
                None => (None, tilt),
            },
            None => (size, tilt),
        };
        let values =
            (|| Some(BoxValues { sides: sides?.unwrap_or_default(), size: size?, origin: origin?, tilt }))();
        Some(Self { section, values })
    }

    /// Builds the box. Its size is `box.size`, or else the imported file's, or else that of the fills'
    /// `cells`. Along open axes it may be just the bounding box of the particles.
    pub(super) fn domain(&self, imported: Option<&ImportedFile>, fills: &[MdFill]) -> Option<Domain> {
        let BoxValues { sides, size, origin, tilt: [xy, xz, yz] } = self.values.as_ref()?;
        let reader = self.section.reader;
        let dimensions = reader.dimensions.get();
        let file = imported.map(|imported| &imported.structure);
        let stated = size.map(|size| {
            DMat3::from_cols(DVec3::X * size.x, DVec3::new(*xy, size.y, 0.0), DVec3::new(*xz, *yz, size.z))
        });
        let cell = stated
            .or(file.and_then(|file| file.cell))
            .or_else(|| size_of_lattice_cells(fills).map(DMat3::from_diagonal));
        let is_periodic_by_default = |axis: usize| match file {
            Some(file) if file.cell.is_some() => file.periodic.is_none_or(|periodic| periodic[axis]),
            Some(_) => cell.is_some(),
            None => true,
        };
        if let Some(file) = file.filter(|file| file.cell.is_some()) {
            self.require_unstated_keys(file, size.is_some(), sides)?;
        }
        let sides: [[BoundaryKind; 2]; 3] = std::array::from_fn(|axis| match sides[axis] {
            _ if axis >= dimensions => [BoundaryKind::Open; 2],
            Some(sides) => sides,
            None => {
                [if is_periodic_by_default(axis) { BoundaryKind::Periodic } else { BoundaryKind::Open }; 2]
            }
        });

        let mut origin = origin.or(file.map(|file| file.origin)).unwrap_or(DVec3::ZERO);
        let mut cell = cell.unwrap_or(DMat3::ZERO);
        let mut sized = true;
        for axis in 0..dimensions {
            if cell.col(axis) != DVec3::ZERO {
                continue;
            }
            let (low, high) = bounding_box(imported, fills);
            if sides[axis] != [BoundaryKind::Open; 2] || !(high - low)[axis].is_finite() {
                let help = "give `size` in [box], or `cells` in a lattice fill; only a box that is open on all sides needs neither";
                return reader.report_missing(
                    self.section.key.join("size"),
                    "the box has no size".into(),
                    help,
                );
            }
            (origin[axis], cell.col_mut(axis)[axis], sized) =
                (low[axis], (high - low)[axis].max(1.0) * (1.0 + 1e-9), false);
        }
        if dimensions == 2 {
            (origin.z, cell.x_axis.z, cell.y_axis.z, cell.z_axis) = (0.0, 0.0, 0.0, DVec3::Z);
        }
        self.check_shape(Domain::new(dimensions, origin, cell, sides, sized))
    }

    /// Requires `dimensions` or `boundary` where the imported file has a box but leaves them ambiguous.
    fn require_unstated_keys(
        &self,
        file: &Structure,
        has_size: bool,
        sides: &[Option<[BoundaryKind; 2]>; 3],
    ) -> Option<()> {
        let reader = self.section.reader;
        let periodic = file.periodic.unwrap_or([true; 3]);
        let moves_in_a_plane = !periodic[2]
            && file.ranks.sum(file.velocities.len()) > 2
            && file.ranks.any(file.velocities.iter().any(|&velocity| velocity != DVec3::ZERO))
            && !file.ranks.any(file.velocities.iter().any(|velocity| velocity.z != 0.0));
        let is_2d =
            moves_in_a_plane || file.cell.is_some_and(|cell| cell.z_axis == DVec3::ZERO && periodic[2]);
        if is_2d && !has_size && self.section.get("dimensions").is_none() {
            let help = "set `dimensions = 2` in [box], or 3 to let the atoms leave their plane";
            return reader.report_missing(
                self.section.key.join("dimensions"),
                "the imported file seems to have two dimensions".into(),
                help,
            );
        }
        let open = (0..reader.dimensions.get()).filter(|&axis| !periodic[axis] && sides[axis].is_none());
        let open = open.map(|axis| AXES[axis]).collect::<Vec<_>>().join(", ");
        let cause = match file.walls {
            _ if open.is_empty() || reader.is_from_first_release() => return Some(()),
            WallPresence::Absent => return Some(()),
            WallPresence::Present => "the imported run had walls",
            WallPresence::Unknown => "the imported file does not say whether it had walls",
        };
        reader.report_missing(
            self.section.key.join("boundary"),
            format!("{cause}, and the scene does not give the boundary along {open}"),
            "set `box.boundary`, such as { z = \"wall\" } or { z = \"open\" }; [wall] is not imported, so repeat it in this scene",
        )
    }

    fn check_shape(&self, domain: Domain) -> Option<Domain> {
        let key = if self.section.get("size").is_some() {
            self.section.key.join("tilt")
        } else {
            Key::new("import.file")
        };
        let reject = |message: String, help: &str| self.section.reader.report(key.diagnostic(message, help));
        for axis in 0..domain.dimensions {
            let edge = domain.cell.col(axis);
            let name = AXES[axis];
            let is_orthogonal = edge == DVec3::AXES[axis] * edge[axis].abs() && domain.cell.row(axis) == edge;
            if !domain.is_periodic(axis) && !is_orthogonal {
                return reject(
                    format!("the box is tilted along {name}, which is not periodic"),
                    "a tilt factor must involve only periodic axes",
                );
            }
            if domain.width(axis).is_nan() || domain.width(axis) * MAX_SKEW < edge.length() {
                return reject(
                    format!("the box is too skewed: it is nearly flat across its {name} edge"),
                    "use the equivalent cell with the least tilt",
                );
            }
        }
        Some(domain)
    }
}

/// The size of the smallest box that holds the lattice `cells` of every fill.
fn size_of_lattice_cells(fills: &[MdFill]) -> Option<DVec3> {
    let size = |fill: &MdFill| match &fill.placement {
        FillPlacement::Lattice(block) => {
            Some((block.cells? + block.offset.max(DVec3::ZERO)) * block.lattice.cell(block.constant))
        }
        _ => None,
    };
    fills.iter().filter_map(size).reduce(DVec3::max)
}

/// The lower and upper corners of the axis-aligned box around all listed particles and fill regions.
fn bounding_box(imported: Option<&ImportedFile>, fills: &[MdFill]) -> (DVec3, DVec3) {
    let listed = fills.iter().filter_map(|fill| {
        if let FillPlacement::ListedAtoms(listed) = &fill.placement { listed.bounds } else { None }
    });
    let points = listed.chain(imported.map(ImportedFile::bounding_box)).filter(|(low, high)| low.x <= high.x);
    let regions = fills
        .iter()
        .filter(|fill| !matches!(fill.placement, FillPlacement::ListedAtoms(_)))
        .map(|fill| fill.region.bounds());
    points.chain(regions).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}
