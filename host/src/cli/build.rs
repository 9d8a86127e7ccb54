use std::path::PathBuf;

use anyhow::Result;

use super::Context;
use super::engines::Engines;
use super::output::{say, spinner};
use crate::config::Manifest;
use crate::project::{Built, Language, Source};

/// Build a handler, and print the path of a file that `deploy` and `run` accept
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobcell build examples/markdown")]
pub struct Args {
    /// A handler's folder, or one script
    #[arg(value_name = "DIR|FILE", default_value = ".")]
    source: PathBuf,
    #[command(flatten)]
    language: LanguageFlag,
}

#[derive(clap::Args)]
pub struct LanguageFlag {
    /// Take the folder for this language and no other [default: what its files show]
    #[arg(long)]
    pub lang: Option<Language>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<()> {
        context.note_source(&self.source);
        let built = Source::new(&self.source, self.language.lang)?.build().await?;
        if let Built::Script(bundle) = &built {
            let artifact = built.artifact(&Engines { context, target: None }).await?;
            let _spinner = spinner().with_message("running the top level");
            // A lone file's name need not suit a handler, since `deploy` can be given another.
            artifact.check(&Manifest { name: "build".into(), ..bundle.header.manifest.clone() }).await?;
        }
        let path = built.path()?;
        context.report(&serde_json::json!({ "component": path }), || say(path.display()))
    }
}
