//! How much more host memory this process may allocate: the least of what the system, its control groups
//! and its resource limits allow. A batch system such as Slurm limits a job through a control group.
//!
//! The files are described in the Linux kernel's `cgroup-v2` and `cgroup-v1/memory` guides, and in `proc(5)`.
//! Other systems have none of them, and then only the system's free memory counts.

use std::fs;
use std::path::{Path, PathBuf};

use sysinfo::System;

pub(crate) struct FreeMemory {
    /// Infinite if the system does not report it.
    pub bytes: f64,
    /// The limit that sets `bytes`, for messages. `None` if it is the machine's own memory.
    pub limit: Option<&'static str>,
}

/// Where one version of control groups reports a group's memory limit and usage.
struct CgroupVersion {
    usual_mount_point: &'static str,
    limit_file: &'static str,
    /// The keys in `memory.stat` whose sum is the usage. The group's own total also counts file cache, which
    /// the kernel frees on demand.
    usage_keys: [&'static str; 2],
}

const VERSION_1: CgroupVersion = CgroupVersion {
    usual_mount_point: "/sys/fs/cgroup/memory",
    limit_file: "memory.limit_in_bytes",
    usage_keys: ["total_rss ", "total_shmem "],
};
const VERSION_2: CgroupVersion = CgroupVersion {
    usual_mount_point: "/sys/fs/cgroup",
    limit_file: "memory.max",
    usage_keys: ["anon ", "shmem "],
};

pub(crate) fn free_memory() -> FreeMemory {
    let in_system = System::new().ok().and_then(|mut system| {
        system.refresh_memory();
        (system.total_memory() > 0).then(|| system.available_memory() as f64)
    });
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let limited = [
        (free_in_control_groups(&read), "the limit of this job's control group (under Slurm, --mem)"),
        (free_under_limit(&read, "Max address space", "VmSize:"), "the limit of `ulimit -v`"),
        (free_under_limit(&read, "Max data size", "VmData:"), "the limit of `ulimit -d`"),
    ];
    let mut least = FreeMemory { bytes: in_system.unwrap_or(f64::INFINITY), limit: None };
    for (bytes, limit) in limited {
        if let Some(bytes) = bytes.filter(|&bytes| bytes < least.bytes) {
            least = FreeMemory { bytes: bytes.max(0.0), limit: Some(limit) };
        }
    }
    least
}

/// The first number on the line that starts with `label`. A limit of "unlimited" or "max" gives `None`.
fn number_after(text: &str, label: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// The bytes left under a `ulimit`, which counts mapped memory whether or not it has been touched.
fn free_under_limit(read: &impl Fn(&Path) -> String, limit: &str, use_in_kibibytes: &str) -> Option<f64> {
    /// An allowance for address space that is mapped but unused: a growing buffer maps up to twice what it
    /// fills, and the allocator maps 64 MiB for each thread.
    const MAPPED_PER_BYTE: f64 = 1.25;
    let limit = number_after(&read("/proc/self/limits".as_ref()), limit)?;
    let used = 1024.0 * number_after(&read("/proc/self/status".as_ref()), use_in_kibibytes)?;
    Some((limit - used) / MAPPED_PER_BYTE)
}

/// The fewest bytes left in this process's control group or in any of its ancestors.
fn free_in_control_groups(read: &impl Fn(&Path) -> String) -> Option<f64> {
    let mounts = read("/proc/self/mountinfo".as_ref());
    let mut free = Vec::new();
    for line in read("/proc/self/cgroup".as_ref()).lines() {
        let &[_, controllers, group] = &line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let (version, file_system) = match controllers {
            "" => (VERSION_2, "cgroup2"),
            _ if controllers.split(',').any(|name| name == "memory") => (VERSION_1, "cgroup"),
            _ => continue,
        };
        // A container mounts its own group as the root, and may hide that from `mountinfo`.
        let usual = (PathBuf::from("/"), PathBuf::from(version.usual_mount_point));
        for (root, mount_point) in mounts_of(&mounts, file_system).chain([usual]) {
            let Ok(within) = Path::new(group).strip_prefix(root) else { continue };
            free.extend(within.ancestors().filter_map(|group| {
                let directory = mount_point.join(group);
                let limit = number_after(&read(&directory.join(version.limit_file)), "")?;
                let statistics = read(&directory.join("memory.stat"));
                Some(
                    limit
                        - version
                            .usage_keys
                            .iter()
                            .filter_map(|key| number_after(&statistics, key))
                            .sum::<f64>(),
                )
            }));
        }
    }
    free.into_iter().reduce(f64::min)
}

/// For each mount of one type of file system: the directory that is mounted, and the mount point.
fn mounts_of(mountinfo: &str, file_system: &str) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    mountinfo.lines().filter_map(move |line| {
        let (mount, source) = line.split_once(" - ")?;
        let mut paths = mount.split(' ').skip(3).map(PathBuf::from);
        paths.next().zip(paths.next()).filter(|_| source.split(' ').next() == Some(file_system))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_with(files: &[(&str, &str)]) -> Option<f64> {
        let read = |path: &Path| {
            files.iter().find(|file| Path::new(file.0) == path).map_or("", |file| file.1).into()
        };
        free_in_control_groups(&read)
    }

    #[test]
    fn a_slurm_job_is_limited_by_a_group_above_its_own() {
        let files = [
            ("/proc/self/cgroup", "0::/slurm/job_1/step_0\n"),
            ("/sys/fs/cgroup/slurm/job_1/step_0/memory.max", "max\n"),
            ("/sys/fs/cgroup/slurm/job_1/memory.max", "1000\n"),
            ("/sys/fs/cgroup/slurm/job_1/memory.stat", "anon 100\nfile 700\nshmem 20\nanon_thp 50\n"),
            ("/sys/fs/cgroup/slurm/memory.max", "5000\n"),
        ];
        assert_eq!(free_with(&files), Some(880.0));
        assert_eq!(free_with(&files[..2]), None);
    }

    #[test]
    fn version_1_is_found_wherever_it_is_mounted() {
        let files = [
            ("/proc/self/cgroup", "5:cpu:/other\n4:memory:/outer/job\n0::/\n"),
            (
                "/proc/self/mountinfo",
                "40 36 0:36 /outer /cgroup/memory rw shared:9 - cgroup cgroup rw,memory\n",
            ),
            ("/cgroup/memory/job/memory.limit_in_bytes", "2000\n"),
            ("/cgroup/memory/job/memory.stat", "rss 1\ntotal_rss 300\ntotal_rss_huge 200\n"),
            ("/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ];
        assert_eq!(free_with(&files), Some(1700.0));
    }

    #[test]
    fn a_container_is_limited_at_the_root() {
        let files = [("/proc/self/cgroup", "0::/hidden/path\n"), ("/sys/fs/cgroup/memory.max", "1000\n")];
        assert_eq!(free_with(&files), Some(1000.0));
    }
}
