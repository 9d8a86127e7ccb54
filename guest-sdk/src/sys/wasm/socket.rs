use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr};

use super::wasi::io::streams::{InputStream, OutputStream, StreamError};
use super::wasi::sockets::instance_network::instance_network;
use super::wasi::sockets::ip_name_lookup::resolve_addresses;
use super::wasi::sockets::network::{
    ErrorCode, IpAddress, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress, Ipv6SocketAddress,
};
use super::wasi::sockets::tcp::TcpSocket;
use super::wasi::sockets::tcp_create_socket::create_tcp_socket;

pub fn lookup(host: &str) -> io::Result<Vec<IpAddr>> {
    let stream = resolve_addresses(&instance_network(), host).map_err(failed)?;
    let mut addresses = Vec::new();
    loop {
        match stream.resolve_next_address() {
            Ok(Some(IpAddress::Ipv4(octets))) => addresses.push(<[u8; 4]>::from(octets).into()),
            Ok(Some(IpAddress::Ipv6(segments))) => addresses.push(<[u16; 8]>::from(segments).into()),
            Ok(None) => return Ok(addresses),
            Err(ErrorCode::WouldBlock) => stream.subscribe().block(),
            Err(code) => return Err(failed(code)),
        }
    }
}

/// WASI traps if a socket is dropped before its streams, so it comes last.
#[derive(Debug)]
pub struct Socket {
    input: InputStream,
    output: OutputStream,
    _socket: TcpSocket,
}

impl Socket {
    pub fn connect(to: SocketAddr) -> io::Result<Self> {
        let port = to.port();
        let (family, address) = match to.ip() {
            IpAddr::V4(ip) => {
                (IpAddressFamily::Ipv4, IpSocketAddress::Ipv4(Ipv4SocketAddress { port, address: ip.octets().into() }))
            }
            IpAddr::V6(ip) => {
                let address = Ipv6SocketAddress { port, address: ip.segments().into(), flow_info: 0, scope_id: 0 };
                (IpAddressFamily::Ipv6, IpSocketAddress::Ipv6(address))
            }
        };
        let socket = create_tcp_socket(family).map_err(failed)?;
        socket.start_connect(&instance_network(), address).map_err(failed)?;
        loop {
            match socket.finish_connect() {
                Ok((input, output)) => return Ok(Self { input, output, _socket: socket }),
                Err(ErrorCode::WouldBlock) => socket.subscribe().block(),
                Err(code) => return Err(failed(code)),
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.input.blocking_read(buffer.len() as u64) {
                // To `Read`, no bytes would mean the end.
                Ok(bytes) if bytes.is_empty() && !buffer.is_empty() => {}
                Ok(bytes) => return bytes.as_slice().read(buffer),
                Err(StreamError::Closed) => return Ok(0),
                Err(error) => return Err(broken(error)),
            }
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = loop {
            match self.output.check_write().map_err(broken)? {
                0 => self.output.subscribe().block(),
                room => break usize::try_from(room).unwrap_or(usize::MAX),
            }
        };
        let bytes = &bytes[..bytes.len().min(room)];
        self.output.write(bytes).map_err(broken)?;
        // Dropping a stream may lose what is not flushed, which `std`'s sockets never do.
        self.flush()?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.blocking_flush().map_err(broken)
    }
}

fn broken(error: StreamError) -> io::Error {
    match error {
        StreamError::Closed => ErrorKind::BrokenPipe.into(),
        StreamError::LastOperationFailed(error) => io::Error::other(error.to_debug_string()),
    }
}

fn failed(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::AccessDenied => io::Error::new(ErrorKind::PermissionDenied, "the handler is not granted that host"),
        ErrorCode::NameUnresolvable => io::Error::new(ErrorKind::NotFound, "the name does not resolve"),
        ErrorCode::ConnectionRefused => ErrorKind::ConnectionRefused.into(),
        ErrorCode::ConnectionReset => ErrorKind::ConnectionReset.into(),
        ErrorCode::ConnectionAborted => ErrorKind::ConnectionAborted.into(),
        ErrorCode::RemoteUnreachable => ErrorKind::HostUnreachable.into(),
        ErrorCode::Timeout => ErrorKind::TimedOut.into(),
        code => io::Error::other(code.name()),
    }
}
