//! Stores of 40 and of 400 days that end this morning. All figures are CPU time.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use brokerstats::{Query, Step, Store};

use crate::PATIENCE;
use crate::groups::Run;
use crate::keys::{BYTES, Key, MESSAGES, keys};
use crate::measure::{Cost, interleave};
use crate::replay::{Replay, TICK};
use crate::report::{Row, Unit};
use crate::serve;
use crate::traffic::{DAY, days_ago};

const STAT: &str = "TOPIC_PUT_NUMS";
/// Each burst costs a commit and a seal, and so decides how long the stores take to make.
const BURSTS_PER_DAY: u32 = 6;

struct Past {
    days: u32,
    path: PathBuf,
    replay: Replay,
}

impl Past {
    fn generate(path: PathBuf, days: u32, keys: &[Key]) -> Result<Self> {
        let replay = Replay::open(&path, days_ago(days))?;
        for _ in 0..days * BURSTS_PER_DAY {
            burst(&replay, keys);
            replay.commit_after(DAY / BURSTS_PER_DAY)?;
        }
        Ok(Self { days, path, replay })
    }

    /// A year of the longer store, and a tenth of that of the shorter.
    fn span_days(&self) -> u32 {
        self.days * 365 / 400
    }

    fn span(&self) -> Query {
        Query::new()
            .from(days_ago(self.span_days()))
            .to(days_ago(0))
    }
}

fn burst(replay: &Replay, keys: &[Key]) {
    keys.iter()
        .for_each(|key| replay.broker.put(key.topic, MESSAGES, BYTES));
}

pub fn rows(run: &Run) -> Result<Vec<Row>> {
    let (keys, days, rounds) = (keys(run.size(250, 10)), run.size(40, 2), run.size(31, 1));
    let generate = |days| Past::generate(run.fresh_path(), days, &keys);
    let pasts = [generate(days)?, generate(days * 10)?];
    let row = |work: &str, [tenth, ours]: [f64; 2], limit| {
        Row::new(format!("400 days: {work}, CPU"), Unit::Seconds, ours).grown_from(tenth, limit)
    };
    // Checks the answer, in bursts, before timing the question.
    let race = |ask: &dyn Fn(&Past) -> Result<Option<u64>>, bursts: &dyn Fn(&Past) -> u32| {
        for past in &pasts {
            let (answer, truth) = (ask(past)?, u64::from(bursts(past)) * MESSAGES);
            ensure!(
                answer == Some(truth),
                "{} days gave {answer:?}, not {truth}",
                past.days
            );
        }
        interleave(rounds, |at, _| Ok(Cost::of(|| ask(&pasts[at]))?.cpu))
    };
    let in_span = |past: &Past| past.span_days() * BURSTS_PER_DAY;
    let in_all = |past: &Past| past.days * BURSTS_PER_DAY * keys.len() as u32;
    let history = |past: &Past, step| {
        let query = past.span().key(keys[0].topic).step(step);
        Ok(past
            .replay
            .store
            .reader()
            .history(STAT, &query)?
            .total
            .value)
    };
    let top = |past: &Past| {
        let top = past.replay.store.reader().top(STAT, &past.span())?;
        Ok(top.keys.first().and_then(|key| key.figure.value))
    };
    let baselines = |past: &Past| {
        Ok(Some(
            past.replay.store.reader().baselines(&Query::new())?.put.now,
        ))
    };
    let mut rows = vec![
        row(
            "one series, a year of days",
            race(&|past| history(past, Step::Day), &in_span)?,
            12.0,
        ),
        row(
            "one series, a year of hours",
            race(&|past| history(past, Step::Hour), &in_span)?,
            12.0,
        ),
        row("top 10 of a year", race(&top, &in_span)?, 12.0),
        row("baselines", race(&baselines, &in_all)?, 1.5),
    ];

    let flushes = interleave(rounds, |at, _| {
        burst(&pasts[at].replay, &keys);
        Ok(pasts[at].replay.commit_after(TICK)?.cpu)
    })?;
    rows.push(row("flush", flushes, 1.5));
    let paths = pasts.map(|past| past.path);
    let opens = interleave(run.size(9, 1), |at, _| {
        open_after_kill(&paths[at], &keys[0])
    })?;
    rows.push(row("open after `kill -9`", opens, 1.5));
    Ok(rows)
}

fn open_after_kill(path: &std::path::Path, key: &Key) -> Result<f64> {
    let server = serve::start(path)?;
    server.post_lines(serve::EVENTS, &serve::put_event(key.topic))?;
    let shown: serde_json::Value = serde_json::from_str(&server.get("/api/v1/baselines", &[])?)?;
    drop(server);

    let mut opened = Vec::new();
    let cost = Cost::of(|| {
        opened.push(Store::builder(path).open()?);
        Ok(())
    })?;
    let kept = opened[0].reader().baselines(&Query::new())?.put.now;
    ensure!(
        shown["put"]["now"] == kept,
        "the kill left {kept} of {shown}"
    );
    opened[0].close(PATIENCE)?;
    Ok(cost.cpu)
}
