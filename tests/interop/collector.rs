//! `brokerstats serve --collect`, as its HTTP API and `mqadmin` show it.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::mqadmin::Mqadmin;
use crate::release::{ACCESS_KEY, Access, Release};
use crate::serve::Serve;
use crate::wait;

/// Today's figures. A key that has counted nothing is left out.
#[derive(Debug, Default, PartialEq)]
pub struct Totals {
    pub puts: u64,
    pub gets: u64,
    pub topic_puts: BTreeMap<String, u64>,
    pub group_gets: BTreeMap<String, u64>,
}

impl Totals {
    pub fn put(&mut self, topic: &str, messages: u64) {
        self.puts += messages;
        *self.topic_puts.entry(topic.to_owned()).or_default() += messages;
    }

    /// A get by a group whose earlier offsets the collector has seen.
    pub fn get(&mut self, key: &str, messages: u64) {
        self.gets += messages;
        *self.group_gets.entry(key.to_owned()).or_default() += messages;
    }
}

/// Dropping it is a `kill -9`.
pub struct Collector(Serve);

impl Collector {
    pub fn start(db: &Path, name_server: &str, secret: Option<&str>) -> Self {
        let mut command = Serve::command(db);
        command.args(["--collect", name_server, "--collect-interval", "1s"]);
        if let Some(secret) = secret {
            command.env("BROKERSTATS_ACCESS_KEY", ACCESS_KEY);
            command.env("BROKERSTATS_SECRET_KEY", secret);
        }
        Self(Serve::spawn(command))
    }

    pub fn mqadmin(&self, release: Release) -> Mqadmin {
        Mqadmin::new(release, &self.0.remoting, Access::Open)
    }

    /// Waits for this state, and returns the broker's entry in `/api/v1/brokers`.
    #[track_caller]
    pub fn await_state(&self, state: &str) -> Value {
        wait::until(|| self.broker(), |broker| broker["state"] == state)
    }

    /// The totals must reach these, and stay there through a whole poll that begins afterwards.
    #[track_caller]
    pub fn assert_settles_at(&self, expected: &Totals) {
        let look = || (self.totals(), expected);
        wait::until(look, |(totals, expected)| totals == *expected);
        // The first to end may have begun already.
        for _ in 0..2 {
            let last = self.await_state("ok")["last_poll"].take();
            wait::until(|| self.broker(), |broker| broker["last_poll"] != last);
        }
        assert_eq!(&self.totals(), expected);
    }

    fn totals(&self) -> Totals {
        let daily = self.0.get("daily?from=today");
        let today = |way: &str| daily["days"][0][way].as_u64().unwrap_or(0);
        Totals {
            puts: today("put"),
            gets: today("get"),
            topic_puts: self.sums("TOPIC_PUT_NUMS"),
            group_gets: self.sums("GROUP_GET_NUMS"),
        }
    }

    fn sums(&self, stat: &str) -> BTreeMap<String, u64> {
        let top = self.0.get(&format!("top?stat={stat}"));
        let rows = top["keys"].as_array().unwrap().iter();
        rows.map(|row| (row["key"].as_str().unwrap(), row["sum"].as_u64().unwrap()))
            .filter(|(_, sum)| *sum > 0)
            .map(|(key, sum)| (key.to_owned(), sum))
            .collect()
    }

    /// Null until the first poll has ended.
    fn broker(&self) -> Value {
        let answer = self.0.get("brokers");
        assert!(answer["brokers"][1].is_null(), "{answer}");
        answer["brokers"][0].clone()
    }
}
