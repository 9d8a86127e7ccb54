//! The dashboard's addresses.

use std::sync::Arc;

use anyhow::Result;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::net::TcpListener;

use super::access::{self, Access};
use super::actions;
use super::dashboard::Dashboard;
use super::pages::{dead, handlers, jobs, overview};
use super::visit::Trouble;

impl Dashboard {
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
            .fallback(async || (StatusCode::NOT_FOUND, Trouble::from(anyhow::anyhow!("there is no such page"))))
            .layer(middleware::from_fn_with_state(Arc::new(access), access::guard))
            .with_state(Arc::new(self));
        Ok(axum::serve(listener, routes).await?)
    }
}
