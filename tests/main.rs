//! The real binary against real servers. It is one test binary, since each would link wasmtime anew.

mod support;

mod bad_input;
mod capabilities;
mod chaos;
mod connections;
mod control;
mod crashes;
mod dead_letters;
mod deploys;
mod driver;
mod entries;
mod examples;
mod fairness;
mod faults;
mod library;
mod model;
mod operations;
mod outcomes;
mod projects;
mod quiote;
mod sandbox;
mod scripts;
mod stopping;
mod upgrade;
