//! What one version stores, and what another makes of it. scripts/test-upgrade runs those that need the released binary.

mod fixture;
mod mixed;
mod newer;

use std::process::Command;

use crate::support::*;

/// A command of the first release.
fn released(stage: &Stage, line: &str) -> Command {
    let (ours, binary) = (stage.command(line), std::env::var_os("TEST_RELEASED").expect("run scripts/test-upgrade"));
    let mut command = Command::new(binary);
    command.args(ours.get_args()).current_dir(stage.dir());
    command.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("JOBCELL_CACHE_DIR", stage.dir().join("released-cache"));
    command
}

#[track_caller]
fn run_released(stage: &Stage, line: &str) -> String {
    finish(&mut released(stage, line)).ok()
}
