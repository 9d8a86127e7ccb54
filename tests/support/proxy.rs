//! A network between jobcell and a test's Redis, which breaks when told to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::Server;

pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
}

/// When a connection drops, relative to Redis running a command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Before,
    After,
    /// It stays open, and carries nothing more.
    Never,
}

type Matcher = Box<dyn FnMut(&[u8]) -> bool + Send>;

#[derive(Default)]
struct Shared {
    links: Mutex<Vec<Weak<Link>>>,
    trap: Mutex<Option<(Moment, Matcher)>>,
    rewrites: Mutex<Vec<(Vec<u8>, Vec<u8>)>>,
    silent: AtomicBool,
    commands: AtomicUsize,
}

struct Link {
    client: TcpStream,
    server: UnixStream,
    /// Nothing passes any more, either way.
    muted: AtomicBool,
    used_at: Mutex<Instant>,
}

impl Proxy {
    /// It outlasts restarts of the server.
    pub fn to(server: &Server) -> Self {
        let socket = server.url().trim_start_matches("unix://").to_owned();
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Shared>::default());
        let (address, weak) = (listener.local_addr().unwrap(), Arc::downgrade(&shared));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(shared) = weak.upgrade() else { return };
                if let Ok(server) = UnixStream::connect(&socket) {
                    shared.join(client, server);
                }
            }
        });
        Self { address, shared }
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// Closes every open connection. New ones work.
    pub fn cut_all(&self) {
        self.shared.links.lock().unwrap().drain(..).filter_map(|link| link.upgrade()).for_each(|link| link.cut());
    }

    /// Closes the connection of the next command whose RESP bytes match, so that its sender sees no reply.
    pub fn cut_at(&self, moment: Moment, matches: impl FnMut(&[u8]) -> bool + Send + 'static) {
        *self.shared.trap.lock().unwrap() = Some((moment, Box::new(matches)));
    }

    /// Swallows the next command that matches, and all that follows on its connection.
    pub fn hold_at(&self, matches: impl FnMut(&[u8]) -> bool + Send + 'static) {
        self.cut_at(Moment::Never, matches);
    }

    /// Replaces text in replies with text of the same length.
    pub fn rewrite(&self, from: &str, to: &str) {
        assert_eq!(from.len(), to.len());
        self.shared.rewrites.lock().unwrap().push((from.into(), to.into()));
    }

    /// Whether the command that `cut_at` waits for has come.
    pub fn has_cut(&self) -> bool {
        self.shared.trap.lock().unwrap().is_none()
    }

    /// Every connection stays open and never carries anything again, and so do new ones until `answer_again`.
    pub fn go_silent(&self) {
        let links = self.shared.links.lock().unwrap();
        self.shared.silent.store(true, SeqCst);
        links.iter().filter_map(Weak::upgrade).for_each(|link| link.muted.store(true, SeqCst));
    }

    /// As a firewall does, it drops for good whatever has sent nothing for this long, and tells no one.
    pub fn silence_idle(&self, idle: Duration) {
        for link in self.shared.links.lock().unwrap().iter().filter_map(Weak::upgrade) {
            link.muted.fetch_or(link.used_at.lock().unwrap().elapsed() >= idle, SeqCst);
        }
    }

    pub fn answer_again(&self) {
        self.shared.silent.store(false, SeqCst);
    }

    /// How many commands clients have sent.
    pub fn commands(&self) -> usize {
        self.shared.commands.load(SeqCst)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut_all();
    }
}

impl Shared {
    fn join(self: Arc<Self>, client: TcpStream, server: UnixStream) {
        let _ = client.set_nodelay(true);
        let link = {
            let mut links = self.links.lock().unwrap();
            let link = Arc::new(Link {
                client,
                server,
                muted: self.silent.load(SeqCst).into(),
                used_at: Instant::now().into(),
            });
            links.push(Arc::downgrade(&link));
            link
        };
        let (replies, shared) = (link.clone(), self.clone());
        std::thread::spawn(move || {
            let _ = replies.carry_replies(&shared);
            replies.cut();
        });
        std::thread::spawn(move || {
            let _ = self.carry_commands(&link);
            // Redis runs what it has been sent, then hangs up, which ends the other thread.
            let _ = link.server.shutdown(Shutdown::Write);
        });
    }

    fn carry_commands(&self, link: &Link) -> io::Result<()> {
        let mut client = BufReader::new(&link.client);
        loop {
            let command = read_command(&mut client)?;
            self.commands.fetch_add(1, SeqCst);
            *link.used_at.lock().unwrap() = Instant::now();
            if link.muted.load(SeqCst) {
                continue;
            }
            let sprung = self.trap.lock().unwrap().take_if(|(_, matches)| matches(&command));
            let Some((moment, _)) = sprung else {
                (&link.server).write_all(&command)?;
                continue;
            };
            link.muted.store(true, SeqCst);
            if moment == Moment::Never {
                continue;
            }
            return if moment == Moment::After { (&link.server).write_all(&command) } else { Ok(()) };
        }
    }
}

impl Link {
    fn carry_replies(&self, shared: &Shared) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            match (&self.server).read(&mut buffer)? {
                0 => return Ok(()),
                _ if self.muted.load(SeqCst) => {}
                length => {
                    for (from, to) in shared.rewrites.lock().unwrap().iter() {
                        if let Some(start) = buffer[..length].windows(from.len()).position(|found| found == from) {
                            buffer[start..][..to.len()].copy_from_slice(to);
                        }
                    }
                    (&self.client).write_all(&buffer[..length])?;
                }
            }
        }
    }

    fn cut(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

/// The bytes of one RESP array of bulk strings.
fn read_command(client: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut command = Vec::new();
    for _ in 0..read_length(client, &mut command)? {
        let (length, start) = (read_length(client, &mut command)?, command.len());
        command.resize(start + length + "\r\n".len(), 0);
        client.read_exact(&mut command[start..])?;
    }
    Ok(command)
}

/// Reads a line such as `*3` or `$5` onto the end of `command`.
fn read_length(client: &mut impl BufRead, command: &mut Vec<u8>) -> io::Result<usize> {
    let start = command.len();
    client.read_until(b'\n', command)?;
    let digits = command.get(start + 1..).and_then(|digits| std::str::from_utf8(digits).ok());
    digits.and_then(|digits| digits.trim().parse().ok()).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}
