//! A handler's project: making one, and building it into a component.

mod build;
mod dev_server;
mod new;
mod source;
mod watch;

pub use build::build;
pub use dev_server::DevServer;
pub use new::create;
pub use source::Source;
pub use watch::Saves;

/// A language that a new project can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
}
