use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Failure, Job, Result};

/// A function that can run a job: `fn(Params) -> Result<T>` or `fn(Params, &Job) -> Result<T>`.
///
/// `Args` only tells the two shapes apart.
#[diagnostic::on_unimplemented(
    message = "this function cannot be a job handler",
    note = "a handler is `fn(Params) -> Result<T>` or `fn(Params, &Job) -> Result<T>`",
    note = "`Params` must implement `Deserialize` and own its data, and `T` must implement `Serialize`"
)]
pub trait Handler<Args> {
    /// Runs the job. The value, if any, is its result as JSON text.
    fn handle(&self, job: &Job) -> Result<Option<String>>;
}

impl<F, P, T, E> Handler<(P,)> for F
where
    F: Fn(P) -> Result<T, E>,
    P: DeserializeOwned,
    T: Serialize,
    E: Into<Failure>,
{
    fn handle(&self, job: &Job) -> Result<Option<String>> {
        encode(self(job.parse_params()?).map_err(E::into)?)
    }
}

impl<F, P, T, E> Handler<(P, Job)> for F
where
    F: Fn(P, &Job) -> Result<T, E>,
    P: DeserializeOwned,
    T: Serialize,
    E: Into<Failure>,
{
    fn handle(&self, job: &Job) -> Result<Option<String>> {
        encode(self(job.parse_params()?, job).map_err(E::into)?)
    }
}

fn encode(result: impl Serialize) -> Result<Option<String>> {
    // A retry would repeat the job's effects only to fail here again.
    let json = serde_json::to_string(&result).map_err(|error| Failure::Discard(format!("invalid result: {error}")))?;
    Ok((json != "null").then_some(json))
}
