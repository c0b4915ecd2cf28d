//! `brokerstats serve` taking events. The clients share the machine with it.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::groups::Run;
use crate::keys::{keys, zipf};
use crate::measure::proc_figure;
use crate::process::Server;
use crate::report::{Row, Unit};
use crate::serve::{self, EVENTS, put_event};

const BATCH: usize = 1_000;
const CLIENTS: usize = 3;

pub fn rows(run: &Run) -> Result<Vec<Row>> {
    let mut rows = resident_memory(run)?;
    for batch in [BATCH, 1] {
        let work = format!("events a second over HTTP, {CLIENTS} clients, {batch} to a request");
        rows.push(Row::new(work, Unit::Count, events_per_second(run, batch)?));
    }
    Ok(rows)
}

fn resident_memory(run: &Run) -> Result<Vec<Row>> {
    const PASSES: usize = 3;
    let (server, keys) = (serve::start(&run.fresh_path())?, keys(run.series() * 5));
    for batch in (0..PASSES).flat_map(|_| keys.chunks(BATCH)) {
        let lines: String = batch.iter().map(|key| put_event(key.topic)).collect();
        server.post_lines(EVENTS, &lines)?;
    }
    check_total(&server, PASSES * keys.len())?;
    let row = |(when, label)| {
        let kib = proc_figure(&format!("{}/status", server.child.id()), label)?;
        Ok(Row::new(
            format!("100,000 series: resident memory of `serve`, {when}"),
            Unit::Bytes,
            kib * 1_024.0,
        ))
    };
    [("loaded", "VmRSS:"), ("at its peak", "VmHWM:")]
        .into_iter()
        .map(row)
        .collect()
}

fn events_per_second(run: &Run, batch: usize) -> Result<f64> {
    let (server, keys) = (serve::start(&run.fresh_path())?, keys(1_000));
    let body = |draws: &[u32]| {
        draws
            .iter()
            .map(|at| put_event(keys[*at as usize].topic))
            .collect()
    };
    let bodies: Vec<String> = zipf(keys.len(), 100 * batch)
        .chunks(batch)
        .map(body)
        .collect();
    let (started, length) = (Instant::now(), Duration::from_millis(run.size(3_000, 100)));
    let client = || {
        let bodies = bodies
            .iter()
            .cycle()
            .take_while(|_| started.elapsed() < length);
        bodies
            .map(|body| server.post_lines(EVENTS, body).map(|_| batch))
            .sum::<Result<usize>>()
    };
    let sent = thread::scope(|scope| {
        let clients = [(); CLIENTS].map(|()| scope.spawn(client)).into_iter();
        clients
            .map(|it| it.join().map_err(|_| anyhow!("a client panicked"))?)
            .sum::<Result<usize>>()
    })?;
    let seconds = started.elapsed().as_secs_f64();
    check_total(&server, sent)?;
    Ok(sent as f64 / seconds)
}

fn check_total(server: &Server, sent: usize) -> Result<()> {
    let baselines: Value = serde_json::from_str(&server.get("/api/v1/baselines", &[])?)?;
    ensure!(
        baselines["put"]["now"] == sent,
        "{sent} events became {baselines}"
    );
    Ok(())
}
