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
                include_str!("lua/deliveries.lua"),
                include_str!("lua/list_driver.lua"),
                include_str!("lua/stream_driver.lua"),
                $(include_str!(concat!("lua/", $file, ".lua")),)*
            ])
        });
    )*};
}

// Each part comes after those that it builds on.
scripts! {
    PUSH: "storage" "enqueue" "batches" "push";
    EXCHANGE: "storage" "notes" "limits" "queue_rate" "lanes" "reservations" "room" "enqueue" "batches"
        "settle" "reserve" "exchange";
    CHOOSE_DRIVER: "choose_driver";
    RENEW: "renew";
    RECOVER: "limits" "lanes" "reservations" "recover";
    UNOWNED: "unowned";
    CHECKPOINT: "storage" "notes" "checkpoint";
    PEEK: "limits" "lanes" "peek";
    CONTROL: "control";
    SCHEDULE: "storage" "enqueue" "schedule";
    COUNTS: "counts";
    DEAD_PAGE: "dead_page";
    REMOVE_DEAD: "storage" "enqueue" "remove_dead";
}
