//! `stats`: the stats that have data.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

#[cfg(feature = "http")]
use super::rendering::*;
use crate::error::Result;
use crate::model::Kind;
use crate::query::plan::order::each_key;
use crate::query::plan::scope::Scope;
use crate::query::{Query, Question, Reader};
use crate::storage::FamilyId;

pub(super) static QUESTION: Question = Question {
    name: "stats",
    command_help: "List the stats",
    route_summary: "The stats, with their kinds and key counts",
    takes: &[],
    #[cfg(feature = "http")]
    handler: Handler::new::<StatList>(|reader, request| {
        let stats = reader.stats(&request.query)?;
        Ok(Box::new(StatList { stats }))
    }),
};

/// A stat that has data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(all(test, feature = "http"), derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct StatInfo {
    /// Its name.
    pub stat: String,
    /// Its kind.
    pub kind: Kind,
    /// How many different keys it has.
    pub keys: u64,
}

impl Reader {
    /// The stats that have data, by name.
    pub fn stats(&self, query: &Query) -> Result<Vec<StatInfo>> {
        self.answer(&QUESTION, query, |scope| {
            let mut stats = Vec::new();
            for stat in scope.catalog().named_stats() {
                let families = scope.holders_of(&stat.name).map(|broker| FamilyId {
                    broker: broker.id,
                    stat: stat.id,
                });
                let keys = distinct_keys(scope, &Vec::from_iter(families))?;
                stats.extend((keys > 0).then(|| StatInfo {
                    stat: stat.name.clone(),
                    kind: stat.kind,
                    keys,
                }));
            }
            stats.sort_by(|a, b| a.stat.cmp(&b.stat));
            Ok(stats)
        })
    }
}

/// The number of keys in `families`. A key that several brokers have counts once.
fn distinct_keys(scope: &Scope<'_>, families: &[FamilyId]) -> Result<u64> {
    if let [family] = *families {
        return scope.snapshot.key_count(family).map(u64::from);
    }
    let mut count = 0;
    each_key(scope.snapshot, families, None, |_, _| {
        count += 1;
        ControlFlow::Continue(())
    })?;
    Ok(count)
}

#[cfg(feature = "http")]
#[derive(Serialize)]
#[cfg_attr(test, derive(utoipa::ToSchema))]
struct StatList {
    stats: Vec<StatInfo>,
}

#[cfg(feature = "http")]
impl Render for StatList {
    fn csv(&self, csv: &mut CsvWriter<'_>) -> Result<()> {
        csv.header("stat,kind,keys")?;
        csv.records(&self.stats)
    }

    fn table(&mut self, _: &str, output: &mut Output) -> Result<()> {
        if self.stats.is_empty() {
            return output.line("No stats have been recorded.");
        }
        let mut table = TextTable::new([Left("STAT"), Left("KIND"), Right("KEYS")]);
        for stat in &self.stats {
            table.row([&stat.stat, &stat.kind.to_string(), &grouped(stat.keys)]);
        }
        table.write(output)
    }
}
