//! Columns of vectors, to and from NumPy arrays with three columns.

use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub type Vectors<'py> = Bound<'py, PyArray2<f64>>;

/// The array takes over the memory.
pub fn to_array(py: Python<'_>, vectors: Vec<[f64; 3]>) -> PyResult<Vectors<'_>> {
    let count = vectors.len();
    PyArray1::from_vec(py, vectors.into_flattened()).reshape([count, 3])
}

/// A copy, since another thread may change the array once the GIL is released.
pub fn from_array(array: &PyReadonlyArray2<f64>) -> PyResult<Vec<[f64; 3]>> {
    let array = array.as_array();
    if array.ncols() != 3 {
        return Err(PyValueError::new_err("the array must have three columns"));
    }
    Ok(array.rows().into_iter().map(|row| [row[0], row[1], row[2]]).collect())
}
