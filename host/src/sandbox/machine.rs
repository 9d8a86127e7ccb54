//! What the operating system says of memory.

use std::sync::LazyLock;

const UNKNOWN_MACHINE_BYTES: u64 = 2 << 30;

/// The memory that this process may use: its cgroup's limit, or else the machine's.
pub fn machine_memory() -> u64 {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
    let Ok(mut system) = System::new() else { return UNKNOWN_MACHINE_BYTES };
    system.refresh_memory();
    let pid = sysinfo::Pid::from_u32(std::process::id());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
    let limits = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    limits.map_or(system.total_memory(), |limits| limits.total_memory)
}

/// A running total of the memory that this thread has made resident, or `None` where that cannot be known.
pub fn bytes_faulted_in() -> Option<u64> {
    // Some kernels, such as gVisor's, report no faults at all.
    static ARE_COUNTED: LazyLock<bool> = LazyLock::new(|| has_only_small_pages() && page_faults() > Some(0));
    Some(page_faults().filter(|_| *ARE_COUNTED)? * rustix::param::page_size() as u64)
}

/// One fault could otherwise bring in 2 MiB.
#[cfg(target_os = "linux")]
fn has_only_small_pages() -> bool {
    rustix::thread::disable_transparent_huge_pages(true).is_ok()
}

#[cfg(target_os = "linux")]
fn page_faults() -> Option<u64> {
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::uninit();
    // SAFETY: `getrusage` fills the whole struct if it succeeds.
    let usage =
        unsafe { (libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr()) == 0).then(|| usage.assume_init()) }?;
    u64::try_from(usage.ru_minflt + usage.ru_majflt).ok()
}

#[cfg(not(target_os = "linux"))]
fn has_only_small_pages() -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
fn page_faults() -> Option<u64> {
    None
}
