//! A history as JSON. It is the largest and most frequent answer, and its points repeat most of
//! their bytes, so they are copied and not serialized field by field.

use super::{json, json_fields};
use crate::error::Result;
use crate::query::History;
use crate::time::TimestampText;

const USUAL_POINT_BYTES: usize = 128;

/// Writes exactly what serde would.
pub(super) fn write(history: &History, out: &mut Vec<u8>) -> Result<()> {
    out.reserve((history.points.len() + 2) * USUAL_POINT_BYTES);
    let head = History {
        stat: history.stat.clone(),
        points: Vec::new(),
        ..*history
    };
    json(&head, out)?;
    out.truncate(out.len() - "]}".len());
    let mut start = TimestampText::default();
    for run in history.points.chunk_by(|a, b| a.coverage == b.coverage) {
        let mut shared = br#"","#.to_vec();
        json_fields(&run[0].coverage, &mut shared)?;
        shared.extend(format!(r#","{}":"#, history.kind.value_name()).bytes());
        for point in run {
            out.extend_from_slice(br#"{"start":""#);
            out.extend_from_slice(start.of(point.start));
            out.extend_from_slice(&shared);
            json(&point.figure.value, out)?;
            out.extend_from_slice(br#","times":"#);
            json(&point.figure.times, out)?;
            if let Some(caveat) = point.figure.caveat {
                out.extend_from_slice(br#","caveat":"#);
                json(&caveat, out)?;
            }
            out.extend_from_slice(b"},");
        }
    }
    out.pop_if(|last| *last == b',');
    out.extend_from_slice(b"]}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use crate::{ManualClock, Query, Store, When};

    #[test]
    fn the_bytes_are_those_of_serde() {
        let clock = ManualClock::new(UNIX_EPOCH + Duration::from_secs(1_709_510_430));
        let store = Store::builder_in_memory()
            .zone("America/St_Johns")
            .clock(&clock)
            .open()
            .unwrap();
        let broker = store.broker("broker-a").unwrap();
        broker.add("COUNTER", "key", u64::MAX, 3);
        broker.gauge("GAUGE", "key", 7);
        clock.advance(Duration::from_secs(200));
        store.flush(Duration::from_secs(60)).unwrap();
        let between = |from: &str, to: &str| {
            let [from, to] = [from, to].map(|when| when.parse::<When>().unwrap());
            Query::new().from(from).to(to)
        };
        let offset_changes = between("2023-11-04", "2023-11-06");
        for stat in ["COUNTER", "GAUGE"] {
            for query in [
                &Query::new(),
                &between("2030-01", "2030-02"),
                &offset_changes,
            ] {
                let history = store.reader().history(stat, query).unwrap();
                let mut ours = Vec::new();
                super::write(&history, &mut ours).unwrap();
                assert_eq!(
                    str::from_utf8(&ours).unwrap(),
                    serde_json::to_string(&history).unwrap()
                );
            }
        }
    }
}
