//! The frame of every page, and small parts that several share. maud escapes all text.

use maud::{DOCTYPE, Markup, html};

use crate::text::{Lines, OneLine, clip};

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Overview,
    Handlers,
    Jobs,
    Dead,
}

pub const SECTIONS: [(Section, &str, &str); 4] = [
    (Section::Overview, "Overview", "/"),
    (Section::Handlers, "Handlers", "/handlers"),
    (Section::Jobs, "Jobs", "/jobs"),
    (Section::Dead, "Dead letters", "/dead"),
];

pub fn frame(title: &str, header: &Markup, notice: &Markup, live: bool, body: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · jobcell" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/style.css";
                script type="module" src="/live.js" {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                (header)
                p #stale .notice.bad role="alert" hidden { "This page cannot be refreshed, so its figures are out of date." }
                (notice)
                main #content tabindex="-1" data-live[live] { (body) }
            }
        }
    }
}

/// A heading that starts with `#` is for a column of numbers. A wide table scrolls by itself.
pub fn table(label: &str, headings: &[&str], rows: &[Markup], if_empty: &str) -> Markup {
    html! {
        @if rows.is_empty() {
            p.empty { (if_empty) }
        } @else {
            .scroll role="region" aria-label=(label) tabindex="0" {
                table {
                    thead { tr {
                        @for heading in headings {
                            th.number[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
                        }
                    } }
                    tbody { @for row in rows { tr { (row) } } }
                }
            }
        }
    }
}

/// A list of those that have a value.
pub fn facts<const N: usize>(facts: [(&str, Option<String>); N]) -> Markup {
    html! {
        dl.facts {
            @for (name, value) in facts {
                @if let Some(value) = value { div { dt { (name) } dd { (OneLine(&value)) } } }
            }
        }
    }
}

/// The start of text from a job, on one line.
pub fn brief(text: &str, max_bytes: usize) -> String {
    OneLine(&clip(text, max_bytes)).to_string()
}

pub fn block(title: &str, text: &str) -> Markup {
    const MAX_BYTES: usize = 64 << 10;
    html! {
        @if !text.is_empty() {
            h2 { (title) }
            pre tabindex="0" { (Lines(&clip(text.trim_matches('\n'), MAX_BYTES))) }
        }
    }
}

pub fn number(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

pub fn percent(part: u64, whole: u64) -> String {
    if whole == 0 { "–".to_owned() } else { format!("{:.1}%", part as f64 * 100.0 / whole as f64) }
}
