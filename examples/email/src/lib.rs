//! Hands an email to a relay over SMTP. It speaks no TLS, so the relay belongs on a trusted network.

mod smtp;

use jobcell_guest::net::TcpStream;
use jobcell_guest::{Failure, Job, Result, settings};
use lettre::Message;
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use serde::Deserialize;

jobcell_guest::handlers! {
    "email.send" => send,
}

#[derive(Deserialize)]
struct Email {
    to: String,
    subject: String,
    text: String,
}

fn send(email: Email, job: &Job) -> Result {
    let from: Mailbox = settings::require("from")?.parse()?;
    let to: Mailbox = email.to.parse().map_err(|error| Failure::Discard(format!("invalid `to`: {error}")))?;
    let message = Message::builder()
        // The same on every attempt, so that a mailbox can drop a repeat.
        .message_id(Some(format!("<{}@{}>", job.uid, from.email.domain())))
        .from(from.clone())
        .to(to.clone())
        .subject(email.subject)
        .header(ContentType::TEXT_PLAIN)
        .body(email.text)
        .map_err(Failure::discard)?;

    let relay = TcpStream::connect(&settings::require("smtp_host")?, settings::require("smtp_port")?.parse()?)?;
    smtp::deliver(relay, &from.email, &to.email, &message.formatted())
}

#[cfg(test)]
mod tests {
    use super::*;
    use jobcell_guest::{json, testing};

    #[test]
    fn an_address_cannot_smuggle_a_command() {
        testing::set_setting("from", "a@example.com");
        let email = json!({"to": "b@example.com>\r\nRCPT TO:<c@example.com", "subject": "", "text": ""});
        assert!(matches!(HANDLERS.call("email.send", email), Err(Failure::Discard(_))));
    }
}
