//! The handlers, and what their jobs cost against their limits.

use std::time::Duration;

use anyhow::Result;
use axum::extract::Query;
use bytesize::ByteSize;
use futures_util::future::try_join_all;
use maud::{Markup, html};
use serde::Deserialize;

use crate::config::{ClassPolicy, Granted, Manifest};
use crate::job::Policy;
use crate::ops::handlers::{Seen, trial};
use crate::store::registry::{Costs, Histogram, Record, Version};
use crate::text::{ago, roughly};
use crate::web::actions::Action;
use crate::web::html::{Section, block, brief, facts, number, percent, table};
use crate::web::visit::{Page, Visit};

const PAGE: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    name: String,
    search: String,
    skip: usize,
}

pub async fn list(visit: Visit, Query(Wanted { search, skip, .. }): Query<Wanted>) -> Page {
    let snapshot = visit.dashboard.snapshot().await?;
    let found: Vec<_> = snapshot.handlers.iter().filter(|(name, _)| name.contains(&search)).skip(skip).collect();
    let rows = try_join_all(found.iter().take(PAGE).map(|(name, record)| row(&visit, name, record))).await?;
    let headings =
        ["Handler", "#Version", "#Runs", "#Failed", "Time, 99th percentile", "Memory, 99th percentile", "Actions"];
    let body = html! {
        .title {
            h1 { "Handlers" }
            form.search role="search" {
                input type="hidden" name="queue" value=(visit.queue.prefix());
                input type="search" name="search" value=(search) placeholder="Name" aria-label="Part of a handler's name";
                button { "Search" }
            }
        }
        (table("Handlers", &headings, &rows, "No handler is deployed with such a name."))
        p.hint { "Figures are for the current version, over the last hour. Bars show them against the handler's limits." }
        @if found.len() > PAGE {
            a href=(visit.link("/handlers", &[("search", &search), ("skip", &(skip + PAGE).to_string())])) { "Next page" }
        }
    };
    visit.page(Section::Handlers, "Handlers", true, &body)
}

/// The limits in force, or where no worker has said, those that the handler asks for.
fn limits(manifest: &Manifest, granted: Option<&Granted>) -> Policy {
    let asked = manifest.policy(&ClassPolicy::default(), &Policy::default());
    match granted {
        Some(granted) => {
            Policy { timeout: granted.timeout.0, cpu: granted.cpu.map(|cpu| cpu.0), memory: granted.memory.0, ..asked }
        }
        None => asked,
    }
}

async fn row(visit: &Visit, name: &str, record: &Record) -> Result<Markup> {
    let registry = &visit.dashboard.registry;
    let (mut costs, granted) = tokio::try_join!(registry.costs(name), registry.grants(name))?;
    let costs = costs.remove(&record.current).unwrap_or_default();
    let [wall, _, memory] = measures(&costs, &limits(&record.current().manifest, granted.as_ref()));
    Ok(html! {
        th scope="row" { a href=(visit.link("/handler", &[("name", name)])) { (name) } (tags(record)) }
        td.number { (record.current) }
        td.number { (number(costs.runs)) }
        td.number.bad[costs.failures > 0] { (percent(costs.failures, costs.runs)) }
        td { (wall.against_limit()) }
        td { (memory.against_limit()) }
        td.actions { (buttons(visit, name, record)) }
    })
}

fn tags(record: &Record) -> Markup {
    html! {
        @if record.paused { " " span.tag.warn { "paused" } }
        @if let Some(canary) = &record.canary { " " span.tag { "v" (canary.version) " canary, " (canary.percent) "%" } }
        @if let Some(gone) = &record.withdrawn { " " span.tag.warn { "v" (gone.version) " withdrawn" } }
    }
}

fn buttons(visit: &Visit, name: &str, record: &Record) -> Markup {
    let (verb, seen, current) = (if record.paused { "Resume" } else { "Pause" }, Seen::of(record), record.current);
    let pause = Action::PauseHandler(name.to_owned(), !record.paused);
    html! {
        (pause.button(visit, verb, name, Some(&format!("{verb} {name} on every queue?"))))
        @if let Some(canary) = record.canary_number() {
            @let question = format!("Run every job of {name} on version {canary}, on every queue?");
            (Action::Promote(name.to_owned(), seen).button(visit, "Promote", name, Some(&question)))
            @let question = format!("End canary version {canary}, and run every job of {name} on version {current}, on every queue?");
            (Action::Rollback(name.to_owned(), current, seen).button(visit, "End canary", name, Some(&question)))
        } @else if let Some(previous) = record.previous() {
            (switch_button(visit, "Roll back", record, previous))
        }
    }
}

fn switch_button(visit: &Visit, label: &str, record: &Record, version: &Version) -> Markup {
    let (name, number) = (&version.manifest.name, version.number);
    let question =
        format!("Run every new job of {name} on version {number} in place of {}, on every queue?", record.current);
    let action = Action::Rollback(name.clone(), number, Seen::of(record));
    action.button(visit, label, &format!("{name} version {number}"), Some(&question))
}

struct Measure<'a> {
    name: &'a str,
    histogram: &'a Histogram,
    limit: Option<u64>,
    show: fn(u64) -> String,
}

fn measures<'a>(costs: &'a Costs, limits: &Policy) -> [Measure<'a>; 3] {
    let micros = |time: Duration| time.as_micros() as u64;
    let time = |micros| roughly(Duration::from_micros(micros));
    [
        Measure { name: "Wall time", histogram: &costs.wall, limit: Some(micros(limits.timeout)), show: time },
        Measure { name: "CPU time", histogram: &costs.cpu, limit: limits.cpu.map(micros), show: time },
        Measure {
            name: "Memory",
            histogram: &costs.memory,
            limit: Some(limits.memory),
            show: |bytes| ByteSize(bytes).to_string(),
        },
    ]
}

impl Measure<'_> {
    fn at(&self, share: f64) -> String {
        self.histogram.percentile(share).map_or("–".to_owned(), self.show)
    }

    fn against_limit(&self) -> Markup {
        html! {
            @if let Some(limit) = self.limit {
                @let value = self.histogram.percentile(0.99).unwrap_or(0);
                meter max=(limit) high=(limit / 4 * 3) optimum="0" value=(value) aria-hidden="true" {}
                " " (self.at(0.99)) span.hint { " of " ((self.show)(limit)) }
            } @else {
                (self.at(0.99)) span.hint { " with no limit" }
            }
        }
    }
}

pub async fn one(visit: Visit, Query(Wanted { name, .. }): Query<Wanted>) -> Page {
    let (registry, snapshot) = (&visit.dashboard.registry, visit.dashboard.snapshot().await?);
    let record = snapshot.handler(&name)?;
    let (costs, granted, trial, workers, stored) = tokio::try_join!(
        registry.costs(&name),
        registry.grants(&name),
        trial(registry, record),
        registry.workers(),
        registry.store_size(&name)
    )?;
    let (manifest, none) = (&record.current().manifest, Costs::default());
    let costs_of = |version| costs.get(&version).unwrap_or(&none);
    let measures = measures(costs_of(record.current), &limits(manifest, granted.as_ref())).map(|measure| {
        html! {
            th scope="row" { (measure.name) }
            @for share in [0.5, 0.9, 1.0] { td.number { (measure.at(share)) } }
            td { (measure.against_limit()) }
        }
    });
    let versions: Vec<_> = record
        .versions
        .iter()
        .rev()
        .map(|version| version_row(&visit, record, version, costs_of(version.number)))
        .collect();
    let body = html! {
        .title { h1 { (name) (tags(record)) } .actions { (buttons(&visit, &name, record)) } }
        @for worker in &workers {
            @if let Some(reason) = worker.refusals.get(&name) { p.warning { (worker) " cannot serve it: " (brief(reason, 500)) } }
        }
        @if let Some(trial) = trial { p.notice { "On the canary, " (trial) "." } }
        @if let Some(gone) = &record.withdrawn { p.warning { "Version " (gone.version) " was withdrawn: " (gone.reason) "." } }
        p { a href=(visit.link("/dead", &[("handler", &name)])) { "Its dead letters" } }
        h2 { "Version " (record.current) " over the last hour" }
        (table("Costs", &["Measure", "#Median", "#90th", "#Most", "99th, against its limit"], &measures, ""))
        h2 { "Versions" }
        (table("Versions", &["Version", "Deployed", "#Size", "Digest", "#Runs", "#Failed", "#Median time", "Actions"], &versions, ""))
        h2 { "Grants" }
        (granted.map_or_else(|| html! { p.empty { "No worker has taken it up yet." } }, |granted| grants(&granted, stored)))
        (block("What it asks for", &toml::to_string(&**manifest).unwrap_or_default()))
    };
    visit.page(Section::Handlers, &name, true, &body)
}

fn version_row(visit: &Visit, record: &Record, version: &Version, costs: &Costs) -> Markup {
    let is_canary = record.canary_number() == Some(version.number);
    let [wall, ..] = measures(costs, &Policy::default());
    html! {
        th scope="row" {
            (version.number)
            @if version.number == record.current { " " span.tag { "current" } }
            @if is_canary { " " span.tag { "canary" } }
        }
        td { (ago(version.deployed_at, visit.queue.now())) }
        td.number { (ByteSize(version.size)) }
        td { code { (format!("{:.12}", version.digest)) } }
        td.number { (number(costs.runs)) }
        td.number.bad[costs.failures > 0] { (percent(costs.failures, costs.runs)) }
        td.number { (wall.at(0.5)) }
        td.actions { @if version.number != record.current && !is_canary { (switch_button(visit, "Switch to", record, version)) } }
    }
}

fn grants(granted: &Granted, stored: u64) -> Markup {
    fn list(items: &[impl ToString]) -> Option<String> {
        Some(if items.is_empty() {
            "none".to_owned()
        } else {
            items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        })
    }
    facts([
        ("Hosts", list(&granted.hosts)),
        ("Folders", list(&granted.folders)),
        ("Secrets", list(&granted.secrets)),
        ("May push", list(&granted.push_classes)),
        ("Attempts", Some(granted.max_attempts.to_string())),
        ("Key-value store", Some(format!("{} of {}", ByteSize(stored), granted.key_value))),
    ])
}
