//! Fuzzing entry points for what clients send.

use std::sync::LazyLock;

use super::NOW;
use crate::error::{Error, ErrorKind, Result};
use crate::http::events::{Defaults, Document};
use crate::model::BrokerName;
use crate::query::{Query, Question, questions};
use crate::render::{self, AnswerEncoding};
use crate::time::{Calendar, Zone, system_time};
use crate::{ManualClock, Store};

const TRAFFIC: &str = r#"
    {"op":"put","topic":"orders","messages":3,"bytes":9,"ts":"-50h"}
    {"op":"get","topic":"orders","group":"billing","broker":"b"}
    {"op":"gauge","stat":"GROUP_LAG","key":"orders@billing","value":7}"#;

fn new_store() -> Store {
    let clock = ManualClock::new(system_time(NOW * 1_000));
    let builder = Store::builder_in_memory().zone("America/Santiago");
    builder.clock(&clock).open().unwrap()
}

fn post(store: &Store, body: &[u8]) -> Result<u64> {
    crate::http::events::ingest(&store.engine, broker(), body, None).map(|outcome| outcome.accepted)
}

fn broker() -> BrokerName {
    BrokerName::new("main", "a").unwrap()
}

fn assert_blames_the_request(error: &Error) {
    let is_refusal = matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound);
    assert!(
        is_refusal && !error.to_string().contains(char::is_control),
        "{error:?}"
    );
}

/// A request's body: it is refused and leaves nothing, or every value in it is accepted.
pub fn events(bytes: &[u8]) {
    // Most inputs end here, and a store takes far longer to make than they take to read.
    let calendar = Calendar::new(Zone::utc(), []);
    let document = Document::new(bytes, Defaults::new(broker(), &calendar, NOW * 1_000));
    match document.and_then(Iterator::collect::<Result<Vec<_>>>) {
        Ok(events) if events.is_empty() => return,
        Ok(_) => {}
        Err(error) => return assert_blames_the_request(&error),
    }
    let store = new_store();
    match post(&store, bytes) {
        Ok(accepted) => {
            let text = str::from_utf8(bytes).unwrap().replace('\u{feff}', " ");
            let values = serde_json::Deserializer::from_str(&text).into_iter();
            let counts = values.map(|value: serde_json::Result<&serde_json::value::RawValue>| {
                let array =
                    serde_json::from_str::<Vec<serde::de::IgnoredAny>>(value.unwrap().get());
                array.map_or(1, |events| events.len() as u64)
            });
            assert_eq!(accepted, counts.sum::<u64>());
        }
        Err(error) => {
            assert_blames_the_request(&error);
            assert_eq!(store.reader().stats(&Query::new()).unwrap(), []);
        }
    }
}

/// A query string, put to every route: it is refused, or answered with well-formed text.
pub fn parameters(bytes: &[u8]) {
    static STORE: LazyLock<Store> = LazyLock::new(|| {
        let store = new_store();
        post(&store, TRAFFIC.as_bytes()).unwrap();
        store
    });
    let text = String::from_utf8_lossy(bytes);
    for question in questions::ALL {
        match answer(&STORE, question, &text) {
            Ok((AnswerEncoding::Json, body)) => {
                serde_json::from_slice::<serde::de::IgnoredAny>(&body).unwrap();
            }
            Ok((AnswerEncoding::Csv, body)) => {
                assert!(
                    csv::Reader::from_reader(&*body)
                        .records()
                        .all(|row| row.is_ok())
                );
            }
            Err(error) => assert_blames_the_request(&error),
        }
    }
}

fn answer(
    store: &Store,
    question: &'static Question,
    text: &str,
) -> Result<(AnswerEncoding, Vec<u8>)> {
    let (request, encoding) = crate::http::questions::parse(question, text)?;
    let (body, remainder) = render::encode(request.ask(&store.reader())?, encoding)?;
    assert!(remainder.is_none(), "so little traffic fits one chunk");
    Ok((encoding, body))
}
