//! Runs promises' reactions, and has `lib/event-loop.js` wait for timers and the network between them.

use std::cell::RefCell;

use rquickjs::{Ctx, Function, Object, Persistent, Result, Value};

use crate::system::trap;

type Saved = Persistent<Value<'static>>;

thread_local! {
    /// Each rejected promise that has no handler yet, with its reason.
    static UNHANDLED: RefCell<Vec<(Saved, Saved)>> = const { RefCell::new(Vec::new()) };
}

/// Gives what a promise is fulfilled with, and any other value as it is.
pub fn settle<'js>(hooks: &Object<'js>, value: Value<'js>) -> Result<Value<'js>> {
    loop {
        run_reactions(hooks)?;
        let Some(promise) = value.as_promise() else { return Ok(value) };
        if let Some(result) = promise.result() {
            return result;
        }
        if !hooks.get::<_, Function>("turn")?.call::<_, bool>(())? {
            trap("it awaits a promise that nothing is left to settle".to_owned());
        }
    }
}

fn run_reactions(hooks: &Object) -> Result<()> {
    let ctx = hooks.ctx();
    if ctx.drain_jobs().is_err() {
        return hooks.get::<_, Function>("uncaught")?.call((ctx.catch(),));
    }
    for (_, reason) in UNHANDLED.take() {
        hooks.get::<_, Function>("unhandled")?.call::<_, ()>((reason.restore(ctx)?,))?;
    }
    Ok(())
}

pub fn note_rejection<'js>(ctx: Ctx<'js>, promise: Value<'js>, reason: Value<'js>, is_handled: bool) {
    let promise = Persistent::save(&ctx, promise);
    UNHANDLED.with_borrow_mut(|unhandled| {
        match unhandled.iter().rposition(|(other, _)| is_handled && *other == promise) {
            Some(index) => drop(unhandled.remove(index)),
            None if is_handled => {}
            None => unhandled.push((promise, Persistent::save(&ctx, reason))),
        }
    });
}
