//! Keeps a subscription going. Whatever it would announce is also found by looking, only later.

use std::time::Duration;

use anyhow::Result;
use futures_util::{Stream, StreamExt};

pub async fn listen<S: Stream<Item = String>, F: Future<Output = Result<S>>>(
    subscribe: impl Fn() -> F,
    on_news: impl Fn(),
) {
    loop {
        if let Ok(news) = subscribe().await {
            on_news();
            news.for_each(|_| async { on_news() }).await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        } else {
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }
}
