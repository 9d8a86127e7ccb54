use std::path::PathBuf;

use anyhow::Result;

use super::output::say;
use crate::project::{self, Language};

/// Make a handler project that builds, with a test
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell new greet --lang rust")]
pub struct Args {
    /// The folder to make, whose name the handler takes
    name: PathBuf,
    /// The handler's language
    #[arg(long, default_value = "rust")]
    lang: Language,
}

impl Args {
    pub fn run(self) -> Result<()> {
        project::create(&self.name, self.lang)?;
        say(format_args!("made {0}; next: cd {0} && jobcell dev", self.name.display()))
    }
}
