//! Fails if a CUDA source was edited without recompiling the PTX. `scripts/ptx --check` is stricter, but
//! needs nvcc.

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
