//! A remote-write receiver on loopback, which gives every request the same answer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::program::Server;

pub struct Receiver {
    pub url: String,
    heads: mpsc::Receiver<String>,
}

impl Receiver {
    /// The body of each answer is the head of its request, as a careless gateway's might be.
    pub fn start(status: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/write", listener.local_addr().unwrap());
        let (sender, heads) = mpsc::channel();
        std::thread::spawn(move || {
            listener
                .incoming()
                .filter_map(|stream| answer(&stream.ok()?, status).ok())
                .try_for_each(|head| sender.send(head))
        });
        Self { url, heads }
    }

    /// Waits for the head of the next request.
    pub fn next_head(&self) -> String {
        self.heads.recv_timeout(Duration::from_secs(180)).unwrap()
    }
}

fn answer(mut stream: &TcpStream, status: u16) -> io::Result<String> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)])?;
    write!(
        stream,
        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{head}",
        head.len()
    )?;
    Ok(head)
}

/// Records a put in a minute that is closed, so that the next server has samples to send at once.
pub fn leave_backlog(db: &std::path::Path) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let event = format!(r#"{{"op":"put","topic":"t","ts":{}}}"#, now.as_secs() - 300);
    assert_eq!(Server::start(db, &[]).post(&event).0, 200);
}
