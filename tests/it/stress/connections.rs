//! More clients than the server serves at once.

use std::process::Command;

use tempfile::TempDir;

use super::client::{Client, post_head};
use crate::program::{Server, command};

const PUT: &str = "{\"op\":\"put\",\"topic\":\"t\"}\n";

fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n")
}

/// A server that may have `files` open, in a test that may open what it needs.
fn server(files: u64) -> (Server, TempDir) {
    rlimit::increase_nofile_limit(16_384).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let plain = command(
        &folder.path().join("stats.redb"),
        &["serve", "--listen", "0"],
    );
    let mut limited = Command::new("sh");
    limited.args(["-c", &format!("ulimit -n {files} && exec \"$@\""), "sh"]);
    limited.arg(plain.get_program()).args(plain.get_args());
    limited.env_clear().env("PATH", "/usr/bin:/bin");
    (Server::spawn(limited), folder)
}

fn begin(server: &Server, request: &str) -> Client {
    let mut client = Client::connect(&server.url);
    client.send(request).unwrap();
    client
}

#[track_caller]
fn assert_probes_pass(server: &Server) {
    for path in ["/live", "/health", "/health?from=probe"] {
        assert_eq!(begin(server, &get(path)).answer().unwrap().0, 200);
    }
}

/// The uploads end only after the probes, so a probe that waited for them would make one time out.
#[test]
fn probes_are_answered_while_every_connection_is_in_the_middle_of_a_request() {
    let (server, _folder) = server(2_048);
    let mut clients: Vec<_> = (0..1_000)
        .map(|n| begin(&server, &post_head(&n.to_string(), PUT.len())))
        .collect();
    assert_probes_pass(&server);
    for client in &mut clients {
        client.send(PUT).unwrap();
    }
    for client in &mut clients {
        assert_eq!(client.answer().unwrap().0, 200);
    }
    assert_eq!(server.json("/api/v1/baselines")["put"]["now"], 1_000);
}

/// No client is idle for long enough to time out, so only being closed for others can end it.
#[test]
fn keep_alive_clients_that_never_leave_make_room_for_others() {
    let (server, _folder) = server(2_048);
    let mut clients: Vec<_> = (0..900).map(|_| begin(&server, &get("/live"))).collect();
    clients.retain_mut(|client| client.answer().is_ok());
    assert_eq!(clients.len(), 900);
    let deadline = std::time::Instant::now() + super::AGES;
    std::thread::scope(|scope| {
        let others = scope.spawn(|| {
            assert_probes_pass(&server);
            assert_eq!(server.post(PUT).0, 200);
        });
        while !others.is_finished() && std::time::Instant::now() < deadline {
            clients
                .retain_mut(|client| client.send(&get("/live")).is_ok() && client.answer().is_ok());
        }
        assert!(others.is_finished());
    });
}

#[test]
fn probes_are_answered_when_clients_outnumber_the_file_descriptors() {
    let upload = post_head("k", PUT.len());
    let long_head = format!("GET /live HTTP/1.1\r\nCookie: {}", "x".repeat(5_000));
    for start in [
        "",
        "GET /live HT",
        &long_head,
        &get("/api/v1/stats"),
        &upload,
    ] {
        let (server, _folder) = server(128);
        let mut under_way = begin(
            &server,
            &post_head("first", PUT.len()).replace("\r\n\r\n", "\r\nExpect: 100-continue\r\n\r\n"),
        );
        assert_eq!(under_way.answer().unwrap().0, 100);
        let _clients: Vec<_> = (0..250).map(|_| begin(&server, start)).collect();
        assert_probes_pass(&server);
        under_way.send(PUT).unwrap();
        assert_eq!(under_way.answer().unwrap().0, 200, "{start}");
    }
}
