//! The private Redis of `jobcell dev`, which keeps its data in the project's folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::store::Redis;

const FOLDER: &str = ".jobcell/dev";
/// Redis replays the commands in its data, which may have come with the project. These could reach beyond it.
const DISABLED_COMMANDS: [&str; 6] = ["CONFIG", "DEBUG", "MIGRATE", "MODULE", "REPLICAOF", "SLAVEOF"];

pub struct DevServer {
    pub redis: Redis,
    pub url: String,
    child: Child,
    /// A socket's path may be only about 100 bytes, so it cannot be in the project.
    _socket_folder: TempDir,
    /// Held for as long as the URL in this file is good.
    _url_file: File,
}

impl DevServer {
    /// The URL of the server that `dev` is running for the project around `dir`.
    pub fn find(dir: &Path) -> Option<String> {
        dir.ancestors().map(|dir| dir.join(FOLDER).join("url")).find_map(|path| {
            path.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
            let in_use = File::open(&path).ok()?.try_lock_shared().is_err();
            in_use.then(|| fs::read_to_string(path).ok()).flatten().filter(|url| !url.is_empty())
        })
    }

    pub async fn start(project: &Path) -> Result<Self> {
        let folder = project.canonicalize()?.join(FOLDER);
        refuse_links(project)?;
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let url_file = File::options().create(true).append(true).open(folder.join("url"))?;
        ensure!(
            url_file.try_lock().is_ok(),
            "`jobcell dev` is already running in this project; use that one, or stop it"
        );
        url_file.set_len(0)?;

        let socket_folder = tempfile::Builder::new().prefix("jobcell-").tempdir()?;
        let (socket, log) = (socket_folder.path().join("redis.sock"), folder.join("redis.log"));
        let mut child = spawn(&folder, &socket, &log)?;
        let url = format!("unix://{}", socket.display());
        let redis = loop {
            if let Ok(redis) = Redis::connect(&url).await
                && redis.query::<u64>(&redis::cmd("DBSIZE")).await.is_ok()
            {
                break redis;
            }
            ensure!(child.try_wait()?.is_none(), "Redis did not start; see {}", log.display());
            tokio::time::sleep(Duration::from_millis(10)).await;
        };
        fs::write(folder.join("url"), &url)?;
        Ok(Self { redis, url, child, _socket_folder: socket_folder, _url_file: url_file })
    }

    /// Has the server save its data and exit.
    pub async fn stop(mut self) -> Result<()> {
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            kill_process(pid, Signal::TERM)?;
        }
        self.child.wait().await?;
        Ok(())
    }
}

/// The folder may have come with the project, and what is written in it must stay there.
fn refuse_links(project: &Path) -> Result<()> {
    let mut paths = Vec::from_iter(Path::new(FOLDER).ancestors().take(2).map(|path| project.join(path)));
    while let Some(path) = paths.pop() {
        let Ok(about) = path.symlink_metadata() else { continue };
        ensure!(about.is_dir() || about.is_file(), "{} is a link or a special file; delete it", path.display());
        if about.is_dir() && path.starts_with(project.join(FOLDER)) {
            paths.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
        }
    }
    Ok(())
}

fn spawn(folder: &Path, socket: &Path, log: &Path) -> Result<Child> {
    let program = find_server()
        .context("neither redis-server nor valkey-server is on PATH; install one with your system's package manager")?;
    let mut command = Command::new(&program);
    command.args(["--port", "0", "--unixsocketperm", "700", "--appendonly", "yes", "--save", ""]);
    command.args(DISABLED_COMMANDS.iter().flat_map(|name| ["--rename-command", name, ""]));
    command.arg("--unixsocket").arg(socket).current_dir(folder);
    command.stdin(Stdio::null()).stdout(File::create(log)?).stderr(Stdio::null()).kill_on_drop(true);
    // Ctrl-C must not reach the server, which the worker needs until it has stopped.
    command.process_group(0);
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe {
        command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::TERM))?));
    }
    command.spawn().with_context(|| format!("cannot start {}", program.display()))
}

/// Not by a relative entry of PATH, which from the server's own folder would find a program that came with the project.
fn find_server() -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folders = Vec::from_iter(std::env::split_paths(&path).filter(|folder| folder.is_absolute()));
    let mut programs = ["redis-server", "valkey-server"]
        .into_iter()
        .flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    programs.find(|program| program.is_file())
}
