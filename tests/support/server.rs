//! A Redis server of the test's own, on a private socket and perhaps a loopback port.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use redis::FromRedisValue;
use tempfile::TempDir;

use super::{eventually, words};

pub struct Server {
    dir: TempDir,
    options: Vec<String>,
    child: Child,
    /// 0 if it has only its socket.
    pub port: u16,
}

/// `TEST_REDIS_SERVER` names another server to test against.
pub fn server_program() -> PathBuf {
    let installed = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let usual = || ["redis-server", "valkey-server"].into_iter().find(installed).expect("run scripts/setup").into();
    std::env::var_os("TEST_REDIS_SERVER").map_or_else(usual, PathBuf::from)
}

impl Server {
    pub fn start(options: &str) -> Self {
        Self::try_start(0, options).expect("Redis refused its options")
    }

    /// Also on a loopback port, which speaks TLS if `options` name a certificate.
    pub fn listening(options: &str) -> Self {
        let flag = if options.contains("--tls-cert-file") { "--tls-port" } else { "--port" };
        // A Cluster node also takes its port plus 10,000. Both stay below those that the kernel hands out.
        let is_free =
            |port: &u16| [*port, port + 10_000].iter().all(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
        let ports = std::iter::repeat_with(|| rand::random_range(12_000..22_000)).filter(is_free);
        let start = |port| Self::try_start(port, &format!("--bind 127.0.0.1 {flag} {port} {options}"));
        ports.take(5).find_map(start).expect("Redis refused its options")
    }

    fn try_start(port: u16, options: &str) -> Option<Self> {
        let (dir, options) = (tempfile::tempdir().unwrap(), words(options));
        // A Sentinel keeps its state there.
        std::fs::write(dir.path().join("redis.conf"), "").unwrap();
        let mut server = Self { child: Self::spawn(&dir, &options), dir, options, port };
        server.comes_up().then_some(server)
    }

    fn spawn(dir: &TempDir, options: &[String]) -> Child {
        let mut command = Command::new(server_program());
        command.args(["./redis.conf", "--port", "0", "--save", "", "--unixsocket"]).arg(dir.path().join("redis.sock"));
        command.args(options).current_dir(dir).stdout(Stdio::null()).spawn().unwrap()
    }

    /// Waits for it to answer or to exit.
    fn comes_up(&mut self) -> bool {
        eventually("Redis to start", || {
            let reply = self.connect().and_then(|mut connection| redis::cmd("DBSIZE").exec(&mut connection));
            let answers = reply.is_ok() || reply.is_err_and(|error| matches!(error.code(), Some("NOAUTH" | "ERR")));
            (answers || self.child.try_wait().unwrap().is_some()).then_some(answers)
        })
    }

    /// One field of INFO; empty if there is none.
    pub fn info(&self, field: &str) -> String {
        let value = |line: &str| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned());
        self.call::<String>("INFO").lines().find_map(value).unwrap_or_default()
    }

    pub fn url(&self) -> String {
        format!("unix://{}", self.dir.path().join("redis.sock").display())
    }

    fn connect(&self) -> redis::RedisResult<redis::Connection> {
        redis::Client::open(self.url())?.get_connection()
    }

    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &redis::Cmd) -> T {
        command.query(&mut self.connect().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn call<T: FromRedisValue>(&self, line: &str) -> T {
        self.query(redis::Cmd::new().arg(words(line)))
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn restart(&mut self) {
        self.kill();
        self.child = Self::spawn(&self.dir, &self.options);
        assert!(self.comes_up(), "Redis did not restart");
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
