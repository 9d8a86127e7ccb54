//! Dead letters: by cause, by search, and one in full.

use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;

use crate::job::Kind;
use crate::ops::dead_letters::{self, Filter, Remedy, Search};
use crate::store::queue::{DeadCursor, DeadJob};
use crate::text::ago;
use crate::web::actions::{Action, Choice};
use crate::web::html::{Section, block, brief, facts, number, table};
use crate::web::visit::{Page, Visit};

const PAGE: usize = 50;
const CAUSES_SHOWN: usize = 20;
/// A search that has not filled a page by then shows what it has, and offers to go on.
const SEARCH_FOR: Duration = Duration::from_millis(80);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    /// With `time`, where a listing goes on from. Alone, the letter to show.
    id: String,
    time: Option<i64>,
}

pub async fn list(visit: Visit, Query(Wanted { id, time }): Query<Wanted>, Query(choice): Query<Choice>) -> Page {
    let (queue, filter) = (&visit.queue, choice.filter());
    let filtered = filter != Filter::default();
    let (letters, next) = search(&visit, &filter, time.map(|time| DeadCursor { time, id })).await?;
    let rows: Vec<_> = letters.iter().map(|dead| letter_row(&visit, dead)).collect();
    let total = queue.counts().await?.dead;
    let body = html! {
        .title {
            h1 { "Dead letters " span.count { (number(total)) } }
            form.search role="search" action="/dead" {
                input type="hidden" name="queue" value=(queue.prefix());
                input type="search" name="search" value=(choice.search) placeholder="Uid, class, message or output" aria-label="Text to search for";
                button { "Search" }
            }
        }
        @if !filtered && time.is_none() && total > 0 {
            h2 { "By cause" }
            @let causes: Vec<_> = queue.dead_causes(CAUSES_SHOWN).await?.iter().map(|(cause, count)| cause_row(&visit, cause, *count)).collect();
            (table("Causes", &["#Jobs", "Class", "Kind", "Message", "Actions"], &causes, ""))
        }
        .title {
            h2 { @if filtered { "Matching " code { (brief(&choice.pairs().map(|(_, text)| text).concat().replace('\t', " · "), 200)) } } @else { "Newest first" } }
            @if total > 0 { .actions { (bulk_buttons(&visit, &choice, if filtered { "all matching" } else { "all" }, "")) } }
        }
        (table("Letters", &["Job", "Failed", "Class", "Kind", "Message", "Actions"], &rows, if next.is_some() { "None so far." } else { "There are none." }))
        @if let Some(DeadCursor { time, id }) = next {
            @let time = time.to_string();
            p { a href=(visit.link("/dead", &[&choice.pairs()[..], &[("time", &time), ("id", &id)]].concat())) {
                @if rows.len() < PAGE { "Search older letters" } @else { "Next page" }
            } }
        }
    };
    visit.page(Section::Dead, "Dead letters", false, &body)
}

/// Up to a page of matches, and where to go on from if there may be more.
async fn search(
    visit: &Visit,
    filter: &Filter,
    after: Option<DeadCursor>,
) -> Result<(Vec<DeadJob>, Option<DeadCursor>)> {
    if let Some(uid) = filter.search.as_ref().filter(|_| after.is_none())
        && let Some(exact) = visit.queue.dead_letter(uid).await?
    {
        return Ok((vec![exact], None));
    }
    let (mut search, mut letters, began) =
        (Search::begin(&visit.queue, filter, true).await?, Vec::new(), Instant::now());
    search.cursor = after;
    while let Some(found) = search.next_page().await? {
        letters.extend(found);
        if letters.len() > PAGE {
            letters.truncate(PAGE);
            let last = letters.last().map(|dead| dead.place.clone());
            return Ok((letters, last));
        }
        if began.elapsed() > SEARCH_FOR {
            return Ok((letters, search.cursor));
        }
    }
    Ok((letters, None))
}

fn bulk_buttons(visit: &Visit, choice: &Choice, which: &str, about: &str) -> Markup {
    html! {
        @for (remedy, verb, outcome) in [(Remedy::Retry, "Retry", "They will run again."), (Remedy::Forget, "Forget", "This cannot be undone.")] {
            @let label = format!("{verb} {which}");
            (Action::Letters(remedy, choice.clone()).button(visit, &label, about, Some(&format!("{label}? {outcome}"))))
        }
    }
}

fn cause_row(visit: &Visit, cause: &str, count: u64) -> Markup {
    let mut parts = cause.splitn(3, '\t');
    let [class, kind, message] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let choice = Choice { cause: cause.to_owned(), ..Choice::default() };
    html! {
        td.number { a href=(visit.link("/dead", &choice.pairs())) { (number(count)) } }
        td { (brief(class, 100)) }
        td { span.tag.warn { (kind) } }
        td.wrap { (brief(message, 200)) }
        td.actions { (bulk_buttons(visit, &choice, "group", &format!("{} {kind}", brief(class, 100)))) }
    }
}

fn letter_buttons(visit: &Visit, id: &str, kind: Kind) -> Markup {
    html! {
        @if kind != Kind::Malformed { (Action::Letter(Remedy::Retry, id.to_owned()).button(visit, "Retry", id, None)) }
        (Action::Letter(Remedy::Forget, id.to_owned()).button(visit, "Forget", id, Some("Forget this job? This cannot be undone.")))
    }
}

fn letter_row(visit: &Visit, DeadJob { place, letter, .. }: &DeadJob) -> Markup {
    html! {
        th scope="row" { a href=(visit.link("/letter", &[("id", &place.id)])) { code { (brief(&place.id, 12)) } } }
        td { (ago(letter.failed_at, visit.queue.now())) }
        td { (brief(letter.job_class.as_deref().unwrap_or_default(), 100)) }
        td { span.tag.warn { (letter.kind) } }
        td.wrap { (brief(letter.message.lines().next().unwrap_or_default(), 160)) }
        td.actions { (letter_buttons(visit, &place.id, letter.kind)) }
    }
}

pub async fn one(visit: Visit, Query(Wanted { id, .. }): Query<Wanted>) -> Page {
    let opened = dead_letters::open_one(&visit.queue, &id).await?;
    let body = html! {
        .title { h1 { "Dead letter" } .actions { (letter_buttons(&visit, &id, opened.letter.kind)) } }
        (facts(opened.facts()))
        @for (title, text) in opened.sections() { (block(title, &text)) }
    };
    visit.page(Section::Dead, "Dead letter", false, &body)
}
