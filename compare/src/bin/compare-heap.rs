//! Prints the heap bytes of a live series and the allocations of a record: FILE SERIES.
//!
//! It is a program of its own, because counting allocations would slow the peers that make them.

use std::alloc::System;
use std::path::Path;
use std::sync::Barrier;
use std::thread;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use compare::keys::{BYTES, MESSAGES, keys};
use compare::replay::{Replay, TICK};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// Enough to fill every minute window.
const TICKS: usize = 12;
const THREADS: usize = 2;

fn main() -> Result<()> {
    let [_, path, series] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("name a file and a number of series");
    };
    let series: usize = series.parse()?;
    let keys = keys(series / 2);
    let replay = Replay::open(Path::new(path), SystemTime::now())?;
    let (heap, gate) = (Region::new(ALLOCATOR), Barrier::new(THREADS + 1));
    let mut allocations = 0;
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                for _ in 0..TICKS {
                    gate.wait();
                    for key in &keys {
                        replay.broker.get(key.topic, key.group, MESSAGES, BYTES);
                    }
                    gate.wait();
                }
            });
        }
        // Every tick is run even after an error, or the threads would wait for ever.
        let tick = |tick| {
            let recording = Region::new(ALLOCATOR);
            gate.wait();
            gate.wait();
            if tick > 0 {
                allocations += recording.change().allocations + recording.change().reallocations;
            }
            replay.commit_after(TICK).map(drop)
        };
        (0..TICKS).map(tick).fold(Ok(()), Result::and)
    })?;
    let heap = heap.change();

    let records = keys.len() * THREADS;
    ensure!(
        replay.broker.baselines().get.now == (records * TICKS) as u64 * MESSAGES,
        "miscounted"
    );
    ensure!(
        replay.store.health().live_series >= series as u64,
        "some series are not live"
    );
    println!(
        "{} {}",
        (heap.bytes_allocated - heap.bytes_deallocated) as f64 / series as f64,
        allocations as f64 / (records * (TICKS - 1)) as f64,
    );
    Ok(())
}
