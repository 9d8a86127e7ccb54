//! Finds the servers behind an address, be it one server, a Cluster or Sentinels, and connects to them.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use parking_lot::Mutex;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::io::AsyncDNSResolver;
use redis::sentinel::{SentinelClient, SentinelClientBuilder, SentinelServerType};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, Pipeline, RedisFuture, RedisResult, TlsMode,
    Value,
};

use super::Address;
use super::subscription::messages;
use crate::config::Sentinel;

/// For each of several nodes, so that one that is silent leaves time for the next.
const CONNECT_WITHIN: Duration = Duration::from_secs(3);

pub struct Topology {
    pub address: Address,
    is_cluster: OnceLock<bool>,
    resolver: Resolver,
    /// When Sentinel last named a new primary, or a connection failed.
    switched_at: Mutex<Option<Instant>>,
}

#[derive(Clone)]
pub enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

#[derive(Clone, Copy)]
pub enum Request<'a> {
    Command(&'a Cmd),
    /// A command with no key of its own, for the node that has this key.
    Beside(&'a Cmd, &'a str),
    /// Commands that go down one connection together.
    Pipeline(&'a Pipeline),
}

impl Connection {
    pub async fn send(&mut self, request: Request<'_>) -> RedisResult<Value> {
        match (self, request) {
            (Self::Single(single), Request::Command(command) | Request::Beside(command, _)) => {
                command.query_async(single).await
            }
            (Self::Single(single), Request::Pipeline(pipeline)) => pipeline.query_async(single).await,
            (Self::Cluster(cluster), Request::Command(command)) => command.query_async(cluster).await,
            (Self::Cluster(cluster), Request::Pipeline(pipeline)) => pipeline.query_async(cluster).await,
            (Self::Cluster(cluster), Request::Beside(command, key)) => {
                let node = SingleNodeRoutingInfo::SpecificNode(Route::with_key(key, SlotAddr::Master));
                cluster.route_command(command.clone(), RoutingInfo::SingleNode(node)).await?.extract_error()
            }
        }
    }
}

impl Topology {
    pub fn new(address: Address) -> Arc<Self> {
        let topology = Arc::new(Self {
            address,
            is_cluster: OnceLock::new(),
            resolver: Resolver::default(),
            switched_at: Mutex::default(),
        });
        if let Some(sentinel) = &topology.address.sentinel {
            tokio::spawn(follow_failovers(Arc::downgrade(&topology), sentinel.clone()));
        }
        topology
    }

    /// Known once a connection has been made.
    pub fn is_cluster(&self) -> bool {
        self.is_cluster.get() == Some(&true)
    }

    pub fn has_connected(&self) -> bool {
        self.is_cluster.get().is_some()
    }

    pub fn endpoints(&self) -> Vec<SocketAddr> {
        self.resolver.0.lock().iter().copied().collect()
    }

    /// Has every connection that is open now replaced before its next call.
    pub fn switch(&self) {
        *self.switched_at.lock() = Some(Instant::now());
    }

    pub fn has_switched_since(&self, time: Instant) -> bool {
        self.switched_at.lock().is_some_and(|switched_at| switched_at >= time)
    }

    pub async fn connect(&self) -> RedisResult<Connection> {
        if !self.is_cluster() {
            let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
            let config = &config.set_dns_resolver(self.resolver.clone());
            let mut single = self
                .any_node(|client| async move { client.get_multiplexed_async_connection_with_config(config).await })
                .await?;
            if !self.has_connected() {
                let _ = self.is_cluster.set(is_cluster_node(&mut single).await?);
            }
            if !self.is_cluster() {
                return Ok(Connection::Single(single));
            }
        }
        let mut cluster = ClusterClient::builder(self.address.nodes.clone())
            .async_dns_resolver(self.resolver.clone())
            .connection_timeout(CONNECT_WITHIN)
            .min_retry_wait(10)
            .max_retry_wait(500);
        if let Some(certificates) = &self.address.certificates {
            cluster = cluster.certs(certificates.clone());
        }
        cluster.build()?.get_async_connection().await.map(Connection::Cluster)
    }

    /// A Cluster sends every message to every node, so any will do.
    pub async fn subscriber(&self) -> RedisResult<PubSub> {
        self.any_node(|client| async move { client.get_async_pubsub().await }).await
    }

    async fn any_node<T, F: Future<Output = RedisResult<T>>>(&self, connect: impl Fn(Client) -> F) -> RedisResult<T> {
        if let Some(sentinel) = &self.address.sentinel {
            for node in &self.address.nodes {
                if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } = node.addr() {
                    let _ = self.resolver.resolve(host, *port).await;
                }
            }
            return connect(self.sentinels(sentinel)?.async_get_client().await?).await;
        }
        let (last, others) = self.address.nodes.split_last().expect("an address has a node");
        for node in others {
            if let Ok(Ok(connected)) = tokio::time::timeout(CONNECT_WITHIN, connect(self.client(node)?)).await {
                return Ok(connected);
            }
        }
        connect(self.client(last)?).await
    }

    fn client(&self, node: &ConnectionInfo) -> RedisResult<Client> {
        match &self.address.certificates {
            Some(certificates) => Client::build_with_tls(node.clone(), certificates.clone()),
            None => Client::open(node.clone()),
        }
    }

    fn sentinels(&self, sentinel: &Sentinel) -> RedisResult<SentinelClient> {
        type Builder = SentinelClientBuilder;
        type Set = fn(Builder, String) -> Builder;
        let (nodes, login) = (&self.address.nodes, self.address.nodes[0].redis_settings());
        let addresses = nodes.iter().map(|node| node.addr().clone());
        let mut builder =
            Builder::new(addresses, &sentinel.primary, SentinelServerType::Master)?.set_client_to_redis_db(login.db());
        let logins: [(_, Set); 4] = [
            (login.username(), Builder::set_client_to_redis_username),
            (login.password(), Builder::set_client_to_redis_password),
            (sentinel.login.user.as_deref(), Builder::set_client_to_sentinel_username),
            (sentinel.login.password.as_deref(), Builder::set_client_to_sentinel_password),
        ];
        for (value, set) in logins {
            if let Some(value) = value {
                builder = set(builder, value.to_owned());
            }
        }
        if self.address.is_tls() {
            builder =
                builder.set_client_to_redis_tls_mode(TlsMode::Secure).set_client_to_sentinel_tls_mode(TlsMode::Secure);
        }
        if let Some(certificates) = &self.address.certificates {
            builder = builder.set_client_to_redis_certificates(certificates.clone());
            builder = builder.set_client_to_sentinel_certificates(certificates.clone());
        }
        builder.build()
    }
}

/// Asks with HELLO, which no ACL denies.
async fn is_cluster_node(node: &mut MultiplexedConnection) -> RedisResult<bool> {
    match redis::cmd("HELLO").arg(2).query_async::<HashMap<String, Value>>(node).await {
        Ok(about) => Ok(about.get("mode") == Some(&Value::BulkString(b"cluster".to_vec()))),
        // A proxy may not know the command.
        Err(error) if error.code() == Some("ERR") => Ok(false),
        Err(error) => Err(error),
    }
}

/// After a planned failover the old primary takes writes for some seconds more, and they are lost.
async fn follow_failovers(topology: Weak<Topology>, sentinel: Sentinel) {
    while let Some(sentinels) = topology.upgrade().map(|topology| topology.sentinels(&sentinel)) {
        let follow = async {
            let subscriber = sentinels?.async_get_sentinel_client().await?.get_async_pubsub().await?;
            let mut messages = messages(subscriber, &["+switch-master".to_owned()]).await?;
            while let Some((message, topology)) = messages.next().await.zip(topology.upgrade()) {
                if message.split(' ').next() == Some(&sentinel.primary) {
                    topology.switch();
                }
            }
            RedisResult::Ok(())
        };
        let _ = follow.await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Notes where each connection goes, so that guests can be kept from there.
#[derive(Clone, Default)]
struct Resolver(Arc<Mutex<HashSet<SocketAddr>>>);

type Addresses<'a> = Box<dyn Iterator<Item = SocketAddr> + Send + 'a>;

impl AsyncDNSResolver for Resolver {
    fn resolve<'a, 'b: 'a>(&'a self, host: &'b str, port: u16) -> RedisFuture<'a, Addresses<'a>> {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((host, port)).await?.collect();
            self.0.lock().extend(&addresses);
            Ok(Box::new(addresses.into_iter()) as Addresses)
        })
    }
}
