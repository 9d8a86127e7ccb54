//! Output, clocks and random numbers.

use std::cell::Cell;

use crate::values::Bytes;
use crate::wasi::cli::stdout::get_stdout;
use crate::wasi::clocks::{monotonic_clock, wall_clock};
use crate::wasi::random::random::{get_random_bytes, get_random_u64};

/// What one call to WASI may write.
const WRITE_BYTES: usize = 4096;
/// What the worker gives in one call.
const RANDOM_BYTES: usize = 1 << 20;

thread_local! {
    /// The state of `Math.random`, drawn when an instance first needs it.
    static RANDOM: Cell<Option<u64>> = const { Cell::new(None) };
    static CLOCK: Cell<Clock> = const { Cell::new(Clock::Stopped { at: 0 }) };
}

/// It stands still in a snapshot, so that each job finds the top level's timers as the top level left them.
#[derive(Clone, Copy)]
enum Clock {
    Stopped { at: u64 },
    Running { since: u64 },
}

crate::define! {
    "print" => |text: String| print(&text),
    "trap" => |message: String| -> () { trap(message) },
    "now" => || nanoseconds() as f64 / 1e6,
    "random" => random,
    "fillRandom" => |mut bytes: Bytes| fill_random(bytes.as_mut()),
}

pub fn forget() {
    RANDOM.set(None);
    CLOCK.set(Clock::Stopped { at: nanoseconds() });
}

pub fn trap(message: String) -> ! {
    crate::jobcell::job::traps::trap(&message);
    unreachable!("the worker has ended the job")
}

fn print(text: &str) {
    let stdout = get_stdout();
    for chunk in text.as_bytes().chunks(WRITE_BYTES) {
        // The worker's output neither fills nor closes.
        let _ = stdout.blocking_write_and_flush(chunk);
    }
}

fn nanoseconds() -> u64 {
    let now = monotonic_clock::now();
    let since = match CLOCK.get() {
        Clock::Running { since } => since,
        Clock::Stopped { at } => now.wrapping_sub(at),
    };
    CLOCK.set(Clock::Running { since });
    now.wrapping_sub(since)
}

/// SplitMix64.
fn random() -> f64 {
    let state = RANDOM.get().unwrap_or_else(get_random_u64).wrapping_add(0x9e37_79b9_7f4a_7c15);
    RANDOM.set(Some(state));
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64
}

pub fn fill_random(bytes: &mut [u8]) {
    for chunk in bytes.chunks_mut(RANDOM_BYTES) {
        chunk.copy_from_slice(&get_random_bytes(chunk.len() as u64));
    }
}

/// For `Date`. Some builds of the C library would go by way of an adapter, which each instance must first set up.
#[unsafe(no_mangle)]
extern "C" fn gettimeofday(time: &mut [i64; 2], _zone: *mut ()) -> i32 {
    let now = wall_clock::now();
    *time = [now.seconds.cast_signed(), (now.nanoseconds / 1000).into()];
    0
}
