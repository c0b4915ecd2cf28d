//! An HTTP client that keeps to one connection, and can stop halfway through anything.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use super::AGES;

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn connect(url: &str) -> Self {
        let stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(AGES)).unwrap();
        stream.set_write_timeout(Some(AGES)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn send(&mut self, text: &str) -> io::Result<()> {
        self.0.get_mut().write_all(text.as_bytes())
    }

    /// The status and body of the next answer, which must declare its length.
    pub fn answer(&mut self) -> io::Result<(u16, String)> {
        let status = self.line()?.split(' ').nth(1).unwrap().parse().unwrap();
        let mut length = 0;
        loop {
            match self.line()?.split_once(": ") {
                Some(("content-length", value)) => length = value.trim().parse().unwrap(),
                Some(_) => {}
                None => break,
            }
        }
        let mut body = vec![0; length];
        self.0.read_exact(&mut body)?;
        Ok((status, String::from_utf8(body).unwrap()))
    }

    pub fn post(&mut self, key: &str, events: &str) -> io::Result<(u16, String)> {
        self.send(&post_head(key, events.len()))?;
        self.send(events)?;
        self.answer()
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        match line.ends_with('\n') {
            true => Ok(line),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }
}

pub fn post_head(key: &str, length: usize) -> String {
    format!(
        "POST /api/v1/events HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: {key}\r\n\
         Content-Type: application/x-ndjson\r\nContent-Length: {length}\r\n\r\n"
    )
}
