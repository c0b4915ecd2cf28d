//! A receiver on loopback that decodes what it gets, and holds it to the specification.

use std::collections::{BTreeMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

#[derive(Default)]
pub struct Log {
    /// The statuses of the next answers; after them, 204.
    pub statuses: VecDeque<u16>,
    /// The head and the body of every request.
    pub requests: Vec<(String, Vec<u8>)>,
    /// The bodies that were accepted.
    accepted: Vec<Vec<u8>>,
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
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for body in &self.log.lock().accepted {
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
                all.entry(values.join(" ")).or_default().extend(samples);
            }
        }
        all
    }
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
    let status = log.statuses.pop_front().unwrap_or(204);
    log.accepted.extend((status == 204).then(|| body.clone()));
    log.requests.push((head, body));
    let advice = if status == 429 {
        "Retry-After: 90\r\n"
    } else {
        ""
    };
    write!(
        stream,
        "HTTP/1.1 {status} X\r\n{advice}Content-Length: 0\r\nConnection: close\r\n\r\n"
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
