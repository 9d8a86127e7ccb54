//! jobcell's JavaScript engine. This crate gives QuickJS the worker's imports, and `lib` builds the rest on them.

mod compression;
mod crypto;
mod event_loop;
mod files;
mod host;
mod http;
mod loader;
mod reflection;
mod resolver;
mod syntax;
mod system;
mod text;
mod urls;
mod values;

use std::cell::OnceCell;

use rquickjs::function::IntoArgs;
use rquickjs::{Context, Ctx, FromJs, Function, Module, Object, Persistent, Runtime, Value};

use self::exports::jobcell::job::{run, script};

wit_bindgen::generate!({
    inline: "package jobcell:js; world js {
        include jobcell:job/engine@0.1.0;
        import wasi:cli/stdout@0.2.12;
        import wasi:clocks/wall-clock@0.2.12;
        import wasi:filesystem/preopens@0.2.12;
        import wasi:random/random@0.2.12;
    }",
    path: "wit",
    generate_all,
});

const MAIN: &str = "/jobcell/engine/lib/main.js";
/// What a job may allocate before the first collection of cycles, which writes to every page of the snapshot.
const ROOM_BEFORE_COLLECTING: usize = 8 << 20;
/// Low enough that a script gets its `RangeError` before the worker's limit on the stack ends the job.
const SCRIPT_STACK_BYTES: usize = 1536 << 10;

struct Engine {
    context: Context,
    /// What `lib/main.js` exports.
    hooks: Persistent<Object<'static>>,
}

thread_local! {
    static ENGINE: OnceCell<Engine> = const { OnceCell::new() };
}

fn with_hooks<T>(work: impl for<'js> FnOnce(&Object<'js>) -> rquickjs::Result<T>) -> T {
    ENGINE.with(|engine| {
        let Engine { context, hooks } = engine.get().expect("the engine has been started");
        context.with(|ctx| or_trap(&ctx, hooks.clone().restore(&ctx).and_then(|hooks| work(&hooks))))
    })
}

/// Calls a function of `lib/main.js`, and runs the event loop until what it returns has settled.
fn call<'js, T: FromJs<'js>>(hooks: &Object<'js>, name: &str, args: impl IntoArgs<'js>) -> rquickjs::Result<T> {
    event_loop::settle(hooks, hooks.get::<_, Function>(name)?.call(args)?)?.get()
}

/// The hooks catch all that a script throws, so this is for the engine's own faults.
fn or_trap<T>(ctx: &Ctx, result: rquickjs::Result<T>) -> T {
    result.unwrap_or_else(|error| system::trap(rquickjs::CaughtError::from_error(ctx, error).to_string()))
}

fn start_library<'js>(ctx: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    let native = Object::new(ctx.clone())?;
    for define in [
        compression::define,
        crypto::define,
        event_loop::define,
        files::define,
        host::define,
        http::define,
        loader::define,
        reflection::define,
        resolver::define,
        syntax::define,
        system::define,
        text::define,
        urls::define,
    ] {
        define(&native)?;
    }
    ctx.globals().set("native", native)?;
    let main: Object = Module::import(ctx, MAIN)?.finish()?;
    main.get("hooks")
}

/// Leaves nothing that is good only for this instance.
fn ready_for_snapshot() {
    with_hooks(|hooks| call::<()>(hooks, "beforeSnapshot", ()));
    resolver::forget();
    system::forget();
    ENGINE.with(|engine| {
        let runtime = engine.get().expect("the engine has been started").context.runtime();
        runtime.run_gc();
        let size = runtime.memory_usage().malloc_size as usize;
        runtime.set_gc_threshold(size + ROOM_BEFORE_COLLECTING.max(size / 2));
    });
}

/// Adds functions to `native`, which `lib/native-types.d.ts` describes.
macro_rules! define {
    ($($name:literal => $function:expr),+ $(,)?) => {
        pub fn define(native: &rquickjs::Object<'_>) -> rquickjs::Result<()> {
            $(native.set($name, rquickjs::function::Func::from($function))?;)+
            Ok(())
        }
    };
}
use define;

struct Exports;
export!(Exports);

impl script::Guest for Exports {
    fn start() {
        let runtime = Runtime::new().expect("there is memory for a runtime");
        runtime.set_loader(loader::Modules, loader::Modules);
        runtime.set_host_promise_rejection_tracker(Some(Box::new(event_loop::note_rejection)));
        runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
        let context = Context::full(&runtime).expect("there is memory for a context");
        let hooks = context.with(|ctx| Persistent::save(&ctx, or_trap(&ctx, start_library(&ctx))));
        ENGINE.with(|engine| drop(engine.set(Engine { context, hooks })));
        ready_for_snapshot();
    }

    fn leading_imports(entry: String) -> script::Modules {
        with_hooks(|hooks| {
            let found: Object = call(hooks, "leadingImports", (entry,))?;
            Ok(script::Modules { from_packages: found.get("fromPackages")?, from_engine: found.get("fromEngine")? })
        })
    }

    fn preload(modules: Vec<String>) -> bool {
        if modules.is_empty() {
            return true;
        }
        let is_loaded = with_hooks(|hooks| call(hooks, "preload", (modules,)));
        ready_for_snapshot();
        is_loaded
    }

    fn load(entry: String) -> Result<(), String> {
        with_hooks(|hooks| call::<Option<String>>(hooks, "load", (entry,))).map_or(Ok(()), Err)?;
        ready_for_snapshot();
        Ok(())
    }
}

impl run::Guest for Exports {
    fn handle(job: run::Job) -> Result<Option<String>, run::Failure> {
        with_hooks(|hooks| {
            let ended: Value =
                call(hooks, "handle", (job.uid, job.job_class, job.params, job.attempt, job.max_attempts))?;
            let Some(failure) = ended.as_object() else { return ended.get().map(Ok) };
            let (message, after_ms) = (failure.get("message")?, failure.get::<_, Option<u64>>("afterMs")?);
            Ok(Err(match failure.get::<_, String>("action")?.as_str() {
                "snooze" => run::Failure::Snooze(after_ms.unwrap_or(0)),
                "discard" => run::Failure::Discard(message),
                _ => run::Failure::Retry(run::Retry { message, after_ms }),
            }))
        })
    }
}
