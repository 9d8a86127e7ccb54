//! Blocking TCP, to the hosts and ports that the handler is granted.
//!
//! It calls wasi:sockets directly, since `std::net` does not link with every build of the wasm
//! target. In native tests it is a real socket.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr};

use crate::sys;

/// The addresses of a host. Only granted names resolve.
pub fn lookup(host: &str) -> io::Result<Vec<IpAddr>> {
    host.parse().map_or_else(|_| sys::lookup(host), |address| Ok(vec![address]))
}

/// A connection, closed when dropped. It has no buffer, and no timeout but the job's.
#[derive(Debug)]
pub struct TcpStream(sys::Socket);

impl TcpStream {
    /// Tries each of the host's addresses in turn.
    ///
    /// A host or port that is not granted gives [`PermissionDenied`](io::ErrorKind::PermissionDenied).
    pub fn connect(host: &str, port: u16) -> io::Result<Self> {
        let failed = |error: io::Error| io::Error::new(error.kind(), format!("cannot reach {host}:{port}: {error}"));
        let mut last = io::Error::new(io::ErrorKind::NotFound, "it has no address");
        for address in lookup(host).map_err(failed)? {
            match sys::Socket::connect(SocketAddr::new(address, port)) {
                Ok(socket) => return Ok(Self(socket)),
                Err(error) => last = error,
            }
        }
        Err(failed(last))
    }
}

impl Read for TcpStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for TcpStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
