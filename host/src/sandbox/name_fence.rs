//! Many sites can share an address. Where a socket is allowed only by a name, this reads what the guest sends, and stops a
//! TLS hello or an HTTP request for any other name. A server acts on neither until it is whole, so only its end is held back.

use httparse::Status::{Complete, Partial};
use rustls::server::Acceptor;

use crate::config::{NetworkRules, Refusal};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 200;
const TLS_RECORD_TYPES: std::ops::RangeInclusive<u8> = 20..=23;
const TLS_MAJOR_VERSION: u8 = 3;
const CLIENT_HELLO: u8 = 1;
const HTTPS_PORT: u16 = 443;

pub struct NameFence {
    port: u16,
    expecting: Expecting,
    /// What has been sent of the part that is expected.
    unread: Vec<u8>,
}

enum Expecting {
    Message,
    Hello(Box<Acceptor>),
    /// This many more bytes of a body, and whether chunks follow.
    Body(u64, bool),
    ChunkSize,
    Trailer,
    /// It speaks some other protocol, or TLS under a name that is allowed.
    Anything,
}

impl NameFence {
    pub fn new(port: u16) -> Self {
        Self { port, expecting: Expecting::Message, unread: Vec::new() }
    }

    /// After a refusal, nothing more may be sent.
    pub fn check(&mut self, bytes: &[u8], rules: &NetworkRules) -> Result<(), Refusal> {
        if matches!(self.expecting, Expecting::Anything) {
            return Ok(());
        }
        let (mut unread, mut start) = (std::mem::take(&mut self.unread), 0);
        // A head is not worth reading again until another of its lines has ended.
        let is_mid_line = matches!(self.expecting, Expecting::Message)
            && unread.first().is_some_and(u8::is_ascii_graphic)
            && !bytes.contains(&b'\n');
        unread.extend_from_slice(bytes);
        while !is_mid_line
            && start < unread.len()
            && let Some(read) = self.read(&unread[start..], rules)?
        {
            start += read;
        }
        unread.drain(..start);
        self.unread = unread;
        if self.unread.len() > MAX_HEAD_BYTES { Err(self.unreadable()) } else { Ok(()) }
    }

    /// Returns how much it has dealt with, or `None` if it needs more.
    fn read(&mut self, bytes: &[u8], rules: &NetworkRules) -> Result<Option<usize>, Refusal> {
        let line_end = || bytes.iter().position(|&byte| byte == b'\n');
        let (read, next) = match &mut self.expecting {
            Expecting::Anything => return Ok(Some(bytes.len())),
            Expecting::Message if bytes[0].is_ascii_whitespace() => (1, Expecting::Message),
            Expecting::Message if TLS_RECORD_TYPES.contains(&bytes[0]) => match bytes {
                _ if self.port == HTTPS_PORT => (0, Expecting::Hello(Box::default())),
                [_, TLS_MAJOR_VERSION, ..] | [_, _, _, _, _, CLIENT_HELLO, ..] => (0, Expecting::Hello(Box::default())),
                [_, _, _, _, _, _, ..] => (0, Expecting::Anything),
                _ => return Ok(None),
            },
            Expecting::Message if !bytes[0].is_ascii_graphic() => (0, Expecting::Anything),
            Expecting::Message => match line_end().map(|end| String::from_utf8_lossy(&bytes[..end]).to_uppercase()) {
                Some(line) if is_request_line(&line) => return self.read_request(bytes, rules),
                None if bytes.len() <= MAX_HEAD_BYTES / 2 && !bytes.contains(&0) => return Ok(None),
                _ => (0, Expecting::Anything),
            },
            Expecting::Hello(acceptor) => {
                let read = acceptor.read_tls(&mut &*bytes).ok();
                match (read, acceptor.accept()) {
                    (Some(read), Ok(None)) => return Ok(Some(read)),
                    (Some(_), Ok(Some(hello))) => match hello.client_hello().server_name() {
                        Some(name) => rules.check_host(name, self.port)?,
                        None if self.port == HTTPS_PORT => return Err(self.unreadable()),
                        None => {}
                    },
                    _ => return Err(self.unreadable()),
                }
                (0, Expecting::Anything)
            }
            &mut Expecting::Body(left, chunks_follow) => match left.checked_sub(bytes.len() as u64) {
                Some(more @ 1..) => (bytes.len(), Expecting::Body(more, chunks_follow)),
                _ => (left as usize, if chunks_follow { Expecting::ChunkSize } else { Expecting::Message }),
            },
            Expecting::ChunkSize => match httparse::parse_chunk_size(bytes).map_err(|_| self.unreadable())? {
                Partial => return Ok(None),
                Complete((read, 0)) => (read, Expecting::Trailer),
                Complete((read, size)) => (read, Expecting::Body(size.saturating_add(2), true)),
            },
            Expecting::Trailer => match line_end() {
                None => return Ok(None),
                Some(end) if bytes[..end].trim_ascii().is_empty() => (end + 1, Expecting::Message),
                Some(end) => (end + 1, Expecting::Trailer),
            },
        };
        self.expecting = next;
        Ok(Some(read))
    }

    fn read_request(&mut self, bytes: &[u8], rules: &NetworkRules) -> Result<Option<usize>, Refusal> {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        let Complete(read) = request.parse(bytes).map_err(|_| self.unreadable())? else { return Ok(None) };
        let values = |name: &str| {
            let found = request.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
            Vec::from_iter(found.map(|header| str::from_utf8(header.value).unwrap_or_default()))
        };
        let target = request.path.filter(|path| !path.starts_with('/') && *path != "*");
        for named in values("host").into_iter().chain(target) {
            let uri = named.parse::<http::Uri>().ok();
            rules.check_host(uri.as_ref().and_then(http::Uri::host).ok_or_else(|| self.unreadable())?, self.port)?;
        }
        self.expecting = match (&values("content-length")[..], &values("transfer-encoding")[..]) {
            ([], []) => Expecting::Message,
            ([length], []) => Expecting::Body(length.parse().map_err(|_| self.unreadable())?, false),
            ([], [coding]) if coding.eq_ignore_ascii_case("chunked") => Expecting::ChunkSize,
            _ => return Err(self.unreadable()),
        };
        Ok(Some(read))
    }

    fn unreadable(&self) -> Refusal {
        Refusal(format!(
            "refused to send to port {} what does not plainly name the granted host, as HTTP/1.1 and TLS do; \
             to send anything there, put its address in `allow_hosts`",
            self.port
        ))
    }
}

/// Of a line in capitals. HTTP/0.9 has no version after its target.
fn is_request_line(line: &str) -> bool {
    let is_url = |word: &str| word.starts_with("HTTP://") || word.starts_with("HTTPS://");
    line.contains("HTTP/") || matches!(Vec::from_iter(line.split_whitespace())[..], [_, target] if is_url(target))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{EffectiveConfig, Manifest, OperatorFile};

    /// However the bytes are split.
    fn passes_to(port: u16, bytes: &[u8]) -> bool {
        let manifest = Manifest::parse("name = 'h'\nclasses = ['h']\nallow_hosts = ['a.test']").unwrap();
        let config =
            EffectiveConfig::new(&manifest, &OperatorFile::parse("handler.h.allow_hosts = ['*']").unwrap()).unwrap();
        let [whole, in_bytes] = [bytes.len(), 1].map(|size| {
            let mut fence = NameFence::new(port);
            bytes.chunks(size).all(|part| fence.check(part, &config.network).is_ok())
        });
        assert_eq!(whole, in_bytes, "{}", bytes.escape_ascii());
        whole
    }

    fn passes(bytes: &[u8]) -> bool {
        passes_to(443, bytes)
    }

    #[test]
    fn every_request_on_a_connection_must_name_a_granted_host() {
        let stray = "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n";
        let sized = format!("POST / HTTP/1.1\r\nHost: a.test:443\r\nContent-Length: {}\r\n\r\n{stray}", stray.len());
        let chunked =
            format!("PUT / HTTP/1.1\r\nhost: A.test\r\nTransfer-Encoding: chunked\r\n\r\n20\r\n{stray}\r\n0\r\n\r\n");
        for allowed in [&sized, &chunked, "\r\nGET https://a.test/ HTTP/1.1\nHost: a.test\n\n"] {
            assert!(passes(allowed.repeat(2).as_bytes()) && !passes([allowed, stray].concat().as_bytes()), "{allowed}");
        }
        for head in [
            "GET http://b.test/ HTTP/1.1\r\nHost: a.test",
            "CONNECT b.test:443 HTTP/1.1\r\nHost: a.test",
            "GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test",
            "_ / HTTP/1.1\r\nHost: a.test\r\n\r\nGET / HTTP/1.1\r\nHost: b.test",
            "GET http://b.test/",
            "PRI * HTTP/2.0",
        ] {
            assert!(!passes(format!("{head}\r\n\r\n").as_bytes()), "{head}");
        }
    }

    #[test]
    fn a_tls_hello_must_name_one_and_other_protocols_pass() {
        let hello = |name: &'static str| {
            let config =
                rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
            let config = config
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(rustls::RootCertStore::empty());
            let (config, mut bytes) = (config.with_no_client_auth().into(), Vec::new());
            rustls::ClientConnection::new(config, name.try_into().unwrap()).unwrap().write_tls(&mut bytes).unwrap();
            bytes
        };
        assert!(passes(&hello("a.test")) && !passes(&hello("b.test")) && !passes(&hello("192.0.2.1")));
        assert!(!passes_to(8443, &hello("b.test")));
        assert!(!passes(&[&b"\x15\x03\x01\0\x02\x01\x5a"[..], &hello("b.test")].concat()));
        for other in [
            &b"EHLO me\r\nDATA\r\nGET / HTTP/1.1\r\n\r\n"[..],
            b"\0\0\0\x08\x04\xd2\x16\x2f",
            b"\x16\x01\0\0\x07\0\0\0",
            b"SET link https://b.test/a\r\n",
            b"CONNECT {\"url\":\"nats://b.test\"}\r\n",
            b"OPTIONS rtsp://a.test/x RTSP/1.0\r\n\r\n",
        ] {
            assert!(passes_to(5000, other), "{}", other.escape_ascii());
        }
    }
}
