//! A Redis server of the test's own, on a private socket.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use redis::FromRedisValue;
use tempfile::TempDir;

use super::{until, words};

pub struct Server {
    dir: TempDir,
    options: Vec<String>,
    child: Child,
}

/// `TEST_REDIS_SERVER` names another server to test against.
pub fn server_program() -> PathBuf {
    let installed = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let usual = || ["redis-server", "valkey-server"].into_iter().find(installed).expect("run scripts/setup").into();
    std::env::var_os("TEST_REDIS_SERVER").map_or_else(usual, PathBuf::from)
}

impl Server {
    pub fn start(options: &str) -> Self {
        let (dir, options) = (tempfile::tempdir().unwrap(), words(options));
        let server = Self { child: Self::spawn(&dir, &options), dir, options };
        server.await_ready();
        server
    }

    fn spawn(dir: &TempDir, options: &[String]) -> Child {
        let mut command = Command::new(server_program());
        command.args(["--port", "0", "--save", "", "--unixsocket"]).arg(dir.path().join("redis.sock")).args(options);
        command.current_dir(dir).stdout(Stdio::null()).spawn().unwrap()
    }

    fn await_ready(&self) {
        until("Redis to start", || {
            let reply = self.connect().and_then(|mut connection| redis::cmd("DBSIZE").exec(&mut connection));
            reply.is_ok() || reply.is_err_and(|error| error.code() == Some("NOAUTH"))
        });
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
        self.await_ready();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
