//! Finds out from the environment whether a launcher has started several ranks, and joins them.
//!
//! A library that does not belong to the launcher may fail silently: every process then believes that it is the only
//! rank. The number of ranks is therefore compared with the launcher's.

use std::env::var_os;
use std::ffi::OsString;

use super::mpi::{Abi, MpiLibrary};
use super::{Ranks, node};
use crate::base::diagnostic::Diagnostic;

/// Names the library. With the value `off`, each process runs on its own.
pub const LIBRARY_VARIABLE: &str = "MENISCUS_MPI";

/// What a launcher tells the processes that it starts.
struct LauncherKind {
    name: &'static str,
    /// The variables with the number of ranks, and with this one's number on its node.
    count: &'static str,
    rank_on_node: &'static [&'static str],
    /// The interface that it cannot start.
    foreign_abi: Option<Abi>,
    libraries: &'static [&'static str],
}

/// An `mpirun` may run within an `srun`, so Slurm comes last. Slurm sets `PMI_SIZE` for MPICH's relatives.
const LAUNCHERS: [LauncherKind; 3] = [
    LauncherKind {
        name: "Open MPI's launcher",
        count: "OMPI_COMM_WORLD_SIZE",
        rank_on_node: &["OMPI_COMM_WORLD_LOCAL_RANK"],
        foreign_abi: Some(Abi::Mpich),
        libraries: &["libmpi.so.40", "libmpi.40.dylib", "libmpi_abi.so.1", "libmpi.so"],
    },
    LauncherKind {
        name: "a launcher of MPICH's family",
        count: "PMI_SIZE",
        rank_on_node: &["MPI_LOCALRANKID", "SLURM_LOCALID", "PMI_RANK"],
        foreign_abi: None,
        libraries: &[
            "libmpi.so.12",
            "libmpich.so.12",
            "libmpi_gnu.so.12",
            "libmpi_cray.so.12",
            "libmpi.12.dylib",
            "libmpi_abi.so.1",
        ],
    },
    LauncherKind {
        name: "srun",
        count: "SLURM_STEP_NUM_TASKS",
        rank_on_node: &["SLURM_LOCALID"],
        foreign_abi: None,
        libraries: &["libmpi.so", "libmpi.so.40", "libmpi.so.12", "libmpich.so.12", "libmpi_abi.so.1"],
    },
];

/// The launcher that has started this process as one of several.
pub struct Launcher {
    kind: &'static LauncherKind,
    count: usize,
}

fn number_in(variable: &str) -> Option<usize> {
    var_os(variable)?.to_str()?.parse().ok()
}

/// The name of the first MPI library that is found for any launcher, and the interface that it has.
pub fn find_mpi_library() -> Result<(String, &'static str), Diagnostic> {
    let named = var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty() && name != "off");
    let usual = LAUNCHERS.iter().flat_map(|kind| kind.libraries).map(OsString::from);
    let names = named.map_or_else(|| usual.collect(), |name| vec![name]);
    let found = names.into_iter().find_map(|name| {
        let interface = match MpiLibrary::load(&name).ok()?.abi {
            Abi::OpenMpi => "Open MPI",
            Abi::Mpich => "MPICH",
            Abi::Standard => "MPI 5",
        };
        Some((name.display().to_string(), interface))
    });
    found.ok_or_else(|| Diagnostic::new("no MPI library was found", format!("only a run on several ranks needs one: load its module, or give its path in {LIBRARY_VARIABLE}")))
}

impl Launcher {
    /// `None` for a process that is on its own.
    pub fn detect() -> Option<Self> {
        let found = LAUNCHERS.iter().find_map(|kind| Some(Self { kind, count: number_in(kind.count)? }));
        found.filter(|launcher| {
            launcher.count > 1 && var_os(LIBRARY_VARIABLE).is_none_or(|name| name != "off")
        })
    }

    /// Whether this process reports the errors that come before the ranks have joined.
    pub fn is_first_on_node(&self) -> bool {
        self.kind.rank_on_node.iter().find_map(|variable| number_in(variable)).is_none_or(|rank| rank == 0)
    }

    fn load_library(&self) -> Result<(OsString, MpiLibrary), String> {
        let load = |name: OsString| match MpiLibrary::load(&name)? {
            library if Some(library.abi) == self.kind.foreign_abi => {
                Err(format!("{} belongs to another MPI", name.display()))
            }
            library => Ok((name, library)),
        };
        if let Some(name) = var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty()) {
            return load(name);
        }
        let mut found = self.kind.libraries.iter().filter_map(|name| load(name.into()).ok());
        found
            .next()
            .ok_or_else(|| format!("its MPI library was not found as {}", self.kind.libraries.join(", ")))
    }

    /// Loads the MPI library, and waits for the other ranks. They must all give the same `command`. No thread may have
    /// been started, since this may change the cores that the process runs on.
    pub fn join(&self, command: &[u8]) -> Result<Ranks, Diagnostic> {
        let refuse = |cause: String| {
            Diagnostic::new(
                format!("{} has started {} ranks, but {cause}", self.kind.name, self.count),
                format!(
                    "load the module of that MPI, or give the path of its library in {LIBRARY_VARIABLE}; with srun, try --mpi=pmix or --mpi=pmi2"
                ),
            )
        };
        let (name, library) = self.load_library().map_err(refuse)?;
        let (rank, count, transport) = library.initialize().map_err(refuse)?;
        if count != self.count {
            transport.finalize();
            return Err(refuse(format!(
                "{} counts {count}, so it belongs to another launcher",
                name.display()
            )));
        }
        let node = node::share_node(&*transport, rank, count);
        let ranks = Ranks::new(rank, count, transport, node);
        let checksums =
            ranks.all_gather(crc32fast::hash(&[env!("CARGO_PKG_VERSION").as_bytes(), command].concat()));
        if checksums.iter().any(|&checksum| checksum != checksums[0]) {
            ranks.finalize();
            return Err(Diagnostic::new(
                "the ranks were started with different arguments, or with different versions of Meniscus",
                format!(
                    "all ranks work on one run; for a separate run in each process, set {LIBRARY_VARIABLE}=off"
                ),
            ));
        }
        Ok(ranks)
    }
}
