//! The name and type of every key of a queue. docs/queue.md describes what they hold.

macro_rules! fixed_keys {
    ($($key:ident $suffix:literal $type:literal,)*) => {
        #[derive(Clone, Copy)]
        #[expect(dead_code, reason = "some keys are used by scripts alone")]
        pub enum Key { $($key,)* }

        const FIXED: &[(&str, &str)] = &[$(($suffix, $type),)*];
    };
}

fixed_keys! {
    Ready "ready" "list",
    Processing "processing" "list",
    Delayed "delayed" "zset",
    Stream "stream" "stream",
    Meta "meta" "hash",
    Leases "leases" "zset",
    Crashes "crashes" "hash",
    Held "held" "zset",
    Lanes "lanes" "hash",
    Turns "turns" "zset",
    Gates "gates" "hash",
    Checkpoints "checkpoints" "hash",
    CheckpointHandlers "checkpoint_handlers" "hash",
    Stored "stored" "hash",
    SetAside "set_aside" "list",
    Progress "progress" "hash",
    Cancelled "cancelled" "zset",
    CancelLeases "cancel_leases" "zset",
    Schedules "schedules" "hash",
    ScheduleTimes "schedule_times" "zset",
    Unique "unique" "hash",
    Batches "batches" "hash",
    BatchThens "batch_thens" "hash",
    BatchOrder "batch_order" "zset",
    Dead "dead" "hash",
    DeadEntries "dead_entries" "hash",
    DeadOrder "dead_order" "zset",
    DeadCauses "dead_causes" "zset",
}

pub struct Keys {
    pub prefix: String,
    /// What every script is given first.
    pub fixed: Vec<String>,
}

impl Keys {
    pub fn new(prefix: &str) -> Self {
        Self {
            prefix: prefix.to_owned(),
            fixed: FIXED.iter().map(|(suffix, _)| format!("{prefix}:{suffix}")).collect(),
        }
    }

    pub fn get(&self, key: Key) -> &str {
        &self.fixed[key as usize]
    }

    pub fn owned(&self, consumer: &str) -> String {
        format!("{}:owned:{consumer}", self.prefix)
    }

    pub fn flow(&self, part: i64) -> String {
        format!("{}:flow:{part}", self.prefix)
    }

    /// A channel.
    pub fn events(&self) -> String {
        format!("{}:events", self.prefix)
    }

    /// A channel.
    pub fn wakeups(&self) -> String {
        format!("{}:nudges", self.prefix)
    }

    pub fn result(&self, uid: &str) -> String {
        format!("{}:result:{uid}", self.prefix)
    }

    /// Lua that defines `key` and `key_type`, both by suffix.
    pub fn lua() -> String {
        let (mut keys, mut types) = (String::new(), String::new());
        for (index, (suffix, key_type)) in FIXED.iter().enumerate() {
            keys += &format!("{suffix} = KEYS[{}], ", index + 1);
            types += &format!("{suffix} = '{key_type}', ");
        }
        format!("local key, key_type = {{ {keys}}}, {{ {types}}}")
    }
}
