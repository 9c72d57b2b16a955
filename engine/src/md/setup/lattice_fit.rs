//! Fits a fill's lattice to the box, so that the fill has the density that the scene asks for.
//!
//! A fill *spans* an axis if its region and its `cells` extend from one side of the box to the other. It is
//! *closed* if it spans every axis and each axis is periodic or has two walls. A closed fill has no free
//! surface that could absorb a fraction of a unit cell.
//!
//! - Molecules are oriented at random, so their lattice is only a way to start a liquid. It is strained as
//!   needed, and sites are removed evenly to reach the exact count. So is a lattice of atoms confined by
//!   walls.
//! - A crystal of atoms that fills a periodic box must be commensurate with it to 1%; otherwise it is an
//!   error.
//! - A crystal with a free surface is strained to a whole number of cells along the periodic axes that it
//!   spans, and rescaled along the free axes to keep its density.

use glam::{DMat3, DVec3};

use crate::base::diagnostic::Diagnostic;
use crate::base::text::significant;
use crate::md::model::{Conformation, LatticeBlock, MdFill, MdModel};
use crate::space::{AXES, ClippedRegion, RegionShape};

/// The largest strain or relative density error of a crystal that is accepted without a note or an error.
const TOLERANCE: f64 = 0.01;
/// A lattice whose strain is below this is left exactly as the scene describes it.
const EXACT: f64 = 1e-9;

/// A lattice in the box. Its sites are at `start + edges * (cell + basis)`, for integer vectors `cell`.
#[derive(Clone)]
pub(super) struct LatticeLayout {
    pub start: DVec3,
    /// The columns are the lattice vectors.
    pub edges: DMat3,
    /// By axis: the number of cells, counted from cell 0, or `None` if the lattice is unbounded.
    pub cells: [Option<f64>; 3],
    /// Whether the lattice differs from the one that the scene describes.
    pub is_fitted: bool,
}

pub(super) struct LatticeFit<'a> {
    model: &'a MdModel,
    fill: &'a MdFill,
    block: &'a LatticeBlock,
    /// The edge lengths of the unit cell as the scene describes it.
    cell: DVec3,
    /// The periodic axes that the fill spans.
    periodic: Vec<usize>,
    /// The axes that it spans between two walls.
    walled: Vec<usize>,
    /// All other axes: along these the fill has a free surface.
    free: Vec<usize>,
}

impl<'a> LatticeFit<'a> {
    pub(super) fn new(model: &'a MdModel, fill: &'a MdFill, block: &'a LatticeBlock) -> Self {
        let domain = &model.domain;
        let cell = block.lattice.cell(block.constant);
        let mut this =
            Self { model, fill, block, cell, periodic: Vec::new(), walled: Vec::new(), free: Vec::new() };
        let feels_walls = !model.is_frozen(fill);
        for axis in 0..domain.dimensions {
            let is_walled = feels_walls && domain.is_wall(2 * axis) && domain.is_wall(2 * axis + 1);
            match this.spans(axis) {
                true if domain.is_periodic(axis) => this.periodic.push(axis),
                true if is_walled => this.walled.push(axis),
                _ => this.free.push(axis),
            }
        }
        this
    }

    /// Whether the fill spans an axis. A gap of less than half a cell does not count as a free surface.
    fn spans(&self, axis: usize) -> bool {
        let domain = &self.model.domain;
        let region = &self.fill.region;
        let gap = 0.49 * self.cell[axis];
        let (low, high) = domain.bounds();
        let (from, to) = region.bounds();
        let is_straight = match region.shape {
            RegionShape::Sphere { .. } => false,
            RegionShape::Cylinder { from, to, .. } => (to - from).abs().normalize() == DVec3::AXES[axis],
            _ => true,
        };
        let has_cells = |cells: DVec3| cells[axis] * self.cell[axis] > domain.width(axis) - gap;
        let left_out = (from - low)[axis].max(0.0) + (high - to)[axis].max(0.0);
        is_straight && left_out < gap && self.block.cells.is_none_or(has_cells)
    }

    /// The lattice as the scene describes it.
    pub(super) fn unfitted(&self) -> LatticeLayout {
        LatticeLayout {
            start: self.model.domain.origin + self.block.offset * self.cell,
            edges: DMat3::from_diagonal(self.cell),
            cells: [0, 1, 2].map(|axis| self.block.cells.map(|cells| cells[axis])),
            is_fitted: false,
        }
    }

    fn with_edges(&self, edges: DMat3) -> LatticeLayout {
        let start = self.model.domain.origin + edges * self.block.offset;
        let mut layout = LatticeLayout { start, edges, is_fitted: true, ..self.unfitted() };
        self.periodic.iter().for_each(|&axis| layout.cells[axis] = None);
        layout
    }

    /// The deformation that makes the lattice commensurate with the box: it maps the nearest lattice vectors
    /// onto the periodic box edges that the fill spans.
    fn deformation(&self) -> DMat3 {
        let mut whole = DMat3::IDENTITY;
        let mut edges = DMat3::IDENTITY;
        for &axis in &self.periodic {
            let edge = self.model.domain.cell.col(axis);
            let mut cells = (edge / self.cell).round();
            if cells == DVec3::ZERO {
                cells[axis] = 1.0;
            }
            *whole.col_mut(axis) = cells * self.cell;
            *edges.col_mut(axis) = edge;
        }
        edges * whole.inverse()
    }

    /// The number of sites that the fill must have, if surplus sites are to be removed; `None` for a crystal.
    pub(super) fn exact_count(&self) -> Option<usize> {
        let is_closed = self.free.is_empty();
        let is_exact = match self.fill.molecule {
            _ if is_closed && self.walled.is_empty() && strain(self.deformation()) < EXACT => false,
            Some(_) if self.block.is_by_density => is_closed || self.block.cells.is_none(),
            Some(_) => is_closed && self.walled.is_empty() && self.block.cells.is_none(),
            None => is_closed && !self.walled.is_empty() && self.block.is_by_density,
        };
        let density = self.block.density();
        is_exact.then(|| {
            (density * ClippedRegion::new(&self.model.domain, &self.fill.region).volume_inside()).round()
                as usize
        })
    }

    /// For a fill with an exact count: a lattice at least `denser` times as dense as requested, with the
    /// fewest cells that achieve it.
    pub(super) fn layout_denser_by(&self, denser: f64) -> LatticeLayout {
        let domain = &self.model.domain;
        let spanned = [&self.periodic[..], &self.walled].concat();
        let shrink = denser.powf(-1.0 / domain.dimensions as f64);
        let fitting = |axis: usize| domain.width(axis) / (self.cell[axis] * shrink);
        let counts_for = |round_up_bits: usize| {
            let mut counts = DVec3::ONE;
            for (bit, &axis) in spanned.iter().enumerate() {
                let nearest = if self.free.is_empty() {
                    fitting(axis).floor() + (round_up_bits >> bit & 1) as f64
                } else {
                    fitting(axis).round()
                };
                counts[axis] = nearest.max(1.0);
            }
            counts
        };
        let needed: f64 = spanned.iter().map(|&axis| fitting(axis)).product();
        let enough = (0..1 << spanned.len())
            .map(counts_for)
            .filter(|counts| counts.element_product() >= needed * (1.0 - EXACT));
        let counts = enough
            .min_by(|a, b| a.element_product().total_cmp(&b.element_product()))
            .unwrap_or(counts_for(0));

        let mut edges = DMat3::from_diagonal(self.cell);
        spanned.iter().for_each(|&axis| *edges.col_mut(axis) = domain.cell.col(axis) / counts[axis]);
        let mut layout = self.with_edges(self.with_volume(edges, self.cell.element_product() / denser));
        self.walled.iter().for_each(|&axis| self.keep_off_walls(&mut layout, axis, counts[axis]));
        layout
    }

    /// Scales the lattice vectors along the free axes so that the unit cell has this volume.
    fn with_volume(&self, mut edges: DMat3, volume: f64) -> DMat3 {
        let scale = (volume / edges.determinant().abs()).powf(1.0 / self.free.len() as f64);
        self.free.iter().for_each(|&axis| *edges.col_mut(axis) *= scale);
        edges
    }

    /// Compresses `cells` cells along an axis until the outermost sites are out of contact with both walls.
    fn keep_off_walls(&self, layout: &mut LatticeLayout, axis: usize, cells: f64) {
        let domain = &self.model.domain;
        let molecule = self.fill.molecule.as_ref();
        let [below, above] = [0, 1].map(|upper| {
            let contact =
                |species: usize| self.model.species[species].walls[2 * axis + upper].contact_distance();
            let clearance = match molecule.map(|molecule| (&molecule.form, &molecule.species)) {
                Some((Conformation::Fixed(offsets), species)) => offsets
                    .iter()
                    .zip(species)
                    .map(|(offset, &own)| contact(own.into()) + offset.length())
                    .fold(0.0, f64::max),
                _ => self.fill.species().map(contact).fold(0.0, f64::max),
            };
            clearance.min(0.45 * domain.width(axis)) * (1.0 + EXACT)
        });
        let basis_coordinates = || self.block.lattice.basis.iter().map(|site| site.fraction[axis]);
        let (first, last) =
            (basis_coordinates().fold(1.0, f64::min), cells - 1.0 + basis_coordinates().fold(0.0, f64::max));
        let natural = domain.width(axis) / cells;
        let (low, high) = (below.max(first * natural), (domain.width(axis) - above).min(last * natural));
        let edge = if last > first { (high - low) / (last - first) } else { natural };
        layout.edges.col_mut(axis)[axis] = edge;
        layout.start[axis] = domain.origin[axis] + low - first * edge;
        layout.cells[axis] = Some(cells);
    }

    /// The lattice of a fill with no exact count. Appends to `notes` if it is strained much or leaves a seam.
    pub(super) fn crystal_layout(&self, notes: &mut Vec<String>) -> Result<LatticeLayout, Diagnostic> {
        let deformation = self.deformation();
        let strain = strain(deformation);
        if strain < EXACT {
            return Ok(self.unfitted());
        }
        let stretched = deformation * DMat3::from_diagonal(self.cell);
        let is_closed = self.periodic.len() == self.model.domain.dimensions;
        let excess = deformation.determinant().recip() - 1.0;
        let key = &self.fill.key;
        if self.block.is_by_density && !self.free.is_empty() && strain.is_finite() {
            if strain > TOLERANCE {
                let percent = significant(100.0 * strain, 2);
                notes.push(format!(
                    "{key} strains its lattice by {percent}% to fit the box at its density; {}",
                    self.fitting_box_sizes()
                ));
            }
            return Ok(self.with_edges(self.with_volume(stretched, self.cell.element_product())));
        }
        if strain <= TOLERANCE && (!is_closed || excess.abs() <= TOLERANCE) {
            return Ok(self.with_edges(stretched));
        }
        if is_closed && (self.block.is_by_density || self.block.cells.is_none()) {
            let off = match excess.abs() > TOLERANCE {
                true => format!(
                    "{}% too {}",
                    significant(100.0 * excess.abs(), 2),
                    if excess > 0.0 { "dense" } else { "dilute" }
                ),
                false => "strained".into(),
            };
            return Err(key.diagnostic(
                format!("this {} lattice does not fit the periodic box: with whole cells the crystal would be {off}", self.block.lattice.name),
                format!("{}; or give `cells` and no `box.size`; or, for a liquid, use `lattice = \"random\"`", self.fitting_box_sizes()),
            ));
        }
        notes.push(format!(
            "{key} keeps its `lattice_constant`, which does not fit the periodic box and leaves a seam; {}",
            self.fitting_box_sizes()
        ));
        Ok(self.unfitted())
    }

    /// For messages: the nearest box sizes that hold a whole number of cells.
    fn fitting_box_sizes(&self) -> String {
        let domain = &self.model.domain;
        let units = self.model.units;
        let along = |&axis: &usize| {
            let cells = domain.cell.col(axis)[axis].abs() / self.cell[axis];
            let mut nearest = vec![(cells + EXACT).floor().max(1.0), (cells - EXACT).ceil()];
            nearest.dedup();
            let sizes: Vec<_> =
                nearest.iter().map(|cells| units.format_length(cells * self.cell[axis])).collect();
            format!("{} along {}", sizes.join(" or "), AXES[axis])
        };
        let is_tilted = domain.cell != DMat3::from_diagonal(domain.cell.diagonal());
        let [x, y] = [0, 1].map(|axis| units.format_length(self.cell[axis]));
        let tilts = match is_tilted {
            true => format!(", with `tilt.xy` and `tilt.xz` multiples of {x}, and `tilt.yz` of {y}"),
            false => String::new(),
        };
        format!(
            "the `box.size` that fits is {}{tilts}",
            self.periodic.iter().map(along).collect::<Vec<_>>().join(", ")
        )
    }
}

/// The largest entry of |deformation − identity|; infinite if the deformation is not finite.
fn strain(deformation: DMat3) -> f64 {
    let entries = (deformation - DMat3::IDENTITY).to_cols_array();
    if deformation.is_finite() {
        entries.iter().fold(0.0, |most, entry| entry.abs().max(most))
    } else {
        f64::INFINITY
    }
}
