//! A request for a page, and the frame that its answer goes in.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::dashboard::Dashboard;
use super::html::{SECTIONS, Section, frame};
use super::notices::Notice;
use crate::store::Queue;

pub struct Visit {
    pub dashboard: Arc<Dashboard>,
    pub queue: Queue,
    pub prefixes: Vec<String>,
    notice: Option<Notice>,
    /// This page's address, less any notice.
    pub here: String,
}

impl FromRequestParts<Arc<Dashboard>> for Visit {
    type Rejection = Trouble;

    async fn from_request_parts(parts: &mut Parts, dashboard: &Arc<Dashboard>) -> Result<Self, Trouble> {
        #[derive(Deserialize)]
        struct Common {
            queue: Option<String>,
            notice: Option<String>,
        }
        let Query(Common { queue, notice }) = Query::try_from_uri(&parts.uri).context("the address cannot be read")?;
        let prefixes = dashboard.prefixes().await?;
        let prefix = queue.as_ref().map_or(prefixes.first(), |wanted| prefixes.iter().find(|prefix| *prefix == wanted));
        let prefix = prefix.context("no worker serves that queue; to see it, start the dashboard with --queue")?;
        let pairs = url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs.filter(|(name, _)| name != "notice"))
            .finish();
        Ok(Self {
            dashboard: dashboard.clone(),
            queue: dashboard.queue(prefix).await?,
            notice: notice.and_then(|id| dashboard.notices.take(&id)),
            here: format!("{}?{query}", parts.uri.path()),
            prefixes,
        })
    }
}

impl Visit {
    /// The address of a page about this visit's queue.
    pub fn link(&self, path: &str, pairs: &[(&str, &str)]) -> String {
        Self::link_for(self.queue.prefix(), path, pairs)
    }

    /// Empty values are left out.
    pub fn link_for(prefix: &str, path: &str, pairs: &[(&str, &str)]) -> String {
        let pairs = pairs.iter().filter(|(_, value)| !value.is_empty());
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("queue", prefix)
            .extend_pairs(pairs)
            .finish();
        format!("{path}?{query}")
    }

    /// A `live` page keeps itself up to date.
    pub fn page(&self, section: Section, title: &str, live: bool, body: &Markup) -> Page {
        let header = header(self, section);
        let notice = html! {
            @if let Some(notice) = &self.notice {
                p.notice.bad[!notice.worked] role="status" { (notice.text) }
            }
        };
        Ok(Html(frame(title, &header, &notice, live, body).into_string()))
    }
}

fn header(visit: &Visit, current: Section) -> Markup {
    let path = SECTIONS.iter().find(|(section, ..)| *section == current).map_or("/", |(.., path)| path);
    html! {
        header {
            a.brand href=(visit.link("/", &[])) { img src="/icon.svg" alt="" width="22" height="22"; "jobcell" }
            nav aria-label="Sections" {
                @for (section, label, path) in SECTIONS {
                    a href=(visit.link(path, &[])) aria-current=[(section == current).then_some("page")] { (label) }
                }
            }
            form.queue action=(path) {
                label for="queue" { "Queue" }
                select #queue name="queue" autocomplete="off" {
                    @for prefix in &visit.prefixes {
                        option value=(prefix) selected[prefix == visit.queue.prefix()] { (prefix) }
                    }
                }
                @if visit.prefixes.len() > 1 { button { "Show" } }
            }
        }
    }
}

pub type Page = Result<Html<String>, Trouble>;

pub struct Trouble(anyhow::Error);

impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        let body = html! {
            h1 { "This page cannot be shown" }
            p.notice.bad { (format!("{:#}", self.0)) }
            p { a href="/" { "Back to the overview" } }
        };
        (StatusCode::SERVICE_UNAVAILABLE, Html(frame("Trouble", &html! {}, &html! {}, false, &body).into_string()))
            .into_response()
    }
}
