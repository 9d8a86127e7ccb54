//! Jobs that have not ended, schedules and batches.

use anyhow::Result;
use axum::extract::Query;
use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use crate::job::Batch;
use crate::ops::jobs::{self, JobView};
use crate::ops::status::status;
use crate::store::queue::{JobState, PeekCursor, Scheduled};
use crate::text::{ago, roughly};
use crate::web::actions::Action;
use crate::web::html::{Section, brief, number, table};
use crate::web::visit::{Page, Visit};

const PAGE: usize = 50;
const SCHEDULES_SHOWN: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    state: Option<JobState>,
    /// A cursor, as JSON.
    from: String,
}

/// The page under the tabs, with the one called `current` chosen.
async fn tabbed(visit: &Visit, current: &str, body: Markup) -> Page {
    let counts = visit.queue.counts().await?;
    let tab = |label: &str, href: String, count: Option<u64>| {
        html! {
            a href=(href) aria-current=[(label == current).then_some("page")] {
                (label) @if let Some(count) = count { " " span.count { (number(count)) } }
            }
        }
    };
    let places = [
        (JobState::Processing, counts.processing),
        (JobState::Ready, counts.ready),
        (JobState::Delayed, counts.delayed),
        (JobState::Held, counts.held),
    ];
    let body = html! {
        h1 { "Jobs" }
        nav.tabs aria-label="States" {
            @for (place, count) in places { (tab(label(place), visit.link("/jobs", &[("state", &place.to_string())]), Some(count))) }
            (tab("Schedules", visit.link("/schedules", &[]), None))
            (tab("Batches", visit.link("/batches", &[]), None))
        }
        (body)
    };
    visit.page(Section::Jobs, current, true, &body)
}

fn label(place: JobState) -> &'static str {
    match place {
        JobState::Processing => "Running",
        JobState::Ready => "Ready",
        JobState::Delayed => "Delayed",
        JobState::Held => "Held",
    }
}

pub async fn list(visit: Visit, Query(Wanted { state, from }): Query<Wanted>) -> Page {
    let place = state.unwrap_or(JobState::Processing);
    let mut next: PeekCursor = serde_json::from_str(&from).unwrap_or_default();
    let found = jobs::page(&visit.queue, place, &mut next, PAGE).await?;
    let more = !visit.queue.peek(place, &mut next.clone(), 1).await?.is_empty();
    let rows: Vec<_> = found.iter().map(|job| row(&visit, place, job)).collect();
    let detail = match place {
        JobState::Processing => "Progress",
        JobState::Ready => "Note",
        JobState::Delayed => "Due",
        JobState::Held => "Why",
    };
    let body = html! {
        @if place == JobState::Held { (reasons(&visit).await?) }
        (table(label(place), &["Job", "Class", "Params", "#Attempts", detail, "Actions"], &rows, "There are none."))
        @if more {
            p { a href=(visit.link("/jobs", &[("state", &place.to_string()), ("from", &serde_json::json!(next).to_string())])) { "Next page" } }
        }
    };
    tabbed(&visit, label(place), body).await
}

async fn reasons(visit: &Visit) -> Result<Markup> {
    let held_for = status(&visit.dashboard.registry, &visit.queue).await?.held_for;
    Ok(html! {
        @for held in held_for {
            p class=(if held.needs_a_person { "warning" } else { "notice" }) { (number(held.jobs)) " held: " (brief(&held.reason, 300)) "." }
        }
    })
}

fn time_until(time: Timestamp, now: Timestamp) -> String {
    time.duration_since(now).try_into().map_or("now".to_owned(), |wait| format!("in {}", roughly(wait)))
}

fn row(visit: &Visit, place: JobState, job: &JobView) -> Markup {
    let cancelled = job.state == "cancelled";
    html! {
        th scope="row" { code { (job.uid) } @if cancelled { " " span.tag.warn { "cancelled" } } }
        td { (brief(job.job_class.as_deref().unwrap_or_default(), 100)) }
        td.wrap { code { (brief(job.params.as_ref().map_or("", |params| params.get()), 120)) } }
        td.number { (job.attempts.unwrap_or(0)) }
        td.wrap {
            @if let Some(due) = job.due_at { time datetime=(due) title=(due) { (time_until(due, visit.queue.now())) } " " }
            @if let Some(reason) = &job.reason { (brief(reason, 200)) " " }
            @if let Some(progress) = &job.progress {
                @if let Some(total) = progress.total { progress max=(total) value=(progress.done) aria-hidden="true" {} " " }
                (progress)
            }
        }
        td.actions {
            @if let Some(seen) = job.version.as_ref().filter(|_| !cancelled && !job.uid.is_empty()) {
                @if place == JobState::Delayed { (Action::RunNow(job.uid.clone(), seen.clone()).button(visit, "Run now", &job.uid, None)) }
                (Action::Cancel(job.uid.clone(), seen.clone()).button(visit, "Cancel", &job.uid, Some(&format!("Cancel job {} in {}? It will not be retried.", job.uid, visit.queue.prefix()))))
            }
        }
    }
}

pub async fn schedules(visit: Visit) -> Page {
    let row = |Scheduled { schedule, next_at, digest }: &Scheduled| {
        let remove = Action::RemoveSchedule(schedule.name.clone(), digest.clone());
        let question = format!("Remove the schedule {} from {}?", schedule.name, visit.queue.prefix());
        html! {
            th scope="row" { (brief(&schedule.name, 200)) }
            td { code { (schedule.timing) } }
            td { (brief(&schedule.job_class, 100)) }
            td.wrap { code { (brief(schedule.params.get(), 120)) } }
            td { time datetime=(next_at) title=(next_at) { (time_until(*next_at, visit.queue.now())) } }
            td.actions { (remove.button(&visit, "Remove", &schedule.name, Some(&question))) }
        }
    };
    let rows: Vec<_> = visit.queue.schedules().await?.iter().take(SCHEDULES_SHOWN).map(row).collect();
    let headings = ["Schedule", "When", "Class", "Params", "Next", "Actions"];
    tabbed(
        &visit,
        "Schedules",
        table("Schedules", &headings, &rows, "There are none. Add one with jobcell schedule add."),
    )
    .await
}

pub async fn batches(visit: Visit) -> Page {
    let row = |batch: &Batch| {
        let ended = batch.done + batch.failed;
        html! {
            th scope="row" { code { (batch.id) } }
            td { (batch.state()) }
            td { progress max=(batch.total.max(1)) value=(ended) aria-hidden="true" {} " " (number(ended)) " of " (number(batch.total)) }
            td.number.bad[batch.failed > 0] { (number(batch.failed)) }
            td { (ago(Timestamp::from_millisecond(batch.created_at).unwrap_or_default(), visit.queue.now())) }
        }
    };
    let rows: Vec<_> = visit.queue.batches(100).await?.iter().map(row).collect();
    tabbed(
        &visit,
        "Batches",
        table("Batches", &["Batch", "State", "Ended", "#Failed", "Pushed"], &rows, "There are none."),
    )
    .await
}
