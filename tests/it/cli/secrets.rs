//! Tokens, passwords and keys, as people save them and as supervisors pass them.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{assert_refused, place, words};
use crate::program::{Server, agent, command, run};
use crate::receiver::{Receiver, leave_backlog};

/// A text as various editors and shells would save it.
fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        format!("\n{text}\n \n").into(),
        windows.clone().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ]
}

fn serve(db: &Path, flags: &str) -> Command {
    command(db, &words(format!("serve --listen 0 {flags}").trim()))
}

#[track_caller]
fn assert_guarded(server: &Server, token: &str) {
    assert_eq!(server.get("/api/v1/stats").0, 401);
    let request = agent().get(format!("{}/api/v1/stats", server.url));
    let response = request.header("Authorization", format!("Bearer {token}"));
    assert_eq!(response.call().unwrap().status(), 200);
}

#[test]
fn every_secret_file_is_read_however_it_was_saved() {
    let (folder, db) = place();
    let (token, keys) = (folder.path().join("token"), folder.path().join("keys"));
    // It stands in for a name server, which the collector may call.
    let name_server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for (token_form, keys_form) in saved_forms("hunter2").iter().zip(saved_forms("me\nmine")) {
        fs::write(&token, token_form).unwrap();
        fs::write(&keys, keys_form).unwrap();
        let flags = format!(
            "--zone UTC --token-file {} --collect {} --collect-key-file {}",
            token.display(),
            name_server.local_addr().unwrap(),
            keys.display()
        );
        assert_guarded(&Server::spawn(serve(&db, &flags)), "hunter2");
    }
}

#[test]
fn a_receiver_gets_the_secret_alone_however_it_was_saved() {
    let (folder, db) = place();
    leave_backlog(&db);
    let file = folder.path().join("secret");
    let basic = "--remote-write-user me --remote-write-password-file";
    for (flag, secret, expected) in [
        (basic, "pä ss ", "Basic bWU6cMOkIHNzIA=="),
        (basic, "x", "Basic bWU6eA=="),
        ("--remote-write-token-file", "hunter2 ", "Bearer hunter2"),
    ] {
        for form in saved_forms(secret) {
            fs::write(&file, &form).unwrap();
            let receiver = Receiver::start(200);
            let flags = format!("--remote-write {} {flag} {}", receiver.url, file.display());
            let _server = Server::spawn(serve(&db, &flags));
            let head = receiver.next_head();
            assert!(
                head.contains(&format!(": {expected}\r\n")),
                "{form:?}: {head}"
            );
        }
    }
}

#[test]
fn a_password_in_a_variable_loses_the_mark_and_line_end_of_its_file() {
    let (_folder, db) = place();
    leave_backlog(&db);
    let receiver = Receiver::start(200);
    let flags = format!("--remote-write {} --remote-write-user me", receiver.url);
    let mut serve = serve(&db, &flags);
    serve.env("BROKERSTATS_REMOTE_WRITE_PASSWORD", "\u{feff}x\r");
    let _server = Server::spawn(serve);
    assert!(receiver.next_head().contains(": Basic bWU6eA==\r\n"));
}

#[test]
fn a_file_that_is_not_one_secret_is_refused_without_being_shown() {
    let (folder, db) = place();
    let (file, receiver) = (folder.path().join("secret"), Receiver::start(200));
    // The bad address ends a server that takes the file, so that the test fails and does not hang.
    let line = format!(
        "serve --listen nowhere --remote-write {} --remote-write-user me --remote-write-password-file {}",
        receiver.url,
        file.display()
    );
    for (bytes, cause) in [
        (&b""[..], "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        (b"\xff\xfe", "is empty"),
        (b"me\nhush\n", "has 2 lines"),
        (b"h\0u\0s\0h\0", "UTF-8"),
        (b"hush\xe4", "UTF-8"),
        (&b"hush".repeat(5_000), "is over"),
    ] {
        fs::write(&file, bytes).unwrap();
        let finished = run(&db, &words(&line));
        assert_refused(&finished, 2, cause);
        assert!(!finished.err.contains("hush"), "{finished:?}");
    }
}

#[test]
fn a_systemd_credential_guards_the_api_although_the_line_that_names_it_was_dropped() {
    let (folder, db) = place();
    let start = |flags, token: Option<&str>| {
        let mut serve = serve(&db, flags);
        serve.env("CREDENTIALS_DIRECTORY", folder.path());
        serve.envs(token.map(|token| ("BROKERSTATS_TOKEN", token)));
        Server::spawn(serve)
    };
    assert_eq!(start("", None).get("/api/v1/stats").0, 200);
    fs::write(folder.path().join("token"), "from-systemd\n").unwrap();
    assert_guarded(&start("", None), "from-systemd");
    assert_guarded(&start("", Some("named")), "named");
    assert_eq!(start("--no-auth", None).get("/api/v1/stats").0, 200);
}

#[test]
fn a_token_or_key_that_is_empty_or_was_not_expanded_stops_the_server() {
    let (_folder, db) = place();
    let refusal = |variable: &str, value: &str| {
        // The bad zone ends a server that takes the value, so that the test fails and does not hang.
        let mut serve = serve(&db, "--remoting 0 --zone Mars/Olympus");
        serve.env("BROKERSTATS_REMOTING_ACCESS_KEY", "me");
        serve.env("BROKERSTATS_REMOTING_SECRET_KEY", "mine");
        let output = serve.env(variable, value).output().unwrap();
        assert!(!output.status.success() && !db.exists());
        String::from_utf8(output.stderr).unwrap()
    };
    for value in [
        "",
        " ",
        "\"\"",
        "$TOKEN",
        "${token}",
        "\"${TOKEN:-}\"",
        "$(API_TOKEN)",
        "%TOKEN%",
        "{{.Values.token}}",
        "%d/token",
        "${CREDENTIALS_DIRECTORY}/token",
        "null",
    ] {
        for variable in ["BROKERSTATS_TOKEN", "BROKERSTATS_REMOTING_SECRET_KEY"] {
            let message = refusal(variable, value);
            assert!(message.contains(variable), "{value}: {message}");
        }
        let message = refusal("BROKERSTATS_TOKEN_FILE", value);
        assert!(message.contains("token"), "{value}: {message}");
    }
    for token in ["$ecret", "$2b$10$abc/def", "%41x%", "{a}", "/base64+=="] {
        let message = refusal("BROKERSTATS_TOKEN", token);
        assert!(message.contains("Mars/Olympus"), "{token}: {message}");
    }
}
