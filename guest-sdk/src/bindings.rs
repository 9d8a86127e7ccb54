//! Joins the SDK's types to those of `wit/job.wit`. Public only for [`handlers!`](crate::handlers).

use std::marker::PhantomData;

use crate::sys::millis;
use crate::{Failure, Job, Router};
use exports::jobcell::job::run;

wit_bindgen::generate!({ world: "handler", pub_export_macro: true });

/// Names the router at compile time, so that a fresh instance has nothing to set up.
pub trait Routed {
    const ROUTER: &Router;
}

pub struct Export<T>(PhantomData<T>);

impl<T: Routed> run::Guest for Export<T> {
    fn handle(job: run::Job) -> Result<Option<String>, run::Failure> {
        let job = Job {
            uid: job.uid,
            class: job.job_class,
            params: job.params,
            attempt: job.attempt,
            max_attempts: job.max_attempts,
        };
        T::ROUTER.run(&job).map_err(|failure| match failure {
            Failure::Retry { message, after } => {
                run::Failure::Retry(run::Retry { message, after_ms: after.map(millis) })
            }
            Failure::Discard(message) => run::Failure::Discard(message),
            Failure::Snooze(delay) => run::Failure::Snooze(millis(delay)),
        })
    }
}
