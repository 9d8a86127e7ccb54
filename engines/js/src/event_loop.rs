//! Runs promises' reactions, and has `lib/event-loop.js` wait for timers and the network between them.

use std::cell::RefCell;
use std::collections::VecDeque;

use rquickjs::{Class, Ctx, Function, Object, Persistent, Result, Value};

use crate::http::{Download, Upload};
use crate::system::trap;
use crate::values::Held;
use crate::wasi::clocks::monotonic_clock::subscribe_duration;
use crate::wasi::io::poll::{Pollable, poll};

type Saved = Persistent<Value<'static>>;

thread_local! {
    /// Each rejected promise that has no handler yet, with its reason.
    static UNHANDLED: RefCell<Vec<(Saved, Saved)>> = const { RefCell::new(Vec::new()) };
    /// What `process.nextTick` was given.
    static TICKS: RefCell<VecDeque<Persistent<Function<'static>>>> = const { RefCell::new(VecDeque::new()) };
}

crate::define! {
    "nextTick" => next_tick,
    "wait" => wait,
    "collectGarbage" => |ctx: Ctx| ctx.run_gc(),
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
    if !drain_queues(ctx) {
        return hooks.get::<_, Function>("uncaught")?.call((ctx.catch(),));
    }
    for (_, reason) in UNHANDLED.take() {
        hooks.get::<_, Function>("unhandled")?.call::<_, ()>((reason.restore(ctx)?,))?;
    }
    Ok(())
}

/// In Node's order. It stops, and gives false, if something throws.
fn drain_queues(ctx: &Ctx) -> bool {
    loop {
        while let Some(tick) = TICKS.with_borrow_mut(VecDeque::pop_front) {
            if tick.restore(ctx).and_then(|tick| tick.call::<_, ()>(())).is_err() {
                return false;
            }
        }
        if ctx.drain_jobs().is_err() {
            return false;
        }
        if TICKS.with_borrow(VecDeque::is_empty) {
            return true;
        }
    }
}

fn next_tick<'js>(ctx: Ctx<'js>, tick: Function<'js>) {
    TICKS.with_borrow_mut(|ticks| ticks.push_back(Persistent::save(&ctx, tick)));
}

/// Gives the indexes of the sources that are ready. No pollable outlives the call, so none can outlive its parent.
fn wait(sources: Vec<Object>, most_ms: Option<f64>) -> Vec<u32> {
    // A source that has been closed is ready to say so.
    let subscribe = |source| subscribe(source).unwrap_or_else(|| subscribe_duration(0));
    let deadline = most_ms.map(|ms| subscribe_duration((ms * 1e6).ceil() as u64));
    let pollables = Vec::from_iter(sources.iter().map(subscribe).chain(deadline));
    let mut ready = poll(&Vec::from_iter(&pollables));
    ready.retain(|&index| (index as usize) < sources.len());
    ready
}

/// Each kind of source that the loop can wait for is listed here.
fn subscribe(source: &Object) -> Option<Pollable> {
    match Class::<Held<Download>>::from_object(source) {
        Some(download) => download.borrow().0.subscribe(),
        None => Class::<Held<Upload>>::from_object(source)?.borrow().0.subscribe(),
    }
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
