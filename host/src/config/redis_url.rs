//! Reads a Redis URL in the forms that Predis, redis-py and ioredis take. No message repeats a value, which may be a password.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

const PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

const UNREADABLE: &str = "the Redis URL cannot be read; write it as redis://[USER:PASSWORD@]HOST[:PORT][/DB], rediss://…, \
                          unix:///PATH or redis+sentinel://HOST,HOST/NAME, and percent-encode any of @ / ? # in the password";
const UNVERIFIED: &str = "jobcell always verifies the server, so remove it; for a private CA, add ca=FILE";

/// These only tune another client's connections.
const IGNORED: &str = "alias async_connect autoResendUnfulfilledCommands autoResubscribe client_name commandTimeout \
                       conn_uid connectionName connectTimeout decode_responses disableClientInfo enableAutoPipelining \
                       enableOfflineQueue enableReadyCheck encoding encoding_errors family health_check_interval \
                       keepAlive lazyConnect lib_name lib_version max_connections maxRetriesPerRequest noDelay \
                       persistent protocol read_write_timeout retry_on_error retry_on_timeout showFriendlyErrorStack \
                       socket_connect_timeout socket_keepalive socket_read_size socket_timeout socketTimeout \
                       tcp_nodelay timeout";

#[derive(Debug, Default, PartialEq)]
pub struct RedisUrl {
    /// At least one, unless there is a socket.
    pub hosts: Vec<(String, u16)>,
    pub socket: Option<PathBuf>,
    pub is_tls: bool,
    pub login: Login,
    pub database: u32,
    pub ca: Option<String>,
    pub cert: Option<String>,
    pub key: Option<String>,
    pub sentinel: Option<Sentinel>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Login {
    pub user: Option<String>,
    pub password: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sentinel {
    pub primary: String,
    pub login: Login,
}

impl FromStr for RedisUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(!text.ends_with("#insecure"), "the Redis URL ends in #insecure; {UNVERIFIED}");
        let text = with_scheme(text.trim());
        let (scheme, rest) = text.split_once("://").filter(|_| !text.contains('#')).context(UNREADABLE)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (mut url, mut options) = (Self::default(), Options::default());
        options.set("user", &decoded(user)?)?;
        options.set("password", &decoded(password)?)?;

        let scheme = scheme.to_ascii_lowercase();
        let (transport, has_sentinels) = scheme.strip_suffix("+sentinel").map_or((&*scheme, false), |it| (it, true));
        let (primary, database) = if has_sentinels { path.split_once('/').unwrap_or((path, "")) } else { ("", path) };
        match transport {
            "unix" | "redis+unix" | "valkey+unix" | "redis+socket" if !has_sentinels => {
                ensure!(
                    matches!(hosts, "" | "localhost"),
                    "a socket's URL has three slashes, as in unix:///run/redis.sock"
                );
                url.socket = Some(format!("/{}", decoded(path)?).into());
            }
            "redis" | "valkey" | "tcp" | "rediss" | "valkeys" | "tls" => {
                // A password with a `/` or a `?` would otherwise be read as a port.
                ensure!(!path.contains('@') && !query.contains('@'), UNREADABLE);
                let port = if has_sentinels { SENTINEL_PORT } else { PORT };
                url.hosts =
                    hosts.split(',').map(|host| read_host(host, port)).collect::<Option<_>>().context(UNREADABLE)?;
                let database = database.trim_end_matches('/');
                ensure!(
                    !matches!(transport, "tcp" | "tls") || matches!(database, "" | "0"),
                    "Predis ignores the path of a {transport}:// URL, and uses database 0; remove it, or write ?database=NUMBER"
                );
                options.set("db", database)?;
                options.set("tls", if matches!(transport, "rediss" | "valkeys" | "tls") { "true" } else { "" })?;
            }
            _ => bail!(UNREADABLE),
        }
        url::form_urlencoded::parse(query.as_bytes()).try_for_each(|(name, value)| options.read(&name, &value))?;
        if has_sentinels {
            ensure!(
                !primary.is_empty(),
                "a Sentinel URL ends in the primary's name, as in redis+sentinel://HOST/mymaster"
            );
            let login = options.take_login("sentinel_user", "sentinel_password")?;
            url.sentinel = Some(Sentinel { primary: primary.to_owned(), login });
        }
        url.with(options)
    }
}

impl RedisUrl {
    fn with(self, mut options: Options) -> Result<Self> {
        let database = options.take("db").map_or(Ok(0), |database| database.parse());
        let verifies = options.take("verify").is_some();
        let url = Self {
            login: options.take_login("user", "password")?,
            database: database.ok().context("the Redis URL's database must be a number, as in redis://HOST/2")?,
            is_tls: options.take("tls").is_some_and(|tls| tls == "true"),
            ca: options.take("ca"),
            cert: options.take("cert"),
            key: options.take("key"),
            ..self
        };
        ensure!(options.0.is_empty(), "the Redis URL has a login for Sentinels; start it with redis+sentinel://");
        ensure!(
            url.is_tls || (url.files().next().is_none() && !verifies),
            "the Redis URL has options for certificates but no TLS; start it with rediss://"
        );
        ensure!(!url.is_tls || url.socket.is_none(), "a socket has no TLS; remove that from the Redis URL");
        Ok(url)
    }

    pub fn files(&self) -> impl Iterator<Item = &String> {
        [&self.ca, &self.cert, &self.key].into_iter().flatten()
    }
}

/// Predis also takes `unix:/PATH`, and ioredis a bare path, port or host.
fn with_scheme(text: &str) -> Cow<'_, str> {
    match text.strip_prefix("unix:").unwrap_or(text) {
        _ if text.is_empty() || text.contains("://") => text.into(),
        rest if rest.starts_with("//") => format!("redis:{rest}").into(),
        path if path.starts_with('/') => format!("unix://{path}").into(),
        port if port.parse::<u16>().is_ok() => format!("redis://:{port}").into(),
        _ => format!("redis://{text}").into(),
    }
}

fn read_host(text: &str, usual_port: u16) -> Option<(String, u16)> {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, ""));
    let host = match url::Host::parse(if host.is_empty() { "localhost" } else { host }).ok()? {
        url::Host::Ipv6(address) => address.to_string(),
        other => other.to_string(),
    };
    Some((host, if port.is_empty() { usual_port } else { port.parse().ok()? }))
}

fn decoded(text: &str) -> Result<Cow<'_, str>> {
    percent_encoding::percent_decode_str(text).decode_utf8().ok().context(UNREADABLE)
}

/// By jobcell's own name for each.
#[derive(Default)]
struct Options(BTreeMap<&'static str, String>);

impl Options {
    fn read(&mut self, name: &str, value: &str) -> Result<()> {
        let is_on = matches!(&*value.to_ascii_lowercase(), "1" | "true" | "yes" | "on" | "required" | "cert_required");
        let ours = match name {
            "db" | "database" => "db",
            "user" | "username" => "user",
            "pass" | "password" => "password",
            "ca" | "ssl_ca_certs" | "ssl[cafile]" => "ca",
            "cert" | "ssl_certfile" | "ssl[local_cert]" => "cert",
            "key" | "ssl_keyfile" | "ssl[local_pk]" => "key",
            "sentinel_user" | "sentinel_username" | "sentinelUsername" => "sentinel_user",
            "sentinel_password" | "sentinelPassword" => "sentinel_password",
            "tls" | "ssl" if is_on => return self.set("tls", "true"),
            "tls" | "ssl" if matches!(&*value.to_ascii_lowercase(), "0" | "false") => return self.set("tls", "false"),
            "tls" | "ssl" => {
                bail!("the Redis URL's `{name}` cannot be read; remove it, and for TLS start with rediss://")
            }
            "ssl_cert_reqs"
            | "ssl_check_hostname"
            | "ssl[verify_peer]"
            | "ssl[verify_peer_name]"
            | "tls[rejectUnauthorized]"
            | "ssl[allow_self_signed]" => {
                let verifies = is_on != (name == "ssl[allow_self_signed]");
                ensure!(verifies, "the Redis URL's `{name}` would turn off verification; {UNVERIFIED}");
                return self.set("verify", "true");
            }
            "prefix" | "keyPrefix" => {
                bail!("the Redis URL has `{name}`; remove it, and put that prefix at the start of --queue")
            }
            _ if IGNORED.split_whitespace().any(|ignored| ignored == name) => return Ok(()),
            _ => bail!(
                "the Redis URL has an unknown option, {name:?}; it may have db, user, password, ca, cert, key, \
                 sentinel_user and sentinel_password"
            ),
        };
        self.set(ours, value)
    }

    /// Other clients differ on which of two values wins.
    fn set(&mut self, name: &'static str, value: &str) -> Result<()> {
        let earlier = (!value.is_empty()).then(|| self.0.insert(name, value.to_owned())).flatten();
        ensure!(earlier.is_none_or(|earlier| earlier == value), "the Redis URL has two values for `{name}`; keep one");
        Ok(())
    }

    fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    fn take_login(&mut self, user: &str, password: &str) -> Result<Login> {
        let login = Login { user: self.take(user), password: self.take(password) };
        ensure!(
            login.password.is_some() || login.user.as_ref().is_none_or(|user| user == "default"),
            "the Redis URL has a user and no password; write USER:PASSWORD@HOST, or for a password alone, :PASSWORD@HOST"
        );
        Ok(login)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_clients_forms_mean_the_same_as_ours() {
        for (ours, theirs) in [
            ("redis://a:6379/2", "tcp://a?database=2 REDIS://a/?db=2 a/2 //a:6379/2/ valkey://a/2?db=2&timeout=5"),
            ("redis://localhost:7000", "7000 redis://:7000 localhost:7000"),
            ("redis://u:p%40ss@a", "u:p@ss@a tcp://a?username=u&password=p%40ss redis://u@a?password=p%40ss"),
            ("rediss://a?ca=f", "tls://a?ssl[cafile]=f&ssl[verify_peer]=1 redis://a?tls=true&ssl_ca_certs=f"),
            ("rediss://[::1]", "rediss://[::1]:6379/0?ssl_cert_reqs=required&ssl_check_hostname=True"),
            ("unix:///a@b?db=2&pass=p", "unix:/a@b?database=2&password=p unix://:p@/a@b?db=2 /a%40b?db=2&pass=p"),
        ] {
            for url in theirs.split(' ') {
                assert_eq!(url.parse::<RedisUrl>().unwrap(), ours.parse().unwrap(), "{url}");
            }
        }
    }

    #[test]
    fn what_could_be_misread_is_refused_without_its_password() {
        for (url, reason) in [
            ("redis://user:12/hunter2@a", "percent-encode"),
            ("redis://user:12?hunter2@a", "percent-encode"),
            ("redis://user:12#hunter2@a", "percent-encode"),
            ("redis://hunter2@a", ":PASSWORD@HOST"),
            ("redis://a/1?db=2", "two values for `db`"),
            ("redis://:hunter2@a?password=b", "two values for `password`"),
            ("rediss://a?ssl=false", "two values for `tls`"),
            ("rediss://a?ssl_cert_reqs=none", "turn off verification"),
            ("rediss://a?ssl_cert_reqs=CERT_OPTIONAL", "turn off verification"),
            ("tls://a?ssl[verify_peer]=0", "turn off verification"),
            ("redis://a?ssl_cert_reqs=required", "rediss://"),
            ("tcp://a/2", "?database=NUMBER"),
            ("rediss://a/#insecure", "always verifies"),
            ("unix://run/redis.sock", "three slashes"),
            ("unix:///s?datbase=2", "\"datbase\""),
            ("redis://a?keyPrefix=app:", "--queue"),
            ("redis://a/main", "must be a number"),
            ("http://a", "cannot be read"),
            ("", "cannot be read"),
        ] {
            let message = url.parse::<RedisUrl>().unwrap_err().to_string();
            assert!(message.contains(reason) && !message.contains("hunter2"), "{url}: {message}");
        }
    }
}
