//! Redis as it is deployed: one server, a primary and a replica under three Sentinels, or a Cluster of three.

use super::{Server, eventually, until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    Single,
    Sentinel,
    Cluster,
}

impl Topology {
    pub const ALL: [Self; 3] = [Self::Single, Self::Sentinel, Self::Cluster];

    /// The one that `TEST_REDIS_TOPOLOGY` names.
    pub fn chosen() -> Self {
        match std::env::var("TEST_REDIS_TOPOLOGY").as_deref() {
            Ok("single") | Err(_) => Self::Single,
            Ok("sentinel") => Self::Sentinel,
            Ok("cluster") => Self::Cluster,
            Ok(other) => panic!("TEST_REDIS_TOPOLOGY is {other}, and must be single, sentinel or cluster"),
        }
    }
}

pub struct Deployment {
    /// Under Sentinels, the first primary and then its replica.
    pub servers: Vec<Server>,
    pub sentinels: Vec<Server>,
}

impl Deployment {
    /// Every process gets `options`.
    pub fn start(topology: Topology, options: &str) -> Self {
        match topology {
            Topology::Single => Self { servers: vec![Server::listening(options)], sentinels: Vec::new() },
            Topology::Sentinel => Self::replicated(options).watched(options),
            Topology::Cluster => Self::cluster(options),
        }
    }

    /// A primary and a replica that has caught up with it.
    pub fn replicated(options: &str) -> Self {
        let primary = Server::listening(&format!("--repl-diskless-sync no {options}"));
        let replica = Server::listening(&format!("--replicaof 127.0.0.1 {} {options}", primary.port));
        until("the replica to catch up", || replica.info("master_link_status") == "up");
        Self { servers: vec![primary, replica], sentinels: Vec::new() }
    }

    fn watched(self, options: &str) -> Self {
        let sentinels = Vec::from_iter((0..3).map(|_| Server::listening(&format!("{options} --sentinel"))));
        for sentinel in &sentinels {
            sentinel.call::<()>(&format!("SENTINEL MONITOR main 127.0.0.1 {} 2", self.servers[0].port));
            // A split vote is tried again after twice this.
            sentinel.call::<()>("SENTINEL SET main failover-timeout 5000");
        }
        Self { sentinels, ..self }
    }

    fn cluster(options: &str) -> Self {
        let servers = Vec::from_iter((0..3).map(|_| Server::listening(&format!("--cluster-enabled yes {options}"))));
        for (index, node) in servers.iter().enumerate() {
            let slots = Vec::from_iter(index * 16_384 / 3..(index + 1) * 16_384 / 3);
            node.query::<()>(redis::cmd("CLUSTER").arg("ADDSLOTS").arg(slots));
            node.call::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        }
        for (from, to) in [(0, 1), (1, 2), (2, 0)] {
            servers[from].call::<()>(&format!("CLUSTER MEET 127.0.0.1 {}", servers[to].port));
        }
        let is_up = |node: &Server| node.call::<String>("CLUSTER INFO").contains("cluster_state:ok");
        until("the Cluster to form", || servers.iter().all(is_up));
        Self { servers, sentinels: Vec::new() }
    }

    pub fn url(&self) -> String {
        self.url_for("redis", "")
    }

    /// `login` is empty, or ends in `@`.
    pub fn url_for(&self, scheme: &str, login: &str) -> String {
        let host = |server: &Server| format!("127.0.0.1:{}", server.port);
        if self.sentinels.is_empty() {
            return format!("{scheme}://{login}{}", host(&self.servers[0]));
        }
        format!("{scheme}+sentinel://{login}{}/main", Vec::from_iter(self.sentinels.iter().map(host)).join(","))
    }

    /// Waits for each Sentinel to know the replica and the other two.
    pub fn await_quorum(&self) {
        until("the Sentinels to meet", || {
            self.sentinels.iter().all(|sentinel| sentinel.info("master0").ends_with("slaves=1,sentinels=3"))
        });
    }

    /// The Cluster node that has keys with this prefix.
    pub fn node_with(&self, prefix: &str) -> &Server {
        let slot: u16 = self.servers[0].call(&format!("CLUSTER KEYSLOT {prefix}"));
        let has_keys = |node: &&Server| node.call::<u64>(&format!("CLUSTER COUNTKEYSINSLOT {slot}")) > 0;
        eventually("a node to have keys", || self.servers.iter().find(has_keys))
    }
}
