//! The `jobcell` command. Each file is one command: it parses, calls the library, and prints.

mod batches;
mod build;
mod context;
mod dashboard;
mod deploy;
mod dev;
mod doctor;
mod engines;
mod events;
mod failed;
mod handlers;
mod job_file;
mod jobs;
mod limit;
mod logging;
mod manifest_flags;
mod new;
mod output;
mod pause;
mod push;
mod recover;
mod rollback;
mod run;
mod schedule;
mod signals;
mod status;
mod update_sdk;
mod work;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::context::{Context, GlobalFlags};
use self::output::say;
use crate::text::Lines;

/// Runs jobs from Redis, each in its own WebAssembly sandbox
#[derive(Parser)]
#[command(name = "jobcell", version, max_term_width = 110)]
#[command(after_help = "Example:\n  jobcell new greet && cd greet && jobcell dev")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    flags: GlobalFlags,
}

#[derive(Subcommand)]
enum Command {
    New(new::Args),
    UpdateSdk(update_sdk::Args),
    Build(build::Args),
    Run(run::Args),
    Dev(dev::Args),
    Deploy(deploy::Args),
    Rollback(rollback::Args),
    Handlers(handlers::Args),
    Push(push::Args),
    Work(work::Args),
    Status(status::Args),
    Dashboard(dashboard::Args),
    Events(events::Args),
    Jobs(jobs::Args),
    Failed(failed::Args),
    Batches(batches::Args),
    Schedule(schedule::Args),
    /// Stop starting the jobs of a queue, or of one handler
    #[command(after_help = "Examples:\n  jobcell pause --queue mail\n  jobcell pause --handler mailer")]
    Pause(pause::Args),
    /// Undo a pause
    #[command(after_help = "Example:\n  jobcell resume --handler mailer")]
    Resume(pause::Args),
    Limit(limit::Args),
    Recover(recover::Args),
    Doctor(doctor::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(jobcell completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Compile {
        #[arg(default_value = "component")]
        input: crate::sandbox::Input,
        #[arg(long)]
        memory: u64,
        #[arg(long)]
        compact: bool,
    },
}

/// The `jobcell` command.
pub fn main() -> ExitCode {
    let Cli { command, flags } = Cli::parse();
    let ended = match command {
        Command::Compile { input, compact, memory } => crate::sandbox::compile_as_child(input, compact, memory),
        command => start(command, flags),
    };
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<output::Closed>() => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format_args!("error: {}", Lines(&format!("{error:#}"))));
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
    }
}

fn start(command: Command, flags: GlobalFlags) -> Result<()> {
    let _log = logging::start(&flags);
    // One thread does all Redis I/O. A worker starts others for its guests.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let context = Context::new(flags);
    let ended = runtime.block_on(dispatch(command, &context));
    runtime.shutdown_background();
    ended
}

async fn dispatch(command: Command, context: &Context) -> Result<()> {
    match command {
        Command::New(args) => args.run(),
        Command::UpdateSdk(args) => args.run(),
        Command::Build(args) => args.run(context).await,
        Command::Run(args) => args.run(context).await,
        Command::Dev(args) => args.run(context).await,
        Command::Deploy(args) => args.run(context).await,
        Command::Rollback(args) => args.run(context).await,
        Command::Handlers(args) => args.run(context).await,
        Command::Push(args) => args.run(context).await,
        Command::Work(args) => args.run(context).await,
        Command::Status(args) => args.run(context).await,
        Command::Dashboard(args) => args.run(context).await,
        Command::Events(args) => args.run(context).await,
        Command::Jobs(args) => args.run(context).await,
        Command::Failed(args) => args.run(context).await,
        Command::Batches(args) => args.run(context).await,
        Command::Schedule(args) => args.run(context).await,
        Command::Pause(args) => args.run(context, true).await,
        Command::Resume(args) => args.run(context, false).await,
        Command::Limit(args) => args.run(context).await,
        Command::Recover(args) => args.run(context).await,
        Command::Doctor(args) => args.run(context).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "jobcell", &mut script);
            say(String::from_utf8(script)?)
        }
        Command::Compile { .. } => unreachable!("the compiler starts no runtime"),
    }
}

/// A mistake in the command line that clap cannot see, which also exits with status 2.
#[derive(Debug)]
struct WrongCall(String);

impl std::fmt::Display for WrongCall {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

fn wrong_call(error: impl std::fmt::Display) -> anyhow::Error {
    WrongCall(format!("{error:#}")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_help_has_an_example() {
        fn check(command: &clap::Command) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.starts_with("Example"), "`{}` has no example", command.get_name());
            command.get_subcommands().filter(|command| !command.is_hide_set()).for_each(check);
        }
        check(&Cli::command());
        Cli::command().debug_assert();
    }
}
