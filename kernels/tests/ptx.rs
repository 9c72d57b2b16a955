//! Checks the committed PTX. `scripts/ptx --check` compares it with the sources more strictly, but needs
//! nvcc.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

fn files_in(folder: impl AsRef<Path>) -> std::io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    Ok(files)
}

#[test]
fn the_ptx_was_made_from_the_present_sources() -> std::io::Result<()> {
    let mut hash = Sha256::new();
    for folder in files_in("cuda")? {
        for source in files_in(folder)? {
            hash.update(fs::read(source)?);
        }
    }
    let stamp = format!("// Made by scripts/ptx. Sources: {:x}", hash.finalize());
    let compiled = files_in("ptx")?;
    assert!(!compiled.is_empty());
    for ptx in compiled {
        let text = fs::read_to_string(&ptx)?;
        assert_eq!(text.lines().next(), Some(&*stamp), "{} is out of date: run scripts/ptx", ptx.display());
    }
    Ok(())
}

/// Kernels that run at every step or rebuild, by the start of their names.
const STEP_KERNELS: &[&str] = &[
    "step",
    "pressure_",
    "shared_step",
    "crowded_step",
    "fast_step",
    "add_bonded_forces",
    "copy_busy_atoms",
    "compute_busy_forces",
    "integrate_",
    "spread_",
    "fft_",
    "inverse_fft_",
    "gather_forces_",
    "place_sites_after_step",
    "count_bins",
    "sum_chunks",
    "start_bins",
    "scatter_to_bins",
    "reorder",
    "cut_",
    "assign_lanes",
    "build_",
    "reset_after_rebuild",
    "check_displacements",
    "surface_",
    "boundary_values",
    "forces",
    "loads",
    "move_boundary",
    "continuity",
    "sample_pressure",
];

/// A GeForce GPU runs double precision at 1/64 of its speed. The global thermostats have some, in a function
/// that one thread calls.
#[test]
fn the_kernels_of_a_step_have_no_double_precision() -> std::io::Result<()> {
    let mut kernels = Vec::new();
    for ptx in files_in("ptx")? {
        for entry in fs::read_to_string(&ptx)?.split(".visible .entry ").skip(1) {
            let name = entry.split('(').next().unwrap_or_default().to_owned();
            let body = entry.split("\n.func").next().unwrap_or_default();
            // The compiler may declare registers that no instruction uses.
            let instructions = body.lines().filter(|line| !line.trim_start().starts_with(".reg"));
            kernels.push((name, instructions.filter(|line| line.contains(".f64")).count()));
        }
    }
    assert!(
        kernels.iter().any(|(name, count)| name == "measure" && *count > 0),
        "the count misses the double precision of a measurement"
    );
    for start in STEP_KERNELS {
        assert!(
            kernels.iter().any(|(name, _)| name.starts_with(start)),
            "no kernel's name starts with {start}"
        );
    }
    kernels.retain(|(name, count)| {
        *count > 0 && (name == "convolve" || STEP_KERNELS.iter().any(|start| name.starts_with(start)))
    });
    assert_eq!(kernels, []);
    Ok(())
}
