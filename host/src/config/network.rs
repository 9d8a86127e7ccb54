//! Where a handler may connect.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;

use crate::text::serde_as_text;

const DEFAULT_PORT: u16 = 443;

/// `HOST[:PORT]`. The host is a name, `*.suffix`, `*`, an address or a range; the port may be `*`.
#[derive(Clone, Debug, PartialEq)]
pub struct HostPattern {
    host: Host,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
enum Host {
    Any,
    /// With its leading dot.
    Suffix(String),
    Name(String),
    Addresses(IpNet),
}

impl Host {
    /// A host as a guest names it, which is never a pattern.
    fn literal(host: &str) -> Self {
        match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => Self::Addresses(address.to_canonical().into()),
            Err(_) => Self::Name(host.trim_end_matches('.').to_ascii_lowercase()),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Suffix(suffix), Self::Suffix(name) | Self::Name(name)) => name.ends_with(suffix),
            (Self::Addresses(range), Self::Addresses(other)) => range.contains(other),
            _ => self == other,
        }
    }
}

impl HostPattern {
    fn literal(host: &str, port: u16) -> Self {
        Self { host: Host::literal(host), port: Some(port) }
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.host.covers(&other.host) && (self.port.is_none() || self.port == other.port)
    }

    /// Whether it names the address itself. A wildcard does not, nor a name that anyone could point there.
    fn names(&self, address: SocketAddr) -> bool {
        let named = match &self.host {
            Host::Addresses(range) => range.prefix_len() > 0 && range.contains(&address.ip()),
            Host::Name(name) => name == "localhost" && address.ip().is_loopback(),
            Host::Any | Host::Suffix(_) => false,
        };
        named && self.port.is_none_or(|port| port == address.port())
    }
}

impl FromStr for HostPattern {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let fault = || {
            format!(
                "{text:?} is not a host; write HOST or HOST:PORT with no scheme or path, \
                 as in api.example.com, *.example.com:8443, 10.0.0.0/8:5432 or [::1]:25"
            )
        };
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, "*")) => (host, None),
            Some((host, port)) => (host, Some(port.parse().ok().with_context(fault)?)),
            None => (text, Some(DEFAULT_PORT)),
        };
        let is_name = |name: &str| {
            name.split('.').all(|label| {
                !label.is_empty() && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
            })
        };
        ensure!(host.starts_with('[') || !host.contains(':'), fault());
        let host = match (host.trim_matches(['[', ']']).parse::<IpNet>(), Host::literal(host)) {
            (Ok(range), _) => Host::Addresses(range),
            (_, Host::Name(name)) if name == "*" => Host::Any,
            (_, Host::Name(name)) if name.strip_prefix("*.").is_some_and(is_name) => Host::Suffix(name[1..].to_owned()),
            (_, Host::Name(name)) => Some(name).filter(|name| is_name(name)).map(Host::Name).with_context(fault)?,
            (_, address) => address,
        };
        Ok(Self { host, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let host = match &self.host {
            Host::Any => "*".to_owned(),
            Host::Suffix(suffix) => format!("*{suffix}"),
            Host::Name(name) => name.clone(),
            Host::Addresses(range) => {
                let text = if range.prefix_len() == range.max_prefix_len() {
                    range.addr().to_string()
                } else {
                    range.to_string()
                };
                if range.addr().is_ipv6() { format!("[{text}]") } else { text }
            }
        };
        match self.port {
            Some(DEFAULT_PORT) => f.write_str(&host),
            Some(port) => write!(f, "{host}:{port}"),
            None => write!(f, "{host}:*"),
        }
    }
}

serde_as_text!(HostPattern, "a host in quotes, such as \"api.example.com\"");

/// Why a connection is not allowed, with what would allow it.
#[derive(Clone, Debug)]
pub struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

/// One handler's rules. Everything in `asked` is covered by `granted`.
#[derive(Debug, Default)]
pub struct NetworkRules {
    pub(super) handler: String,
    pub(super) asked: Vec<HostPattern>,
    pub(super) granted: Vec<HostPattern>,
}

impl NetworkRules {
    /// A look-up of any other name could carry data out.
    pub fn check_lookup(&self, name: &str) -> Result<(), Refusal> {
        let host = Host::literal(name);
        let allowed = self.asked.iter().any(|pattern| pattern.host.covers(&host));
        allowed.then_some(()).ok_or_else(|| self.not_asked(&format!("{name}:PORT")))
    }

    pub fn check_host(&self, host: &str, port: u16) -> Result<(), Refusal> {
        let wanted = HostPattern::literal(host, port);
        let allowed = self.asked.iter().any(|pattern| pattern.covers(&wanted));
        allowed.then_some(()).ok_or_else(|| self.not_asked(&wanted.to_string()))
    }

    /// Whether a name that was asked for is all that allows a connection, so that it must not reach other sites there.
    pub fn needs_name_for(&self, address: SocketAddr) -> bool {
        self.check_host(&address.ip().to_canonical().to_string(), address.port()).is_err()
    }

    /// Checks an address that an allowed host resolved to.
    pub fn check_address(&self, address: SocketAddr) -> Result<(), Refusal> {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        if address.ip().is_unspecified() || address.ip().is_multicast() {
            return Err(Refusal(format!("refused a connection to {address}, which no grant allows")));
        }
        if is_public(address.ip()) || self.granted.iter().any(|pattern| pattern.names(address)) {
            return Ok(());
        }
        Err(Refusal(format!(
            "refused a connection to {address}, which is not a public address; \
             to allow it, add \"{address}\" to `allow_hosts` under [handler.\"{}\"] in the worker's jobcell.toml",
            self.handler
        )))
    }

    fn not_asked(&self, host: &str) -> Refusal {
        Refusal(format!(
            "refused a connection to {host}; to allow it, put `allow_hosts = [\"{host}\"]` \
             in handler.toml, and under [handler.\"{}\"] in the worker's jobcell.toml",
            self.handler
        ))
    }
}

/// By IANA's registries of special-purpose addresses. IPv6 ranges that embed an IPv4 address are not public,
/// nor is the address at which every Azure machine reaches its host.
fn is_public(address: IpAddr) -> bool {
    static SPECIAL: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
        let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
                      192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
                      ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20 168.63.129.16/32";
        ranges.split_whitespace().map(|range| range.parse().expect("the range is valid")).collect()
    });
    !SPECIAL.iter().any(|range| range.contains(&address))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(patterns: &str) -> NetworkRules {
        let patterns: Vec<HostPattern> = patterns.split(' ').map(|pattern| pattern.parse().unwrap()).collect();
        NetworkRules { handler: "h".into(), asked: patterns.clone(), granted: patterns }
    }

    fn reaches(patterns: &str, address: &str) -> bool {
        rules(patterns).check_address(address.parse().unwrap()).is_ok()
    }

    #[test]
    fn hosts_match_by_whole_labels_and_port() {
        let rules = rules("api.example.com *.example.org:8443 10.0.0.0/8:*");
        let allowed = |host, port| rules.check_host(host, port).is_ok();
        assert!(allowed("API.example.com.", 443) && allowed("a.b.example.org", 8443) && allowed("10.1.2.3", 1));
        assert!(!allowed("api.example.com", 80) && !allowed("example.org", 8443) && !allowed("evilexample.org", 8443));
        assert!(!allowed("*", 443) && rules.check_lookup("secret.evil.example").is_err());
    }

    #[test]
    fn no_wildcard_or_name_reaches_a_private_address() {
        let private = "127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 0.0.0.0 255.255.255.255 168.63.129.16 \
                       [::] [::1] [::ffff:127.0.0.1] [fd00:ec2::254] [fe80::1] [64:ff9b::a00:1] [2002:a00:1::]";
        for address in private.split_whitespace() {
            assert!(!reaches("*:* db.internal 0.0.0.0/0 [::/0]", &format!("{address}:443")), "{address}");
        }
        assert!(reaches("*", "93.184.216.34:443") && reaches("*", "[2606:4700::1]:443"));
    }

    #[test]
    fn a_grant_that_names_a_private_address_reaches_just_that() {
        assert!(reaches("10.0.0.0/8:5432", "10.9.9.9:5432") && reaches("localhost:25", "[::1]:25"));
        assert!(!reaches("10.0.0.0/8:5432", "10.9.9.9:22") && !reaches("localhost:25", "10.0.0.1:25"));
        assert!(!reaches("0.0.0.0:80", "0.0.0.0:80"));
    }

    #[test]
    fn patterns_read_back_as_they_print_and_urls_are_refused() {
        for text in ["a.example", "*:80", "*.example.com:*", "[::1]:25", "[fd00::/8]", "10.0.0.0/8:5432"] {
            assert_eq!(text.parse::<HostPattern>().unwrap().to_string(), text);
        }
        for text in ["https://a.example", "a.example/path", "a*.example", "", "a:99999", "::1"] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}
