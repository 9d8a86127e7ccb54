//! A handler's project: making one, and building it into a component.

mod build;
mod new;

pub use build::build;
pub use new::create;

/// A language that a new project can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    Rust,
}
