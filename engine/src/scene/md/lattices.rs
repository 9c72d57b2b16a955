//! Reads the lattice of a fill: a named one or the user's own, and its orientation, vacancies and grains.

use glam::{DMat3, DVec3, IVec3};

use crate::base::text::{grouped, one_of};
use crate::base::units::QuantityKind;
use crate::md::model::Vacancies;
use crate::scene::reader::{Entry, Section, Sign};
use crate::space::lattice::BasisSite;
use crate::space::orientation::{MAX_CELL_SITES, OrientationFault, UnitCell};
use crate::space::{AXES, Lattice};

const MAX_BASIS_SITES: usize = 1000;
const MAX_MILLER_INDEX: i64 = 200;

/// The names that suit the box, for messages.
pub(super) fn fitting_names(dimensions: usize) -> String {
    let fitting = Lattice::all().into_iter().filter(|lattice| lattice.dimensions == dimensions);
    one_of(&Vec::from_iter(fitting.map(|lattice| lattice.name).chain(["random"])))
}

/// Reads a fill's `lattice`, which is `entry`. Returns `Some(None)` for a random fill.
pub(super) fn read(fill: &Section, entry: &Entry) -> Option<Option<Lattice>> {
    let dimensions = fill.reader.dimensions.get();
    let named = if entry.is_table() {
        None
    } else {
        let all = Lattice::all();
        let choices: Vec<_> =
            all.iter().map(|lattice| (lattice.name, Some(lattice))).chain([("random", None)]).collect();
        let Some(lattice) = entry.choice(&choices)? else { return Some(None) };
        if lattice.dimensions != dimensions {
            let message = format!(
                "`{}` is a lattice in {} dimensions, but the box has {dimensions}",
                lattice.name, lattice.dimensions
            );
            return entry
                .reject(message, format!("use {}, or set `box.dimensions`", fitting_names(dimensions)));
        }
        Some(lattice.clone())
    };
    let is_hcp = named.as_ref().is_some_and(|lattice| lattice.name == "hcp");
    if !is_hcp {
        fill.forbid(&["c_over_a"], "unless the lattice is hcp");
    }
    let ratio =
        fill.optional("c_over_a", |ratio| match ratio.quantity(QuantityKind::NUMBER, Sign::Positive)? {
            value @ 0.2..=10.0 => Some(value),
            _ => ratio.reject("`c_over_a` is out of range", "it is 1.633 for close-packed spheres"),
        })?;
    let named = named.map(|lattice| ratio.filter(|_| is_hcp).map_or(lattice, Lattice::hcp));
    let orientation = fill.get("orientation");
    if named.is_some() && orientation.is_none() {
        return Some(named);
    }
    let cell = named.as_ref().map_or_else(|| read_own_cell(entry), |lattice| Some(UnitCell::of(lattice)))?;
    let (name, spacing) =
        named.as_ref().map_or_else(|| ("custom", cell.spacing()), |lattice| (lattice.name, lattice.spacing));
    if spacing < 1e-3 {
        return entry.reject(
            "two sites of the basis are at the same place",
            "list each once; 0 and 1 are the same fraction",
        );
    }
    let edges = cell.vectors.diagonal();
    if orientation.is_none() && cell.vectors == DMat3::from_diagonal(edges.abs()) {
        return Some(Some(Lattice { name, dimensions, edges, basis: cell.basis, spacing }));
    }
    let given = orientation.as_ref().map_or(Some([None; 3]), |entry| read_directions(entry, is_hcp))?;
    let blamed = orientation.as_ref().unwrap_or(entry);
    match cell.oriented(name, spacing, given) {
        Ok(lattice) => Some(Some(lattice)),
        Err(OrientationFault::NotPerpendicular(a, b)) => blamed.reject(
            format!("the directions along {} and {} are not perpendicular", AXES[a.min(b)], AXES[a.max(b)]),
            "correct one, or leave it out to have it chosen",
        ),
        Err(OrientationFault::LeftHanded) => blamed.reject("the three directions are left-handed", "reverse one of them"),
        Err(OrientationFault::NoDirection(axis)) => blamed.reject(
            format!("no short lattice direction lies along {}, so the crystal has no rectangular cell", AXES[axis]),
            "give directions that are perpendicular in `orientation`, and the cell's vectors to six digits; or import the structure from a file",
        ),
        Err(OrientationFault::TooManySites) => blamed.reject(
            format!("one period of the crystal would have more than {} sites", grouped(MAX_CELL_SITES as u64)),
            "use smaller indices",
        ),
    }
}

/// Reads `{ cell, basis }`. Each site of the basis is a sublattice of its own.
fn read_own_cell(entry: &Entry) -> Option<UnitCell> {
    let section = entry.section(&["cell", "basis"])?;
    let dimensions = entry.reader.dimensions.get();
    let vectors = section.optional("cell", |cell| {
        if !cell.list()?.first().is_some_and(Entry::is_list) {
            let edges = cell.components(|edge| edge.quantity(QuantityKind::NUMBER, Sign::Positive))?;
            return Some(DMat3::from_diagonal(if dimensions == 2 { edges.with_z(1.0) } else { edges }));
        }
        let mut vectors = cell.map_items(dimensions, |vector| vector.vector(QuantityKind::NUMBER))?;
        vectors.extend((dimensions == 2).then_some(DVec3::Z));
        match vectors[..] {
            [a, b, c] if a.normalize().cross(b.normalize()).dot(c.normalize()).abs() > 0.05 => {
                Some(DMat3::from_cols(a, b, c))
            }
            _ => cell.reject(
                "these vectors span no cell",
                format!("give {dimensions} vectors that are not in one plane"),
            ),
        }
    });
    let basis = section.require("basis", "list the sites, each in fractions of the cell's vectors")?;
    let sites = basis.map_items(MAX_BASIS_SITES, |site| site.vector(QuantityKind::NUMBER))?;
    if sites.is_empty() {
        return basis.reject("the basis has no site", "write [[0, 0, 0]] for one");
    }
    let basis = (0..)
        .zip(sites)
        .map(|(sublattice, site)| BasisSite { fraction: site - site.floor(), sublattice })
        .collect();
    Some(UnitCell { vectors: vectors?.unwrap_or(DMat3::IDENTITY), basis, dimensions })
}

/// Reads the direction along each axis. Those of hcp have four indices, and are converted to its orthorhombic cell.
fn read_directions(entry: &Entry, is_hcp: bool) -> Option<[Option<IVec3>; 3]> {
    let dimensions = entry.reader.dimensions.get();
    let section = entry.section(&AXES[..dimensions])?;
    let read = |own: &Entry| {
        let indices =
            own.map_items(4, |index| Some(index.integer(-MAX_MILLER_INDEX, MAX_MILLER_INDEX)? as i32))?;
        let direction = match (&indices[..], dimensions) {
            (&[u, v, t, w], _) if is_hcp && u + v + t == 0 => IVec3::new(2 * u - v - t, v - t, 2 * w),
            _ if is_hcp => {
                return own.reject(
                    "a direction of hcp has four indices, of which the first three add up to zero",
                    "write it as in [2, -1, -1, 0] or [0, 0, 0, 1]",
                );
            }
            (&[u, v, w], 3) => IVec3::new(u, v, w),
            (&[u, v], 2) => IVec3::new(u, v, 0),
            _ => {
                return own
                    .reject(format!("a direction has {dimensions} indices"), "write it as in [1, 1, 0]");
            }
        };
        if direction == IVec3::ZERO {
            own.reject("this is no direction", "make an index differ from zero")
        } else {
            Some(direction)
        }
    };
    let [x, y, z] = AXES.map(|axis| section.optional(axis, read));
    Some([x?, y?, z?])
}

pub(super) fn read_vacancies(entry: &Entry) -> Option<Vacancies> {
    match entry.quantity(QuantityKind::NUMBER, Sign::NotNegative)? {
        fraction if fraction < 1.0 => Some(Vacancies::Fraction(fraction)),
        _ => Some(Vacancies::Count(entry.integer(1, i64::MAX)? as u64)),
    }
}
