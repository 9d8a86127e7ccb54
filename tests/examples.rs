//! The examples do their work in the real sandbox.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use base64::prelude::*;
use sha2::{Digest, Sha256};

use crate::support::*;

fn run_example(name: &str, params: &Value) -> Value {
    Stage::new().run(&format!("run '{}' '{params}'", repository().join("examples").join(name).display())).json()
}

#[test]
fn markdown_is_rendered_and_sanitised() {
    let html = run_example("markdown", &json!({ "markdown": "# Hi\n<script>alert(1)</script>" }))["html"].clone();
    assert_eq!(html.as_str().unwrap().trim(), "<h1>Hi</h1>");
}

#[test]
fn an_image_is_scaled_to_fit() {
    let image = BASE64_STANDARD.encode(include_bytes!("data/tiles.png"));
    let thumbnail = run_example("thumbnail", &json!({ "image": image }));
    assert_eq!([&thumbnail["width"], &thumbnail["height"]], [128, 64]);
}

#[test]
fn a_webhook_is_signed_and_sent_again_when_the_receiver_says() {
    let (stage, refused) = (Stage::new(), AtomicBool::new(false));
    let receiver = Web::start(move |_| match refused.swap(true, SeqCst) {
        false => ("429 Too Many Requests\r\nRetry-After: 1", String::new()),
        true => ("200 OK", String::new()),
    });
    let host = format!("--allow-host {}", receiver.host());
    stage.write("jobcell.toml", "[handler.webhook]\nsecrets = { signing_key = { env = 'KEY' } }");
    stage.deploy("webhook", &format!("--class webhook.send --backoff 1h --keep-results 1h {host}"));
    let _worker = Running::start(stage.command(&format!("work {host}")).env("KEY", "shared key"));
    let uid = stage.push("webhook.send", json!({ "url": receiver.url("/hook"), "payload": { "paid": 250 } }));
    assert_eq!(stage.result(&uid)["result"], 200);

    let [first, second] = &receiver.requests()[..] else { panic!("expected two requests") };
    assert!(second.at - first.at >= Duration::from_millis(990));
    assert_eq!((&second.headers["webhook-id"], &second.body[..]), (&uid, &br#"{"paid":250}"#[..]));
    let signed = format!(r#"{uid}.{}.{{"paid":250}}"#, second.headers["webhook-timestamp"]);
    assert_eq!(second.headers["webhook-signature"], format!("v1,{}", hmac("shared key", signed.as_bytes())));
}

/// By its definition, and so apart from the library that the example uses.
fn hmac(key: &str, message: &[u8]) -> String {
    let hash = |pad: u8, tail: &[u8]| {
        let block: Vec<_> = key.bytes().chain([0; 64]).take(64).map(|byte| byte ^ pad).collect();
        Sha256::new().chain_update(block).chain_update(tail).finalize()
    };
    BASE64_STANDARD.encode(hash(0x5c, &hash(0x36, message)))
}

#[test]
fn an_email_reaches_a_mail_server_or_fails_as_it_says() {
    let stage = Stage::new();
    let server = Running::start(Command::new("node").arg(node_tools().join("smtp-server.js")));
    let port = &server.logs("port")["port"];
    let send = |to| {
        let email = json!({ "to": to, "subject": "Grüße", "text": "One\n.\n..\nTwo" });
        let flags = format!("--allow-host 127.0.0.1:{port} --setting smtp_port={port}");
        stage.run(&format!("run '{}' '{email}' {flags}", repository().join("examples/email").display()))
    };
    send("Ada <ada@example.com>").ok();
    let received = server.logs("ada@example.com");
    let data = received["data"].as_str().unwrap();
    assert_eq!(received["to"], "ada@example.com");
    assert!(data.contains("Subject: =?utf-8?") && data.ends_with("\r\n\r\nOne\r\n.\r\n..\r\nTwo\r\n"), "{data}");
    send("busy@example.com").fails(1, &["(error)", "450"]);
    send("nobody@example.com").fails(1, &["(discarded)", "550"]);
}
