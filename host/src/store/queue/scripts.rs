//! Each queue script, put together from the Lua files that it needs.

use std::sync::LazyLock;

use super::keys::Keys;
use crate::store::script::Script;

macro_rules! scripts {
    ($($name:ident: $($file:literal)*;)*) => {$(
        pub static $name: LazyLock<Script> = LazyLock::new(|| {
            Script::new(&[
                &Keys::lua(),
                include_str!("lua/prelude.lua"),
                include_str!("lua/list_driver.lua"),
                include_str!("lua/stream_driver.lua"),
                $(include_str!(concat!("lua/", $file, ".lua")),)*
            ])
        });
    )*};
}

scripts! {
    PUSH: "filing" "batches" "push";
    EXCHANGE: "filing" "batches" "limits" "lanes" "owned" "settle" "exchange";
    CHOOSE_DRIVER: "choose_driver";
    RENEW: "renew";
    RECOVER: "limits" "lanes" "owned" "recover";
    UNOWNED: "unowned";
    CHECKPOINT: "checkpoint";
    PEEK: "limits" "lanes" "peek";
    STEER: "steer";
    SCHEDULE: "filing" "batches" "schedule";
    COUNTS: "counts";
    DEAD_PAGE: "dead_page";
    UNBURY: "filing" "unbury";
}
