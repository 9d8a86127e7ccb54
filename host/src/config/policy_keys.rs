//! The keys that a handler, one of its `[class.…]` tables, and the command line can all set.

/// Defines a struct with those keys after its first fields. `flags` says whether they are flags too.
///
/// Flattening one struct into the others would cost serde's line numbers and its check for unknown keys.
macro_rules! with_policy_keys {
    (flags: $flags:tt, $(#[$attribute:meta])* pub struct $name:ident { $($first:tt)* } { $($last:tt)* }) => {
        $(#[$attribute])*
        pub struct $name {
            $($first)*
            /// Wall time for one attempt [default: 60s]
            #[cfg_attr($flags, arg(long, value_name = "TIME"))]
            pub timeout: Option<$crate::config::Period>,
            /// CPU time for one attempt
            #[cfg_attr($flags, arg(long, value_name = "TIME"))]
            pub cpu: Option<$crate::config::Period>,
            /// Memory for one job [default: 128MiB]
            #[cfg_attr($flags, arg(long, value_name = "SIZE"))]
            pub memory: Option<$crate::config::Size>,
            /// Attempts before a job becomes a dead letter [default: 3]
            #[cfg_attr($flags, arg(long, value_name = "N"))]
            pub max_attempts: Option<u32>,
            /// The wait between attempts [default: 5s]
            #[cfg_attr($flags, arg(long, value_name = "TIME"))]
            pub backoff: Option<$crate::config::Period>,
            /// Double the wait after each attempt, with jitter, up to this
            #[cfg_attr($flags, arg(long, value_name = "TIME"))]
            pub max_backoff: Option<$crate::config::Period>,
            /// Keep each job's result for this long
            #[cfg_attr($flags, arg(long, value_name = "TIME"))]
            pub keep_results: Option<$crate::config::Period>,
            #[cfg_attr($flags, arg(skip))]
            #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
            pub on: std::collections::BTreeMap<$crate::job::Kind, $crate::job::Action>,
            /// Push a job of this class for each dead letter
            #[cfg_attr($flags, arg(long, value_name = "CLASS"))]
            pub on_failure: Option<String>,
            /// The most starts in any window, across the fleet, as in 100/1m
            #[cfg_attr($flags, arg(long))]
            pub rate: Option<$crate::config::Rate>,
            /// The most jobs at once, across the fleet
            #[cfg_attr($flags, arg(long, value_name = "N"))]
            pub max_concurrent: Option<u32>,
            $($last)*
        }
    };
}

pub(crate) use with_policy_keys;
