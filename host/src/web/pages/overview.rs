//! Charts of one queue, the depth of each, and the workers.

use anyhow::Result;
use futures_util::future::try_join_all;
use maud::{Markup, html};

use crate::ops::status::{Status, status};
use crate::store::queue::Flow;
use crate::store::registry::WorkerInfo;
use crate::text::{ago, roughly_in_seconds};
use crate::web::actions::Action;
use crate::web::chart::chart;
use crate::web::html::{Section, brief, number, table};
use crate::web::visit::{Page, Visit};

const CHART_MINUTES: i64 = 10;

pub async fn page(visit: Visit) -> Page {
    let (registry, queue) = (&visit.dashboard.registry, &visit.queue);
    let queues = try_join_all(visit.prefixes.iter().map(|prefix| queue_row(&visit, prefix)));
    let (flow, status, workers, queues) = tokio::try_join!(
        queue.flow(CHART_MINUTES * 60 / Flow::SLOT_SECONDS),
        status(registry, queue),
        registry.workers(),
        queues
    )?;
    let workers: Vec<_> = workers.iter().map(|worker| worker_row(&visit, worker)).collect();
    let body = html! {
        .title {
            h1 { (queue.prefix()) }
            @let (paused, about) = (status.counts.paused, queue.prefix());
            (Action::PauseQueue(!paused).button(&visit, if paused { "Resume" } else { "Pause" }, about, None))
        }
        (warnings(&status))
        (charts(&flow))
        h2 { "Queues" }
        (table("Queues", &["Queue", "#Ready", "#Running", "#Delayed", "#Held", "#Dead", "#Done", "#Oldest"], &queues, ""))
        h2 { "Workers" }
        (table("Workers", &["Worker", "Running", "Queues", "Started", "Version"], &workers, "No worker is running."))
    };
    visit.page(Section::Overview, "Overview", true, &body)
}

fn warnings(status: &Status) -> Markup {
    html! {
        @if status.counts.paused { p.warning { "This queue is paused." } }
        @if status.workers.is_empty() { p.warning { "No worker serves this queue. Start one with " code { "jobcell work" } "." } }
        @for (_, trouble) in status.troubles() { p.warning { (trouble) } }
        @for held in status.held_for.iter().filter(|held| held.needs_a_person).take(5) {
            p.warning { (number(held.jobs)) " held: " (brief(&held.reason, 300)) "." }
        }
    }
}

fn charts(flow: &[Flow]) -> Markup {
    let per_second = |count: fn(&Flow) -> u64| {
        flow.iter().map(|slot| count(slot) as f64 / Flow::SLOT_SECONDS as f64).collect::<Vec<_>>()
    };
    let rate = |rate: f64| {
        if rate < 10.0 && rate > 0.0 { format!("{rate:.1}/s") } else { format!("{}/s", number(rate as u64)) }
    };
    let waits: Vec<_> = flow.iter().map(|slot| slot.waited_seconds as f64 / slot.timed.max(1) as f64).collect();
    let wait = |seconds: f64| {
        if seconds < 10.0 { format!("{seconds:.1}s") } else { roughly_in_seconds(seconds as u64) }
    };
    let span = format!("{CHART_MINUTES} min");
    html! {
        .charts {
            (chart("Jobs done", "good", &per_second(|slot| slot.done), &span, rate))
            (chart("Failed attempts", "bad", &per_second(|slot| slot.failed), &span, rate))
            (chart("Mean wait", "calm", &waits, &span, wait))
        }
    }
}

async fn queue_row(visit: &Visit, prefix: &str) -> Result<Markup> {
    let queue = visit.dashboard.queue(prefix).await?;
    let (counts, oldest) = tokio::try_join!(queue.counts(), queue.oldest_wait())?;
    let link = |path, state| Visit::link_for(prefix, path, &[("state", state)]);
    Ok(html! {
        th scope="row" {
            a href=(link("/", "")) { (prefix) }
            @if counts.paused { " " span.tag.warn { "paused" } }
            @if let Some(rate) = counts.rate { " " span.tag { (crate::config::Rate(rate)) } }
        }
        @for (state, jobs) in counts.by_state() {
            td.number { a href=(if state == "dead" { link("/dead", "") } else { link("/jobs", state) }) { (number(jobs)) } }
        }
        td.number { (number(counts.done)) }
        td.number { (oldest.map_or("–".to_owned(), |wait| roughly_in_seconds(wait.as_secs()))) }
    })
}

fn worker_row(visit: &Visit, worker: &WorkerInfo) -> Markup {
    html! {
        th scope="row" {
            (worker)
            @for handler in worker.refusals.keys().take(3) {
                " " a.tag.warn href=(visit.link("/handler", &[("name", handler)])) { "cannot serve " (handler) }
            }
        }
        td { meter max=(worker.concurrency) value=(worker.running) aria-hidden="true" {} " " (worker.running) " of " (worker.concurrency) }
        td { (worker.queues.join(", ")) }
        td { (ago(worker.started_at, visit.queue.now())) }
        td { (worker.jobcell_version) }
    }
}
