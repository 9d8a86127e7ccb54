//! A subscriber sends nothing, so without a ping it would never find out that its connection is dead.

use std::time::Duration;

use futures_util::{Stream, StreamExt};
use redis::aio::PubSub;
use redis::{RedisResult, Value};
use tokio::time::{sleep, timeout};

const PING_EVERY: Duration = Duration::from_secs(5);
const PONG_WITHIN: Duration = Duration::from_secs(3);

/// Ends when the connection closes or falls silent.
pub async fn messages(mut subscriber: PubSub, channels: &[String]) -> RedisResult<impl Stream<Item = String> + use<>> {
    subscriber.subscribe(channels).await?;
    let (mut commands, messages) = subscriber.split();
    let silence = Box::pin(async move {
        loop {
            sleep(PING_EVERY).await;
            match timeout(PONG_WITHIN, commands.ping::<Value>()).await {
                // An ACL's refusal is an answer too.
                Ok(pong) if !pong.as_ref().is_err_and(redis::RedisError::is_io_error) => {}
                _ => return,
            }
        }
    });
    Ok(messages.take_until(silence).map(|message| String::from_utf8_lossy(message.get_payload_bytes()).into()))
}
