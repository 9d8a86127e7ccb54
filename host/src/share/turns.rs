//! Short turns with something that only so many can use at once, such as the cores.
//!
//! Among the handlers that the pool allows a turn, it goes to the one whose turns have taken the least time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{HandlerId, Pool};

pub struct Turns(Mutex<State>);

struct State {
    pool: Pool,
    /// Those that have a turn, wait for one, or are ahead of `floor`.
    takers: HashMap<HandlerId, Taker>,
    /// The time of the taker that was last served, below which no one can save up credit.
    floor: Duration,
    waiting: usize,
}

#[derive(Default)]
struct Taker {
    time_taken: Duration,
    waiters: VecDeque<oneshot::Sender<()>>,
}

pub struct Turn<'a> {
    turns: &'a Turns,
    handler: HandlerId,
    began: Instant,
}

/// Gives the turn on, if it comes just as its task stops waiting.
struct Waiter<'a> {
    turns: &'a Turns,
    handler: HandlerId,
    granted: oneshot::Receiver<()>,
}

impl Turns {
    /// A handler that is alone gets `at_once` turns.
    pub fn new(at_once: usize) -> Self {
        let at_once = at_once as u64;
        let capacity = (at_once..).find(|&capacity| capacity - Pool::reserve_of(capacity) == at_once);
        let pool = Pool::new(capacity.unwrap_or(at_once));
        Self(Mutex::new(State { pool, takers: HashMap::default(), floor: Duration::ZERO, waiting: 0 }))
    }

    pub async fn take(&self, handler: HandlerId) -> Turn<'_> {
        if let Some(granted) = self.join(handler) {
            let mut waiter = Waiter { turns: self, handler, granted };
            let _ = (&mut waiter.granted).await;
        }
        Turn { turns: self, handler, began: Instant::now() }
    }

    /// `None` if the turn is granted at once.
    fn join(&self, handler: HandlerId) -> Option<oneshot::Receiver<()>> {
        let state = &mut *self.0.lock();
        if state.waiting == 0 && state.pool.allows(handler, 1) {
            state.pool.change(handler, |holding| holding.with_job(1));
            return None;
        }
        let (grant, granted) = oneshot::channel();
        let taker = state.takers.entry(handler).or_default();
        taker.time_taken = taker.time_taken.max(state.floor);
        taker.waiters.push_back(grant);
        state.waiting += 1;
        state.serve();
        Some(granted)
    }

    fn end(&self, handler: HandlerId, took: Duration) {
        let state = &mut *self.0.lock();
        state.pool.change(handler, |holding| holding.without_job(1));
        if state.waiting > 0 {
            let taker = state.takers.entry(handler).or_default();
            taker.time_taken = taker.time_taken.max(state.floor) + took;
            state.serve();
        }
    }
}

impl State {
    fn serve(&mut self) {
        self.takers.retain(|_, taker| !taker.waiters.is_empty() || taker.time_taken > self.floor);
        loop {
            let wanting = self.takers.iter_mut().filter(|(_, taker)| !taker.waiters.is_empty());
            let allowed = wanting.filter(|(handler, _)| self.pool.allows(**handler, 1));
            let rank =
                |(handler, taker): &(&HandlerId, &mut Taker)| (self.pool.holding(**handler).jobs, taker.time_taken);
            let Some((&handler, taker)) = allowed.min_by_key(rank) else { return };
            self.waiting -= 1;
            if taker.waiters.pop_front().is_some_and(|grant| grant.send(()).is_ok()) {
                self.floor = self.floor.max(taker.time_taken);
                self.pool.change(handler, |holding| holding.with_job(1));
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.end(self.handler, self.began.elapsed());
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.granted.close();
        if self.granted.try_recv().is_ok() {
            self.turns.end(self.handler, Duration::ZERO);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_newcomer_goes_before_a_crowd_and_a_turn_that_no_one_waits_for_comes_back() {
        let (turns, [crowd, newcomer]) = (Turns::new(2), [0, 1].map(HandlerId));
        let mut taken = Vec::from_iter((0..2).map(|_| turns.take(crowd).now_or_never().unwrap()));
        let mut waiters = Vec::from_iter([crowd, crowd, newcomer].map(|handler| Box::pin(turns.take(handler))));
        assert!(waiters.iter_mut().all(|waiter| waiter.now_or_never().is_none()));
        taken.pop();
        assert!((&mut waiters[0]).now_or_never().is_none());
        assert!((&mut waiters[2]).now_or_never().is_some());
        drop((taken, waiters));
        assert_eq!(turns.0.lock().pool.free(), 2);
    }
}
