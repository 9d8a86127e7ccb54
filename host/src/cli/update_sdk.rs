use std::path::PathBuf;

use anyhow::Result;

use super::build::LanguageFlag;
use super::output::say;
use crate::project;

/// Replace a project's copy of the SDK with this jobcell's
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell update-sdk")]
pub struct Args {
    /// The handler's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    language: LanguageFlag,
}

impl Args {
    pub fn run(self) -> Result<()> {
        say(format_args!("updated {}", project::update_sdk(&self.dir, self.language.lang)?.display()))
    }
}
