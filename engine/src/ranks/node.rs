//! Shares out a node's cores among the ranks that run on it.

use bytemuck::{Pod, Zeroable};

use super::transport::Transport;

/// A rank's place among those of its node.
#[derive(Clone, Copy)]
pub(crate) struct NodeShare {
    pub rank: usize,
    pub count: usize,
    /// How many threads it should use. 0 stands for one for each core.
    pub threads: usize,
}

impl Default for NodeShare {
    fn default() -> Self {
        Self { rank: 0, count: 1, threads: 0 }
    }
}

/// A bit for each core that a process may run on.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Cores([u64; 16]);

impl Cores {
    fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(own, other)| own & other != 0)
    }
}

#[cfg(target_os = "linux")]
impl Cores {
    /// Those of a process, where 0 is this one. All bits are set if they cannot be found.
    fn of(process: libc::pid_t) -> Self {
        let mut cores = Self([u64::MAX; 16]);
        // SAFETY: the call writes no more than the size that it is given.
        unsafe { libc::sched_getaffinity(process, size_of::<Self>(), cores.0.as_mut_ptr().cast()) };
        cores
    }

    /// Unless told otherwise, Open MPI binds each of two ranks to a single core, and so leaves the others idle. A rank
    /// then takes all the cores of the launcher instead.
    fn claim(ranks_on_node: usize) -> Self {
        let is_set = |name: &str| std::env::var_os(name).is_some();
        let chosen = [
            "hwloc_base_binding_policy",
            "rmaps_base_mapping_policy",
            "hwloc_base_cpu_list",
            "hwloc_base_cpu_set",
            "rmaps_rank_file_path",
        ];
        let is_default =
            is_set("OMPI_COMM_WORLD_SIZE") && !chosen.iter().any(|name| is_set(&format!("OMPI_MCA_{name}")));
        let offered = Self::of(std::os::unix::process::parent_id() as libc::pid_t);
        if is_default && Self::of(0).count() * ranks_on_node < offered.count() {
            // SAFETY: the call reads no more than the size that it is given.
            unsafe { libc::sched_setaffinity(0, size_of::<Self>(), offered.0.as_ptr().cast()) };
        }
        Self::of(0)
    }
}

#[cfg(not(target_os = "linux"))]
impl Cores {
    fn claim(_: usize) -> Self {
        Self([u64::MAX; 16])
    }
}

fn gather<T: Pod>(transport: &dyn Transport, count: usize, own: T) -> Vec<T> {
    let mut all = vec![T::zeroed(); count];
    transport.all_gather(bytemuck::bytes_of(&own), bytemuck::cast_slice_mut(&mut all));
    all
}

/// Ranks that may run on the same cores divide those evenly.
pub(super) fn share_node(transport: &dyn Transport, rank: usize, count: usize) -> NodeShare {
    let hosts = gather(
        transport,
        count,
        crc32fast::hash(sysinfo::System::host_name().unwrap_or_default().as_bytes()),
    );
    let on_node: Vec<_> = (0..count).filter(|&other| hosts[other] == hosts[rank]).collect();
    let cores = gather(transport, count, Cores::claim(on_node.len()));
    let sharing = on_node.iter().filter(|&&other| cores[other].overlaps(&cores[rank])).count();
    // This also knows of a container's quota, which all ranks on the node share.
    let usable = std::thread::available_parallelism().map_or(1, usize::from);
    let sharing = if usable < cores[rank].count() { on_node.len() } else { sharing };
    NodeShare {
        rank: on_node.partition_point(|&other| other < rank),
        count: on_node.len(),
        threads: (usable / sharing).max(1),
    }
}
