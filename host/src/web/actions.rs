//! The changes that an operator can make with a button.

use anyhow::{Context, Result, ensure};
use axum::Form;
use axum::response::Redirect;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::notices::Notice;
use super::visit::{Trouble, Visit};
use crate::config::Digest;
use crate::ops::dead_letters::{Filter, Remedy, Shown, Tally};
use crate::ops::handlers::{self, Seen};
use crate::ops::jobs;
use crate::store::queue::Wanted;
use crate::text::plural;

/// Each carries what its page showed, and does nothing if that is no longer so.
#[derive(Serialize, Deserialize)]
pub enum Action {
    PauseQueue(bool),
    PauseHandler(String, bool),
    Rollback(String, u32, Seen),
    Promote(String, Seen),
    Cancel(String, Digest),
    RunNow(String, Digest),
    RemoveSchedule(String, Digest),
    Letters(Remedy, Choice, Shown),
}

/// The dead letters that a page is about. An empty field does not narrow them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choice {
    pub cause: String,
    pub handler: String,
    pub search: String,
}

impl Choice {
    pub fn pairs(&self) -> [(&str, &str); 3] {
        [("cause", &self.cause), ("handler", &self.handler), ("search", self.search.trim())]
    }

    pub fn filter(&self) -> Filter {
        let [cause, handler, search] = self.pairs().map(|(_, text)| (!text.is_empty()).then(|| text.to_owned()));
        Filter { cause, handler, search, ..Filter::default() }
    }
}

impl Action {
    /// `about` tells a screen reader which row the button is for. `question` is asked before it acts.
    pub fn button(&self, visit: &Visit, label: &str, about: &str, question: Option<&str>) -> Markup {
        html! {
            form.action method="post" action=(visit.link("/act", &[])) data-confirm=[question] {
                input type="hidden" name="what" value=(serde_json::json!(self));
                input type="hidden" name="back" value=(visit.here);
                button.risky[question.is_some()] aria-label=(format!("{label} {about}")) { (label) }
            }
        }
    }

    async fn perform(self, visit: &Visit) -> Result<String> {
        let (registry, queue) = (&visit.dashboard.registry, &visit.queue);
        let paused = |paused| if paused { "Paused" } else { "Resumed" };
        Ok(match self {
            Self::PauseQueue(pause) => {
                queue.set_paused(pause).await.map(|()| format!("{} {}.", paused(pause), queue.prefix()))?
            }
            Self::PauseHandler(name, pause) => handlers::set_paused(registry, &name, pause)
                .await
                .map(|_| format!("{} {name} on every queue.", paused(pause)))?,
            Self::Rollback(name, version, seen) => {
                handlers::rollback(registry, &name, Some(version), false, Some(seen)).await?;
                format!("Every new job of {name} now runs on version {version}.")
            }
            Self::Promote(name, seen) => {
                format!("Promoted {name} version {}.", handlers::promote(registry, &name, Some(seen)).await?.version)
            }
            Self::Cancel(uid, seen) => {
                jobs::cancel(queue, &visit.dashboard.snapshot().await?, Wanted { uid: &uid, version: Some(&seen) })
                    .await?;
                format!("Cancelled job {uid}.")
            }
            Self::RunNow(uid, seen) => jobs::hasten(queue, Wanted { uid: &uid, version: Some(&seen) })
                .await
                .map(|()| format!("Job {uid} is ready."))?,
            Self::RemoveSchedule(name, seen) => {
                ensure!(
                    queue.remove_schedule(&name, Some(&seen)).await?,
                    "the schedule {name} has changed since, or is gone"
                );
                format!("Removed the schedule {name}.")
            }
            Self::Letters(remedy, choice, shown) => {
                summary(remedy, &shown.apply(queue, &choice.filter(), remedy).await?)
            }
        })
    }
}

fn summary(remedy: Remedy, tally: &Tally) -> String {
    let (verb, left) = (if remedy == Remedy::Retry { "Retried" } else { "Forgot" }, tally.matched - tally.changed);
    let left = if left > 0 { format!(", and left {left} that cannot be read") } else { String::new() };
    format!("{verb} {}{left}.", plural(tally.changed, "job"))
}

#[derive(Deserialize)]
pub struct Posted {
    what: String,
    back: String,
}

pub async fn act(visit: Visit, Form(Posted { what, back }): Form<Posted>) -> Result<Redirect, Trouble> {
    let action: Action = serde_json::from_str(&what).context("the form cannot be read; load the page again")?;
    // A letter's own page is gone once the letter is.
    let is_ours =
        ["/?", "/handler?", "/handlers?", "/jobs?", "/schedules?", "/dead?"].iter().any(|page| back.starts_with(page));
    let back =
        if is_ours && back.bytes().all(|byte| byte.is_ascii_graphic()) { back } else { visit.link("/dead", &[]) };
    let dashboard = visit.dashboard.clone();
    // In a task of its own, so that closing the tab does not leave it half done.
    let outcome = tokio::spawn(async move { action.perform(&visit).await }).await.context("the change failed")?;
    let notice =
        Notice { worked: outcome.is_ok(), text: outcome.unwrap_or_else(|error| format!("Not done: {error:#}.")) };
    Ok(Redirect::to(&format!("{back}&notice={}", dashboard.notices.add(notice))))
}
