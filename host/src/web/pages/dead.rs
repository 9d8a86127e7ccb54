//! Dead letters: by cause, by search, and one in full.

use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;

use crate::job::Kind;
use crate::ops::dead_letters::{self, Filter, Remedy, Search, Shown};
use crate::store::queue::{DeadCursor, DeadJob};
use crate::text::{ago, plural};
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
    let causes = if filtered || time.is_some() { Vec::new() } else { queue.dead_causes(CAUSES_SHOWN).await? };
    let causes = Vec::from_iter(causes.iter().map(|(cause, _)| cause.as_str()));
    let (newest, counts, total) = queue.dead_totals(&[&causes[..], &[&choice.cause]].concat()).await?;
    let up_to_newest = |count: u64| Some(Shown { newest: newest.clone().filter(|_| count > 0)?, oldest: None, count });
    let (letters, next) = search(&visit, &filter, time.map(|time| DeadCursor { time, id })).await?;
    let rows: Vec<_> = letters.iter().map(|dead| letter_row(&visit, dead)).collect();
    // Only the rows of a search are known, since it stops when it has a page of them.
    let (which, shown) = match (&letters[..], choice.pairs()) {
        _ if !filtered => ("all", up_to_newest(total)),
        (_, [_, (_, ""), (_, "")]) => ("group", up_to_newest(counts[causes.len()])),
        ([], _) => ("these", None),
        ([first, .., last] | [first @ last], _) => (
            "these",
            Some(Shown { oldest: Some(last.place.clone()), count: letters.len() as u64, ..Shown::only(first) }),
        ),
    };
    let body = html! {
        .title {
            h1 { "Dead letters " span.count { (number(total)) } }
            form.search role="search" action="/dead" {
                input type="hidden" name="queue" value=(queue.prefix());
                @for (name, value) in &choice.pairs()[..2] { @if !value.is_empty() { input type="hidden" name=(name) value=(value); } }
                input type="search" name="search" value=(choice.search) placeholder="Uid, class, message or output" aria-label="Text to search for";
                button { "Search" }
            }
        }
        @if !causes.is_empty() {
            h2 { "By cause" }
            @let causes: Vec<_> = causes.iter().zip(&counts).filter_map(|(cause, count)| Some(cause_row(&visit, cause, &up_to_newest(*count)?))).collect();
            (table("Causes", &["#Jobs", "Class", "Kind", "Message", "Actions"], &causes, ""))
        }
        .title {
            h2 { @if filtered { "Matching " code { (brief(&Vec::from_iter(choice.pairs().into_iter().map(|(_, text)| text).filter(|text| !text.is_empty())).join("\t").replace('\t', " · "), 200)) } } @else { "Newest first" } }
            @if let Some(shown) = shown { .actions { (bulk_buttons(&visit, &choice, &shown, which, "")) } }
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
        && filter.matches(&exact, visit.queue.now().as_millisecond())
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

fn bulk_buttons(visit: &Visit, choice: &Choice, shown: &Shown, which: &str, about: &str) -> Markup {
    let letters = format!("{} in {}", plural(number(shown.count), "dead letter"), visit.queue.prefix());
    html! {
        @for (remedy, verb, outcome) in [(Remedy::Retry, "Retry", "They will run again."), (Remedy::Forget, "Forget", "This cannot be undone.")] {
            @let action = Action::Letters(remedy, choice.clone(), shown.clone());
            (action.button(visit, &format!("{verb} {which}"), about, Some(&format!("{verb} {letters}? {outcome}"))))
        }
    }
}

fn cause_row(visit: &Visit, cause: &str, shown: &Shown) -> Markup {
    let mut parts = cause.splitn(3, '\t');
    let [class, kind, message] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let choice = Choice { cause: cause.to_owned(), ..Choice::default() };
    html! {
        td.number { a href=(visit.link("/dead", &choice.pairs())) { (number(shown.count)) } }
        td { (brief(class, 100)) }
        td { span.tag.warn { (kind) } }
        td.wrap { (brief(message, 200)) }
        td.actions { (bulk_buttons(visit, &choice, shown, "group", &format!("{} {kind}", brief(class, 100)))) }
    }
}

fn letter_buttons(visit: &Visit, dead: &DeadJob) -> Markup {
    let (id, action) = (&dead.place.id, |remedy| Action::Letters(remedy, Choice::default(), Shown::only(dead)));
    let question = format!("Forget job {id} in {}? This cannot be undone.", visit.queue.prefix());
    html! {
        @if dead.letter.kind != Kind::Malformed { (action(Remedy::Retry).button(visit, "Retry", id, None)) }
        (action(Remedy::Forget).button(visit, "Forget", id, Some(&question)))
    }
}

fn letter_row(visit: &Visit, dead @ DeadJob { place, letter, .. }: &DeadJob) -> Markup {
    html! {
        th scope="row" { a href=(visit.link("/letter", &[("id", &place.id)])) { code { (brief(&place.id, 12)) } } }
        td { (ago(letter.failed_at, visit.queue.now())) }
        td { (brief(letter.job_class.as_deref().unwrap_or_default(), 100)) }
        td { span.tag.warn { (letter.kind) } }
        td.wrap { (brief(letter.message.lines().next().unwrap_or_default(), 160)) }
        td.actions { (letter_buttons(visit, dead)) }
    }
}

pub async fn one(visit: Visit, Query(Wanted { id, .. }): Query<Wanted>) -> Page {
    let dead = dead_letters::find(&visit.queue, &id).await?;
    let opened = dead_letters::open(&visit.queue, std::slice::from_ref(&dead)).await?.remove(0);
    let body = html! {
        .title { h1 { "Dead letter" } .actions { (letter_buttons(&visit, &dead)) } }
        (facts(opened.facts()))
        @for (title, text) in opened.sections() { (block(title, &text)) }
    };
    visit.page(Section::Dead, "Dead letter", false, &body)
}
