//! What an operator asks for, whatever the interface.

pub mod artifact;
pub mod dead_letters;
pub mod deploy;
pub mod doctor;
pub mod events;
pub mod handlers;
pub mod jobs;
pub mod status;
