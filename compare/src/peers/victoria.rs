//! VictoriaMetrics on loopback. Each of our series is two of its own: `field` is `sum` or `times`.
//!
//! A sample holds its minute's traffic. Cumulative counters take the same space.

use std::fmt::Write;
use std::net::TcpListener;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::PATIENCE;
use crate::day::{MINUTES, Minutes};
use crate::process::Server;
use crate::traffic::{Point, Series, unix_seconds};

pub const NAME: &str = "VictoriaMetrics";

pub struct Victoria {
    server: Server,
    start: u64,
}

impl Victoria {
    /// Starts a server, gives it the day, and waits until that is merged.
    pub fn load(folder: &Path, minutes: &Minutes) -> Result<Self> {
        // It does not say which port it took.
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let mut command = Command::new("victoria-metrics");
        command
            .arg(format!("-httpListenAddr={address}"))
            .arg(format!("-storageDataPath={}", folder.display()))
            .args(["-search.disableCache", "-loggerLevel=ERROR"]);
        let victoria = Self {
            server: Server::spawn(&mut command, format!("http://{address}"))?,
            start: unix_seconds(minutes.start),
        };
        wait_until("started", || {
            Ok(victoria.server.get("/health", &[]).is_ok())
        })?;
        victoria.import(minutes)?;
        victoria.merge(2 * minutes.points())?;
        Ok(victoria)
    }

    fn import(&self, minutes: &Minutes) -> Result<()> {
        let stamps: Vec<_> = (0..MINUTES)
            .map(|minute| self.second_of(minute) * 1_000)
            .collect();
        let (stamps, mut lines) = (serde_json::to_string(&stamps)?, String::new());
        for (index, Series { stat, key }) in minutes.traffic.series.iter().enumerate() {
            let points = minutes.of_series(index);
            let (sums, times): (Vec<_>, Vec<_>) =
                points.iter().map(|it| (it.sum, it.times)).unzip();
            for (field, values) in [("sum", sums), ("times", times)] {
                let metric = format!(r#"{{"__name__":"{stat}","key":"{key}","field":"{field}"}}"#);
                let values = serde_json::to_string(&values)?;
                writeln!(
                    lines,
                    r#"{{"metric":{metric},"values":{values},"timestamps":{stamps}}}"#
                )?;
            }
            if lines.len() > 8 << 20 || index + 1 == minutes.traffic.series.len() {
                self.server.post_lines("/api/v1/import", &lines)?;
                lines.clear();
            }
        }
        Ok(())
    }

    fn merge(&self, samples: usize) -> Result<()> {
        wait_until("stored every sample", || {
            self.server.get("/internal/force_flush", &[])?;
            Ok(self.metric(r#"vm_rows{type="storage/"#)? == samples as f64)
        })?;
        // A forced merge skips the parts that are being merged already.
        wait_until("merged its parts", || {
            if self.metric("vm_active_merges")? + self.metric("vm_active_force_merges")? > 0.0 {
                return Ok(false);
            }
            let is_merged = self.metric(r#"vm_parts{type="storage/"#)? == 1.0;
            if !is_merged {
                self.server.get("/internal/force_merge", &[])?;
            }
            Ok(is_merged)
        })
    }

    /// The sum of the server's own metrics that begin with `prefix`.
    fn metric(&self, prefix: &str) -> Result<f64> {
        let text = self.server.get("/metrics", &[])?;
        let lines = text.lines().filter(|line| line.starts_with(prefix));
        let values = lines.filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok());
        values
            .reduce(|a, b| a + b)
            .with_context(|| format!("{NAME} has no {prefix}"))
    }

    /// Samples and index.
    pub fn bytes(&self) -> Result<f64> {
        self.metric("vm_data_size_bytes")
    }

    fn second_of(&self, minute: u32) -> u64 {
        self.start + u64::from(minute) * 60
    }

    fn ask_for_day(&self, route: &str, parameter: &str, series: &Series) -> Result<String> {
        let selector = format!(r#"{}{{key="{}"}}"#, series.stat, series.key);
        let [start, end] = [0, MINUTES - 1].map(|minute| self.second_of(minute).to_string());
        let parameters = [
            (parameter, &*selector),
            ("start", &start),
            ("end", &end),
            ("step", "60"),
        ];
        self.server.get(route, &parameters)
    }

    pub fn query_range(&self, series: &Series) -> Result<String> {
        self.ask_for_day("/api/v1/query_range", "query", series)
    }

    pub fn export(&self, series: &Series) -> Result<String> {
        self.ask_for_day("/api/v1/export", "match[]", series)
    }

    pub fn top_ten(&self, stat: &str, minutes: &Range<u32>) -> Result<String> {
        let query = format!(
            r#"topk(10, sum_over_time({stat}{{field="sum"}}[{}m]))"#,
            minutes.len()
        );
        let time = self.second_of(minutes.end - 1).to_string();
        self.server
            .get("/api/v1/query", &[("query", &query), ("time", &time)])
    }
}

fn wait_until(what: &str, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !is_done()? {
        ensure!(Instant::now() < deadline, "{NAME} never {what}");
        thread::sleep(Duration::from_millis(250));
    }
    Ok(())
}

/// Reads the answer of [`Victoria::query_range`] or [`Victoria::export`].
pub fn parse_history(answer: &str) -> Result<Vec<Point>> {
    let results = results(answer)?;
    let field = |name: &str| -> Option<Vec<u64>> {
        let result = results
            .iter()
            .find(|result| result["metric"]["field"] == name)?;
        result["values"].as_array()?.iter().map(sample).collect()
    };
    let (sums, times) = field("sum")
        .zip(field("times"))
        .context("a field is missing")?;
    Ok(sums
        .into_iter()
        .zip(times)
        .map(|(sum, times)| Point { sum, times })
        .collect())
}

/// Reads the answer of [`Victoria::top_ten`], which is in no order.
pub fn parse_top(answer: &str) -> Result<Vec<(String, u64)>> {
    let entry = |it: &Value| {
        Some((
            it["metric"]["key"].as_str()?.to_owned(),
            sample(&it["value"])?,
        ))
    };
    results(answer)?
        .iter()
        .map(entry)
        .collect::<Option<_>>()
        .context("a key has no value")
}

/// A query wraps its results in one document, and an export has one to a line.
fn results(answer: &str) -> Result<Vec<Value>> {
    let documents = serde_json::Deserializer::from_str(answer).into_iter();
    let documents: Vec<Value> = documents.collect::<Result<_, _>>()?;
    let wrapped = documents
        .first()
        .and_then(|it| it["data"]["result"].as_array().cloned());
    Ok(wrapped.unwrap_or(documents))
}

/// A bare number, or a time and a number in quotes.
fn sample(value: &Value) -> Option<u64> {
    let number = value.as_f64().or_else(|| value[1].as_str()?.parse().ok())?;
    Some(number as u64)
}
