//! A receiver on loopback that decodes what it gets, and holds it to the specification.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

/// A series' label values, and a sample's Unix seconds and value.
pub type Sample = (String, i64, f64);

/// Which samples a receiver refuses, and how.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Samples before this are too old.
    pub oldest: i64,
    /// The status and the words for those.
    pub too_old: (u16, &'static str),
    /// Whether it keeps the good samples of a request that has bad ones.
    pub keeps_the_rest: bool,
    /// A request with more gets 413.
    pub most_samples: usize,
}

#[derive(Default)]
pub struct Log {
    /// The statuses of the next answers; after them, 204 unless the rules say otherwise.
    pub statuses: VecDeque<u16>,
    /// With rules, a sample must also be newer than the last of its series.
    pub rules: Option<Rules>,
    /// The head and the body of every request.
    pub requests: Vec<(String, Vec<u8>)>,
    pub accepted: BTreeMap<String, Vec<(i64, f64)>>,
}

impl Log {
    fn take(&mut self, samples: Vec<Sample>) -> (u16, &'static str) {
        if let Some(status) = self.statuses.pop_front().filter(|status| *status != 204) {
            return (status, "");
        }
        let (mut good, mut refusal) = (Vec::new(), None);
        if self
            .rules
            .is_some_and(|rules| samples.len() > rules.most_samples)
        {
            return (413, "");
        }
        for (series, unix, value) in samples {
            let last = self.accepted.get(&series).and_then(|held| held.last());
            match (self.rules, last) {
                (Some(rules), _) if unix < rules.oldest => {
                    refusal = refusal.or(Some(rules.too_old))
                }
                (Some(_), Some(last)) if (last.0, last.1.to_bits()) == (unix, value.to_bits()) => {}
                (Some(_), Some(last)) if unix <= last.0 => {
                    refusal = refusal.or(Some((400, "out of order sample")));
                }
                _ => good.push((series, unix, value)),
            }
        }
        if refusal.is_none() || self.rules.is_some_and(|rules| rules.keeps_the_rest) {
            for (series, unix, value) in good {
                self.accepted.entry(series).or_default().push((unix, value));
            }
        }
        refusal.unwrap_or((204, ""))
    }
}

pub struct Mock {
    pub url: String,
    pub log: Arc<Mutex<Log>>,
}

impl Mock {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/write", listener.local_addr().unwrap());
        let log = Arc::<Mutex<Log>>::default();
        let shared = Arc::clone(&log);
        std::thread::spawn(move || {
            listener
                .incoming()
                .for_each(|stream| answer(&stream.unwrap(), &shared))
        });
        Self { url, log }
    }

    pub fn answer_with(&self, statuses: &[u16]) {
        self.log.lock().statuses = statuses.iter().copied().collect();
    }

    /// Each series' samples as Unix seconds and values, in the order in which they were accepted.
    pub fn series(&self) -> BTreeMap<String, Vec<(i64, f64)>> {
        self.log.lock().accepted.clone()
    }
}

fn decode(body: &[u8]) -> Vec<Sample> {
    let mut all = Vec::new();
    for (_, series) in fields(&snap::raw::Decoder::new().decompress_vec(body).unwrap()) {
        let (mut labels, mut samples) = (Vec::new(), Vec::new());
        for (number, item) in fields(series) {
            if number == 1 {
                let texts: Vec<_> = fields(item)
                    .iter()
                    .map(|(_, text)| str::from_utf8(text).unwrap())
                    .collect();
                labels.push((texts[0], texts[1]));
            } else {
                assert_eq!((item[0], item[9]), (0x09, 0x10));
                let value = f64::from_le_bytes(item[1..9].try_into().unwrap());
                samples.push((varint(&mut &item[10..]) as i64 / 1_000, value));
            }
        }
        assert!(labels.is_sorted_by(|a, b| a.0 < b.0), "{labels:?}");
        let values: Vec<_> = labels.iter().map(|(_, value)| *value).collect();
        let name = values.join(" ");
        all.extend(
            samples
                .into_iter()
                .map(|(unix, value)| (name.clone(), unix, value)),
        );
    }
    all
}

fn answer(mut stream: &TcpStream, log: &Mutex<Log>) {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).unwrap() > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    let mut log = log.lock();
    let (status, words) = log.take(decode(&body));
    log.requests.push((head, body));
    let advice = if status == 429 {
        "Retry-After: 90\r\n"
    } else {
        ""
    };
    write!(
        stream,
        "HTTP/1.1 {status} X\r\n{advice}Content-Length: {}\r\nConnection: close\r\n\r\n{words}",
        words.len()
    )
    .unwrap();
}

fn varint(bytes: &mut &[u8]) -> u64 {
    let length = bytes.iter().position(|byte| *byte < 0x80).unwrap() + 1;
    let digits = bytes.split_off(..length).unwrap();
    digits
        .iter()
        .rev()
        .fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f))
}

fn fields(mut bytes: &[u8]) -> Vec<(u64, &[u8])> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (tag, length) = (varint(&mut bytes), varint(&mut bytes));
        assert_eq!(tag & 7, 2);
        fields.push((tag >> 3, bytes.split_off(..length as usize).unwrap()));
    }
    fields
}
