//! `/metrics`, `/healthz` and `/readyz`.

use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures_util::future::join_all;
use tokio::net::TcpListener;

use crate::store::Queue;
use crate::text::OneLine;
use crate::worker::Monitor;

/// A scrape still gets the worker's own figures while Redis is away.
const COUNTS_WITHIN: Duration = Duration::from_secs(1);

pub async fn serve_telemetry(listener: TcpListener, monitor: Monitor, queues: Vec<Queue>) -> Result<()> {
    tracing::info!("metrics are at http://{}/metrics", listener.local_addr()?);
    let queues: Vec<_> = queues
        .iter()
        .map(|queue| queue.with_connection(queue.redis().dedicated().with_timeout(COUNTS_WITHIN)))
        .collect();
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state((monitor, queues));
    Ok(axum::serve(listener, routes).await?)
}

async fn readiness(State((monitor, _)): State<(Monitor, Vec<Queue>)>) -> impl IntoResponse {
    match monitor.unreadiness() {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{}\n", OneLine(&reason))),
    }
}

async fn metrics(State((monitor, queues)): State<(Monitor, Vec<Queue>)>) -> impl IntoResponse {
    let depths = queues.iter().map(|queue| async move {
        let (counts, oldest) = tokio::try_join!(queue.counts(), queue.oldest_wait()).ok()?;
        Some((queue.prefix(), counts, oldest.unwrap_or_default().as_secs()))
    });
    let depths: Vec<_> = join_all(depths).await.into_iter().flatten().collect();
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], monitor.render(&depths))
}
