use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use super::output::say;
use crate::project;

/// Build a handler project into a component, and print its path
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell build examples/markdown")]
pub struct Args {
    /// The handler's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let component = project::build(&self.dir)?;
        context.report(&serde_json::json!({ "component": component }), || say(component.display()))
    }
}
