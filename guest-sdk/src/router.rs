use serde_json::Value;

use crate::{Failure, Job, Result};

type Route = (&'static str, fn(&Job) -> Result<Option<String>>);

/// Picks a job's handler by its class. [`handlers!`](crate::handlers) makes one.
///
/// It is a constant table, not a map: every job gets a fresh instance, which would build the map
/// anew for a single look-up.
#[derive(Debug)]
pub struct Router(&'static [Route]);

impl Router {
    #[doc(hidden)]
    pub const fn new(routes: &'static [Route]) -> Self {
        Self(routes)
    }

    /// Runs a job as a worker would. The value, if any, is its result as JSON text.
    pub fn run(&self, job: &Job) -> Result<Option<String>> {
        let (_, handler) = (self.0.iter())
            .filter_map(|(pattern, handler)| Some((closeness(pattern, &job.class)?, handler)))
            .max_by_key(|(closeness, _)| *closeness)
            .ok_or_else(|| self.unknown(&job.class))?;
        crate::sys::attempt(job, *handler)
    }

    /// Runs a job's first attempt, for tests. No result comes back as [`Value::Null`].
    pub fn call(&self, class: &str, params: Value) -> Result<Value> {
        match self.run(&Job::new(class, params))? {
            Some(json) => serde_json::from_str(&json).map_err(Failure::discard),
            None => Ok(Value::Null),
        }
    }

    fn unknown(&self, class: &str) -> Failure {
        let known: Vec<_> = self.0.iter().map(|(pattern, _)| *pattern).collect();
        Failure::Discard(format!(
            "unknown class `{class}`: this component's `handlers!` lists `{}`",
            known.join("`, `")
        ))
    }
}

/// How closely `pattern` matches `class`, if it does: an exact match ranks above every prefix.
fn closeness(pattern: &str, class: &str) -> Option<usize> {
    let [pattern, class] = [pattern, class].map(|name| name.trim_start_matches('\\'));
    match pattern.strip_suffix('*') {
        Some(prefix) => class.starts_with(prefix).then_some(prefix.len()),
        None => (pattern == class).then_some(usize::MAX),
    }
}
