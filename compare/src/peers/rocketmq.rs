//! RocketMQ's `BrokerStatsManager`, driven by the programs in `java/`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::keys::{BYTES, Key, MESSAGES};
use crate::process::output_of;
use crate::recorders::Course;

pub const NAME: &str = "RocketMQ";

pub struct RocketMq {
    folder: PathBuf,
}

impl RocketMq {
    /// Writes the course down, so that Java makes the very calls that we do.
    pub fn new(folder: PathBuf, course: &Course) -> Result<Self> {
        let names =
            |name: fn(&Key) -> &'static str| course.keys.iter().map(name).collect::<Vec<_>>();
        let draws: Vec<_> = course.draws.iter().map(u32::to_string).collect();
        let lines = [
            MESSAGES.to_string(),
            BYTES.to_string(),
            names(|key| key.topic).join(" "),
            names(|key| key.group).join(" "),
            draws.join(" "),
        ];
        fs::create_dir(&folder)?;
        fs::write(folder.join("course"), lines.join("\n"))?;
        Ok(Self { folder })
    }

    /// The wall seconds of a pull in one new JVM: the best of five laps, after five to warm up.
    pub fn pull_seconds(&self, threads: usize, lap: Duration) -> Result<f64> {
        let lap = lap.as_millis();
        let result = self.java(&format!(
            "org.openjdk.jmh.Main compare.Pull -t {threads} -f 1 -foe true -bm avgt -tu ns \
             -wi 5 -w {lap}ms -i 5 -r {lap}ms -rf json -rff"
        ))?;
        let result: Value = serde_json::from_str(&result)?;
        let best = result[0]["primaryMetric"]["scorePercentiles"]["0.0"].as_f64();
        Ok(best.context("JMH gave no score")? / 1e9)
    }

    pub fn heap_per_series(&self) -> Result<f64> {
        Ok(self.java("compare.Heap")?.parse()?)
    }

    /// The result comes in a file, the last argument, because RocketMQ logs to the console.
    fn java(&self, arguments: &str) -> Result<String> {
        let classes = std::env::var("COMPARE_CLASSPATH").context("start this with compare/run")?;
        let mut java = Command::new("java");
        java.current_dir(&self.folder).args([
            "-cp",
            &classes,
            "-Xms2g",
            "-Xmx2g",
            // Or the laps would pay for the first touch of each page of the heap.
            "-XX:+AlwaysPreTouch",
            "-Dcourse=course",
        ]);
        output_of(java.args(arguments.split(' ')).arg("result"))?;
        Ok(fs::read_to_string(self.folder.join("result"))?)
    }
}
