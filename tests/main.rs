//! The real binary against real servers. It is one test binary, since each would link wasmtime anew.

mod support;

mod bad_input;
mod crashes;
mod dead_letters;
mod deploys;
mod driver;
mod examples;
mod outcomes;
mod projects;
mod quiote;
mod stopping;
