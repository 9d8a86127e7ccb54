//! The interfaces in `wit`, as Rust.

/// The handler's own key-value store, which is the only one.
pub struct Bucket;

wasmtime::component::bindgen!({
    path: "wit",
    inline: "package jobcell:host; world guest {
        include jobcell:job/capable-handler@0.1.0;
        import jobcell:job/traps@0.1.0;
        export jobcell:job/script@0.1.0;
    }",
    imports: { "wasi:config": trappable, default: async | trappable },
    with: { "wasi:keyvalue/store.bucket": Bucket },
    ownership: Borrowing { duplicate_if_necessary: false },
    exports: { default: async },
});
