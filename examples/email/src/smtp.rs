//! Enough SMTP to deliver one message. lettre's own transport needs the operating system's sockets.

use std::io::{BufRead, BufReader, Read, Write};

use jobcell_guest::{Failure, Result};
use lettre::Address;

pub fn deliver(stream: impl Read + Write, from: &Address, to: &Address, message: &[u8]) -> Result {
    let mut session = Session(BufReader::new(stream));
    session.reply()?;
    session.say(format!("EHLO {}", from.domain()))?;
    session.say(format!("MAIL FROM:<{from}>"))?;
    session.say(format!("RCPT TO:<{to}>"))?;
    session.say("DATA")?;
    session.say(terminated(message))?;
    // The relay has the message, so a retry would only send it twice.
    let _ = session.say("QUIT");
    Ok(())
}

struct Session<S>(BufReader<S>);

impl<S: Read + Write> Session<S> {
    fn say(&mut self, command: impl AsRef<[u8]>) -> Result {
        self.0.get_mut().write_all(&[command.as_ref(), b"\r\n"].concat())?;
        self.reply()
    }

    /// Every line of a reply but its last has a `-` after the code.
    fn reply(&mut self) -> Result {
        let last = (&mut self.0).lines().find(|line| !line.as_ref().is_ok_and(|line| line.get(3..4) == Some("-")));
        let line = last.ok_or("the relay hung up")??;
        match line.bytes().next() {
            Some(b'2' | b'3') => Ok(()),
            Some(b'5') => Err(Failure::Discard(format!("the relay refused: {line}"))),
            _ => Err(Failure::retry(format!("the relay deferred: {line}"))),
        }
    }
}

/// A lone dot ends the message, so each line that starts with a dot gets another.
fn terminated(message: &[u8]) -> Vec<u8> {
    let mut data = Vec::new();
    for line in message.split_inclusive(|&byte| byte == b'\n') {
        data.extend(line.starts_with(b".").then_some(b'.'));
        data.extend(line);
    }
    data.extend(b"\r\n.");
    data
}
