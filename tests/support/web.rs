//! A web server of the test's own, on a private loopback port. It counts connections and keeps requests.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    pub at: Instant,
}

/// Gives the status with any header lines after it, and the body.
type Answer = Box<dyn Fn(&Request) -> (&'static str, Vec<u8>) + Send + Sync>;

pub struct Web {
    pub port: u16,
    site: Arc<Site>,
}

struct Site {
    answer: Answer,
    connections: AtomicUsize,
    requests: Mutex<Vec<Request>>,
}

impl Web {
    pub fn start<Body: Into<Vec<u8>>>(
        answer: impl Fn(&Request) -> (&'static str, Body) + Send + Sync + 'static,
    ) -> Self {
        let answer = move |request: &Request| {
            let (head, body) = answer(request);
            (head, body.into())
        };
        Self::listen(None, Box::new(answer))
    }

    /// Serves HTTPS as `localhost`. Also returns the certificate of the authority that vouches for it.
    pub fn start_tls(authority: &str, body: &'static str) -> (Self, String) {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(rcgen::DnType::CommonName, authority);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &authority).unwrap();
        let config = ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![certificate.into()], key.into()).unwrap();
        (Self::listen(Some(Arc::new(config)), Box::new(move |_| ("200 OK", body.into()))), authority.pem())
    }

    fn listen(tls: Option<Arc<ServerConfig>>, answer: Answer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Arc::new(Site { answer, connections: AtomicUsize::new(0), requests: Mutex::default() });
        let web = Self { port: listener.local_addr().unwrap().port(), site: site.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                site.connections.fetch_add(1, SeqCst);
                let (site, tls) = (site.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => site.serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream)),
                    None => site.serve(stream),
                });
            }
        });
        web
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host())
    }

    pub fn connections(&self) -> usize {
        self.site.connections.load(SeqCst)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.site.requests.lock().unwrap().clone()
    }
}

impl Site {
    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        while let Some(request) = read_request(&mut stream)? {
            self.requests.lock().unwrap().push(request.clone());
            let (head, body) = (self.answer)(&request);
            let head = format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
        }
        Ok(())
    }
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Option<Request>> {
    let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let Some(first) = lines.next() else { return Ok(None) };
    let mut words = first.split(' ').map(str::to_owned);
    let (method, path) = (words.next().unwrap(), words.next().unwrap());
    let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers: HashMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body)?;
    Ok(Some(Request { method, path, headers, body, at: Instant::now() }))
}
