//! A handler's source: making a project, and turning one into what is deployed.
//!
//! A script's folder is not trusted. It is read only through `folder`, and no tool is ever run in it.

mod bundle;
mod dev_server;
mod engine;
mod folder;
mod language;
mod new;
mod packages;
mod rust;
mod selection;
mod source;
mod templates;
mod tools;
mod watch;

pub use dev_server::DevServer;
pub use engine::Registries;
pub use language::Language;
pub use new::{create, update_sdk};
pub use source::{Built, Source};
pub use watch::Saves;
