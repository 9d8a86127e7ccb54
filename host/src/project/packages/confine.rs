//! Confines a native program that reads what a script's author wrote.
//!
//! This is a second line of defence: some kernels lack Landlock, so such input is also checked before it gets there.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

/// What any program needs to start, resolve a name and verify a certificate.
const SYSTEM: [&str; 26] = [
    "/bin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/usr",
    "/dev/random",
    "/dev/urandom",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/gai.conf",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sys/devices/system/cpu",
];

/// The program can then read only the system's files and `readable`, and change only what is under `writable`.
#[cfg(target_os = "linux")]
pub fn confine(command: &mut Command, readable: &[PathBuf], writable: &[PathBuf]) -> Result<()> {
    use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

    let (all, read) = (AccessFs::from_all(ABI::V5), AccessFs::from_read(ABI::V5));
    let ruleset = Ruleset::default().handle_access(all)?.create()?;
    let ruleset = ruleset.add_rules(path_beneath_rules(SYSTEM, read))?.add_rules(path_beneath_rules(readable, read))?;
    let ruleset = ruleset.add_rules(path_beneath_rules(["/dev/null"], all))?;
    let mut ruleset = Some(ruleset.add_rules(path_beneath_rules(writable, all & !AccessFs::Execute))?);
    let restrict = move || match ruleset.take().map(landlock::RulesetCreated::restrict_self) {
        Some(Ok(_)) => Ok(()),
        _ => Err(std::io::ErrorKind::PermissionDenied.into()),
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(restrict) };
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn confine(_: &mut Command, _: &[PathBuf], _: &[PathBuf]) -> Result<()> {
    Ok(())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn where_the_kernel_has_landlock_a_program_reads_only_what_it_is_given() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [given, other] = ["given", "other"].map(|name| folder.path().join(name));
        let can_read = |path: &PathBuf| -> Result<bool> {
            std::fs::write(path, "")?;
            let mut cat = Command::new("/bin/cat");
            confine(cat.arg(path), std::slice::from_ref(&given), &[])?;
            Ok(cat.output()?.status.success())
        };
        // SAFETY: with these arguments the call only gives the version.
        let has_landlock = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) } > 0;
        assert_eq!((can_read(&given)?, can_read(&other)?), (true, !has_landlock));
        Ok(())
    }
}
