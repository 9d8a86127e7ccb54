//! Each queue script, put together from the Lua files that it needs.

use std::sync::LazyLock;

use super::keys::Keys;
use crate::store::script::Script;

macro_rules! scripts {
    ($($name:ident $kind:ident: $($file:literal)*;)*) => {$(
        pub static $name: LazyLock<Script> = LazyLock::new(|| {
            Script::$kind(&[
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
    PUSH once: "storage" "enqueue" "batches" "push";
    EXCHANGE repeatable: "storage" "room" "notes" "marks" "limits" "queue_rate" "lanes" "reservations" "enqueue" "batches"
        "endings" "settle" "reserve" "exchange";
    CHOOSE_DRIVER repeatable: "choose_driver";
    RENEW repeatable: "renew";
    RECOVER once: "storage" "limits" "lanes" "reservations" "recover";
    UNOWNED once: "unowned";
    CHECKPOINT once: "storage" "room" "notes" "checkpoint";
    PEEK repeatable: "peek";
    CONTROL once: "control";
    MARK once: "marks" "mark";
    WITHDRAW once: "storage" "room" "notes" "marks" "limits" "lanes" "reservations" "enqueue" "batches" "endings" "withdraw";
    REVIEW_LANES repeatable: "storage" "limits" "lanes" "review_lanes";
    SCHEDULE once: "storage" "enqueue" "schedule";
    COUNTS repeatable: "counts";
    DEAD_PAGE repeatable: "dead_page";
    DEAD_TOTALS repeatable: "dead_totals";
    STORED repeatable: "storage" "stored";
    REMOVE_DEAD once: "storage" "enqueue" "remove_dead";
}
