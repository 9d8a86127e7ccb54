//! What only the engine knows about an object.

use rquickjs::convert::List;
use rquickjs::promise::PromiseState;
use rquickjs::{Ctx, Promise, Value, qjs};

crate::define! {
    "classOf" => class_of,
    "promiseState" => promise_state,
}

/// QuickJS's name for the kind of object, which neither a prototype nor `Symbol.toStringTag` can change.
fn class_of<'js>(ctx: Ctx<'js>, value: Value<'js>) -> Option<Value<'js>> {
    if value.is_proxy() {
        return rquickjs::String::from_str(ctx, "Proxy").ok().map(Into::into);
    }
    let context = ctx.as_raw().as_ptr();
    // SAFETY: the value is a live object of this context, and the atom and the string are each owned once.
    value.is_object().then(|| unsafe {
        let atom = qjs::JS_GetClassName(qjs::JS_GetRuntime(context), qjs::JS_GetClassID(value.as_raw()));
        let name = qjs::JS_AtomToString(context, atom);
        qjs::JS_FreeAtom(context, atom);
        Value::from_raw(ctx, name)
    })
}

fn promise_state<'js>(ctx: Ctx<'js>, promise: Promise<'js>) -> List<(&'static str, Value<'js>)> {
    let state = match promise.state() {
        PromiseState::Pending => "pending",
        PromiseState::Resolved => "fulfilled",
        PromiseState::Rejected => "rejected",
    };
    // SAFETY: it is a live promise of this context, and the result is owned.
    List((state, unsafe {
        Value::from_raw(ctx.clone(), qjs::JS_PromiseResult(ctx.as_raw().as_ptr(), promise.as_raw()))
    }))
}
