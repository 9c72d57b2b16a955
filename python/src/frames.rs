//! Frames from a simulation or from a run's files, and the names and bonds of their atoms.

use std::path::PathBuf;

use meniscus_engine::Error;
use meniscus_engine::internal::Result;
use meniscus_engine::view::{AtomTable, Playback};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Vectors, to_array};
use crate::calls::{ProcessBound, call};

/// Plain data on the host.
#[pyclass(frozen, module = "meniscus._native")]
pub struct Frame(pub meniscus_engine::Frame);

impl Frame {
    /// `None` if the frame lacks the column.
    fn column<'py>(&self, py: Python<'py>, column: &[[f64; 3]]) -> PyResult<Option<Vectors<'py>>> {
        (column.len() == self.0.positions().len()).then(|| to_array(py, column.to_vec())).transpose()
    }
}

#[pymethods]
impl Frame {
    /// Copies everything but the step into new arrays.
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let frame = &self.0;
        let count = frame.positions().len();
        let fields = PyDict::new(py);
        for (name, values) in frame.fields() {
            fields.set_item(name, PyArray1::from_slice(py, values))?;
        }
        let images = (frame.images().len() == count)
            .then(|| PyArray1::from_slice(py, frame.images().as_flattened()).reshape([count, 3]));
        let columns = PyDict::new(py);
        columns.set_item("time", frame.time())?;
        columns.set_item("origin", PyArray1::from_slice(py, &frame.origin()))?;
        columns.set_item("cell", frame.cell().map(|cell| to_array(py, cell.into())).transpose()?)?;
        columns.set_item("periodic", frame.periodic())?;
        columns.set_item("species_names", frame.species_names())?;
        columns.set_item(
            "species",
            PyArray1::from_iter(py, frame.species().iter().map(|&own| i64::from(own))),
        )?;
        columns.set_item("ids", PyArray1::from_iter(py, frame.ids().iter().map(|&id| i64::from(id))))?;
        columns.set_item("positions", self.column(py, frame.positions())?)?;
        columns.set_item("velocities", self.column(py, frame.velocities())?)?;
        columns.set_item("forces", self.column(py, frame.forces())?)?;
        let energies = Some(frame.energies()).filter(|all| !all.is_empty());
        columns.set_item("energies", energies.map(|all| PyArray1::from_slice(py, all)))?;
        columns.set_item("images", images.transpose()?)?;
        columns.set_item("fields", fields)?;
        Ok(columns)
    }
}

/// The fields of `meniscus.Topology`.
pub fn atom_columns(py: Python<'_>, table: AtomTable) -> PyResult<Bound<'_, PyDict>> {
    let indices = |column: &[u32]| PyArray1::from_iter(py, column.iter().map(|&index| i64::from(index)));
    let residues = || table.residues.iter();
    let columns = PyDict::new(py);
    columns.set_item("species", indices(&table.species))?;
    columns.set_item("species_names", table.species_names)?;
    columns.set_item("names", table.names)?;
    columns.set_item("elements", table.elements)?;
    columns.set_item("masses", PyArray1::from_vec(py, table.masses))?;
    columns.set_item("charges", PyArray1::from_vec(py, table.charges))?;
    columns.set_item("frozen", PyArray1::from_vec(py, table.frozen))?;
    columns.set_item("residues", indices(&table.residue_of))?;
    columns.set_item("residue_names", Vec::from_iter(residues().map(|residue| &residue.0)))?;
    columns.set_item("residue_numbers", PyArray1::from_iter(py, residues().map(|residue| residue.1)))?;
    columns.set_item(
        "chains",
        Vec::from_iter(residues().map(|residue| residue.2.to_string().trim().to_owned())),
    )?;
    columns.set_item("bonds", indices(table.bonds.as_flattened()).reshape([table.bonds.len(), 2])?)?;
    Ok(columns)
}

/// An open file of frames, with the scene of its run.
#[pyclass(frozen, module = "meniscus._native")]
pub struct Trajectory(pub ProcessBound<Playback>);

pub fn check_index(playback: &Playback, index: usize) -> Result<()> {
    if index < playback.times().len() {
        Ok(())
    } else {
        Err(Error::input(format!("there is no frame {index}")))
    }
}

#[pymethods]
impl Trajectory {
    /// `view` has overrides of the scene's `[view]`.
    #[new]
    fn new(py: Python, path: PathBuf, view: Vec<(String, String)>) -> PyResult<Self> {
        call(py, || Playback::open(&path, &view).map(|playback| Self(ProcessBound::new(playback))))
    }

    fn times(&self, py: Python) -> PyResult<Vec<f64>> {
        call(py, || self.0.with(|playback| Ok(playback.times().into())))
    }

    fn warnings(&self, py: Python) -> PyResult<Vec<String>> {
        call(py, || self.0.with(|playback| Ok(playback.warnings())))
    }

    fn frame(&self, py: Python, index: usize) -> PyResult<Frame> {
        call(py, || {
            self.0
                .with(|playback| check_index(playback, index).and_then(|()| playback.frame(index).map(Frame)))
        })
    }

    fn atoms<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyDict>>> {
        call(py, || self.0.with(|playback| playback.atom_table()))?
            .map(|table| atom_columns(py, table))
            .transpose()
    }
}
