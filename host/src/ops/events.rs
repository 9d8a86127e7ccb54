//! Follows what happens to jobs and handlers, live.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};

use crate::error::{Error, ErrorKind};
use crate::job::{Event, Happening};
use crate::store::registry::{Record, Snapshot};
use crate::store::{Queue, Registry};

/// Calls `emit` for each event until that fails, and `say` when it starts or stops hearing them.
pub async fn follow(
    registry: &Registry,
    queues: &[Queue],
    say: impl Fn(&str),
    emit: impl Fn(&Event) -> Result<()>,
) -> Result<()> {
    let (mut has_listened, mut snapshot) = (false, registry.snapshot().await?);
    loop {
        let mut is_listening = false;
        let listening = || {
            say(if has_listened { "following events again" } else { "following events" });
            is_listening = true;
        };
        let Err(error) = follow_until_lost(registry, queues, &mut snapshot, listening, &emit).await;
        has_listened |= is_listening;
        if !has_listened || error.downcast_ref().map(Error::kind) != Some(ErrorKind::Unavailable) {
            return Err(error);
        } else if is_listening {
            say(&format!("events are missed until Redis answers: {error:#}"));
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn follow_until_lost(
    registry: &Registry,
    queues: &[Queue],
    snapshot: &mut Snapshot,
    listening: impl FnOnce(),
    emit: impl Fn(&Event) -> Result<()>,
) -> Result<Infallible> {
    let lost = || Error::new(ErrorKind::Unavailable, "the connection was lost");
    let subscriptions = try_join_all(queues.iter().map(Queue::events)).await?;
    let ending = |messages| Box::pin(StreamExt::map(messages, Some).chain(stream::once(async { None })));
    let mut messages = stream::select_all(subscriptions.into_iter().map(ending));
    // The first stands for any news that was missed.
    let mut news = pin!(stream::once(async { String::new() }).chain(registry.news().await?));
    let ask = || try_join_all(queues.iter().map(Queue::ask_for_events));
    ask().await?;
    // Workers hear of it at once, and each then needs one exchange.
    tokio::time::sleep(Duration::from_millis(100)).await;
    listening();
    let mut asking = tokio::time::interval(Queue::EVENTS_LAST / 3);
    loop {
        tokio::select! {
            message = messages.next() => {
                let lines = message.flatten().ok_or_else(lost)?;
                lines.lines().filter_map(|line| serde_json::from_str(line).ok()).try_for_each(|event| emit(&event))?;
            }
            changed = news.next() => {
                changed.ok_or_else(lost)?;
                let before = snapshot.clone();
                registry.catch_up(snapshot).await?;
                changes(&before, snapshot).try_for_each(|event| emit(&Event { at: registry.redis().now(), ..event }))?;
            }
            _ = asking.tick() => drop(ask().await?),
        }
    }
}

fn changes<'a>(before: &'a Snapshot, after: &'a Snapshot) -> impl Iterator<Item = Event> + 'a {
    let event = |name: &String, version, message| Event {
        event: Happening::Handler,
        handler: Some(name.clone()),
        version,
        message: Some(message),
        ..Event::default()
    };
    let removed = before.handlers.keys().filter(|name| !after.handlers.contains_key(*name));
    let changed = after.handlers.iter().filter(|(name, record)| before.handlers.get(*name) != Some(record));
    let changed = changed.map(move |(name, new)| {
        event(name, Some(new.current), describe(before.handlers.get(name).map(AsRef::as_ref), new))
    });
    changed.chain(removed.map(move |name| event(name, None, "removed".to_owned())))
}

fn describe(old: Option<&Record>, new: &Record) -> String {
    match old {
        Some(old) if old.current == new.current => new.state(),
        Some(old) if old.canary_number() == Some(new.current) => "promoted".to_owned(),
        Some(old) if old.version(new.current).is_some() => "rolled back".to_owned(),
        _ => "deployed".to_owned(),
    }
}
