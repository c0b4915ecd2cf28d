//! Gathers the names of topics or groups for a reply, without repeats and within a reply's size.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::ControlFlow;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Serialize, Serializer};

use super::replies::Reply;
use crate::error::{Error, Result};

/// RocketMQ's clients drop a frame over 16 MiB.
const LIST_BYTES: usize = 15 << 20;

/// A set of names. They share one string, because a `String` for each would make short names take
/// ten times their size.
#[derive(Default)]
pub(super) struct NameSet {
    text: String,
    spans: HashTable<NameRange>,
    hasher: RandomState,
}

/// Where one name lies in the shared string.
#[derive(Clone, Copy)]
struct NameRange {
    start: u32,
    end: u32,
}

impl NameRange {
    fn of(self, text: &str) -> &str {
        let name = text.get(self.start as usize..self.end as usize);
        name.unwrap_or_default()
    }
}

impl NameSet {
    pub fn add(&mut self, name: &str) -> ControlFlow<()> {
        if self.is_too_long() {
            return ControlFlow::Break(());
        }
        let (text, hash) = (&self.text, |name: &str| self.hasher.hash_one(name));
        let is_same = |span: &NameRange| span.of(text) == name;
        let entry = (self.spans).entry(hash(name), is_same, |span| hash(span.of(text)));
        entry.or_insert_with(|| {
            let start = self.text.len() as u32;
            self.text.push_str(name);
            let end = self.text.len() as u32;
            NameRange { start, end }
        });
        ControlFlow::Continue(())
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    fn is_too_long(&self) -> bool {
        self.text.len() + self.spans.len() * r#""","#.len() > LIST_BYTES
    }

    /// A reply whose body is `{member: [names, in order]}`.
    pub fn reply(self, member: &str) -> Result<Reply> {
        if self.is_too_long() {
            return Err(Error::invalid(format!(
                "the names take over {LIST_BYTES} bytes; page through them with `brokerstats series`"
            )));
        }
        let (text, mut spans) = (self.text, Vec::from_iter(self.spans));
        spans.sort_unstable_by_key(|span| span.of(&text));
        let body = serde_json::to_vec(&BTreeMap::from([(member, SortedNames { text, spans })]));
        body.map(Reply::of_json)
            .map_err(|cause| Error::io("write JSON", cause))
    }
}

struct SortedNames {
    text: String,
    spans: Vec<NameRange>,
}

impl Serialize for SortedNames {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.spans.iter().map(|span| span.of(&self.text)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_once_and_in_order_up_to_the_limit() -> Result<()> {
        let mut list = NameSet::default();
        for name in ["b", "a\"", "b", "ab", "a\""] {
            assert!(list.add(name).is_continue());
        }
        assert_eq!(list.reply("m")?.body, br#"{"m":["a\"","ab","b"]}"#);

        let mut list = NameSet::default();
        let taken = (0..).take_while(|n| list.add(&format!("{n:0509}")).is_continue());
        assert_eq!(taken.count(), LIST_BYTES / 512 + 1);
        let error = list.reply("m").unwrap_err();
        assert!(error.to_string().contains("over 15728640 bytes"), "{error}");
        Ok(())
    }
}
