//! The dashboard's routes, and what its pages share.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};
use maud::{Markup, html};
use serde::Deserialize;
use tokio::net::TcpListener;

use super::access::{self, Access};
use super::actions::{self, Notices};
use super::html::{Section, frame};
use super::pages::{dead, handlers, jobs, overview};
use crate::store::registry::Snapshot;
use crate::store::{Queue, Registry};

pub struct Dashboard {
    pub(super) registry: Registry,
    /// Those that it was started with.
    queues: Vec<Queue>,
    snapshot: tokio::sync::Mutex<Snapshot>,
    pub(super) notices: Notices,
}

impl Dashboard {
    pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7380";

    pub fn new(registry: Registry, queues: Vec<Queue>) -> Self {
        let registry = registry.apart();
        let queues = queues.iter().map(|queue| queue.through(registry.redis().clone())).collect();
        Self { registry, queues, snapshot: Default::default(), notices: Notices::default() }
    }

    pub async fn serve(self, listener: TcpListener, access: Access) -> Result<()> {
        tracing::info!("the dashboard is at http://{}", listener.local_addr()?);
        let asset = |kind: &'static str, body: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], body));
        let routes = Router::new()
            .route("/", get(overview::page))
            .route("/handlers", get(handlers::list))
            .route("/handler", get(handlers::one))
            .route("/jobs", get(jobs::list))
            .route("/schedules", get(jobs::schedules))
            .route("/batches", get(jobs::batches))
            .route("/dead", get(dead::list))
            .route("/letter", get(dead::one))
            .route("/act", post(actions::act))
            .route("/style.css", asset("text/css", include_str!("assets/style.css")))
            .route("/live.js", asset("text/javascript", include_str!("assets/live.js")))
            .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
            .fallback(async || (StatusCode::NOT_FOUND, Trouble(anyhow::anyhow!("there is no such page"))))
            .layer(middleware::from_fn_with_state(Arc::new(access), access::guard))
            .with_state(Arc::new(self));
        Ok(axum::serve(listener, routes).await?)
    }

    pub(super) async fn snapshot(&self) -> Result<Snapshot> {
        let mut snapshot = self.snapshot.lock().await;
        self.registry.catch_up(&mut snapshot).await?;
        Ok(snapshot.clone())
    }

    /// Its own queues, and those of every live worker.
    async fn prefixes(&self) -> Result<Vec<String>> {
        let mut prefixes: Vec<_> = self.queues.iter().map(|queue| queue.prefix().to_owned()).collect();
        let mut others: Vec<_> = self.registry.workers().await?.into_iter().flat_map(|worker| worker.queues).collect();
        others.sort();
        others.dedup();
        others.retain(|other| !prefixes.contains(other));
        prefixes.extend(others);
        Ok(prefixes)
    }

    pub(super) async fn queue(&self, prefix: &str) -> Result<Queue> {
        match self.queues.iter().find(|queue| queue.prefix() == prefix) {
            Some(queue) => Ok(queue.clone()),
            None => Queue::open(self.registry.redis(), prefix).await,
        }
    }
}

/// One request for a page.
pub struct Visit {
    pub dashboard: Arc<Dashboard>,
    pub queue: Queue,
    pub prefixes: Vec<String>,
    notice: Option<actions::Notice>,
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
        let header = super::html::header(self, section);
        let notice = html! {
            @if let Some(notice) = &self.notice {
                p.notice.bad[!notice.worked] role="status" { (notice.text) }
            }
        };
        Ok(Html(frame(title, &header, &notice, live, body).into_string()))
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
