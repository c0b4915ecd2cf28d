//! The socket side of a scripted server: what it hears, and the ways in which it fails.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};

use super::frame::Request;

#[derive(Debug, Default)]
pub struct Line {
    /// Every request heard, answered or not.
    pub requests: Vec<Request>,
    /// Requests with this code are never answered.
    pub hangs_at: Option<i64>,
    /// A request with this code ends its connection.
    pub hangs_up_at: Option<i64>,
    /// Any request ends its connection. The port stays ours, so that no other test gets it.
    pub is_down: bool,
    pub delay: Duration,
    /// The most requests that have arrived together.
    pub most_in_flight: usize,
    connections: Vec<TcpStream>,
    is_stopped: bool,
}

impl Line {
    pub fn heard(&self, code: i64) -> usize {
        let requests = self.requests.iter();
        requests.filter(|request| request.code == code).count()
    }

    pub fn hang_up(&mut self) {
        for connection in self.connections.drain(..) {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

#[derive(Debug)]
pub(super) struct Server {
    pub address: SocketAddr,
    line: Arc<Mutex<Line>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Vec<u8> + Clone + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, line) = (listener.local_addr().unwrap(), Arc::default());
        let shared: Arc<Mutex<Line>> = Arc::clone(&line);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let mut line = shared.lock();
                if line.is_stopped {
                    break;
                }
                line.connections.push(stream.try_clone().unwrap());
                let (line, answer) = (Arc::clone(&shared), answer.clone());
                thread::spawn(move || {
                    let _ = converse(&stream, &line, answer);
                    let _ = stream.shutdown(Shutdown::Both);
                });
            }
        });
        Self { address, line }
    }

    pub fn line(&self) -> MutexGuard<'_, Line> {
        self.line.lock()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let mut line = self.line();
        line.is_stopped = true;
        line.hang_up();
        // Wakes the listener, which cannot let go of the port until the lock is free.
        let _ = TcpStream::connect(self.address);
    }
}

/// Requests that arrive together are answered last first, as a pool of threads might.
fn converse(
    mut stream: &TcpStream,
    line: &Mutex<Line>,
    answer: impl Fn(&Request) -> Vec<u8>,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut pending, mut chunk) = (Vec::new(), vec![0; 1 << 16]);
    loop {
        match stream.read(&mut chunk)? {
            0 => return Ok(()),
            length => pending.extend_from_slice(&chunk[..length]),
        }
        let mut rest = &pending[..];
        let mut requests = Vec::from_iter(std::iter::from_fn(|| Request::take(&mut rest)));
        pending = rest.to_vec();
        let delay = {
            let mut line = line.lock();
            line.requests.extend_from_slice(&requests);
            line.most_in_flight = line.most_in_flight.max(requests.len());
            let is_last = |request: &Request| line.hangs_up_at == Some(request.code);
            if line.is_down || requests.iter().any(is_last) {
                return Ok(());
            }
            requests.retain(|request| line.hangs_at != Some(request.code));
            line.delay
        };
        thread::sleep(delay);
        let replies = Vec::from_iter(requests.iter().rev().map(&answer));
        stream.write_all(&replies.concat())?;
    }
}
