//! The real program, made to die if it takes too much memory.

use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::program;

pub const MEMORY_CAP: u64 = 256 << 20;

/// Unlike `eprintln!`, this is shown even though the test passes.
pub fn warn(warning: &str) {
    let _ = writeln!(std::io::stderr(), "WARNING: {warning}");
}

/// As [`program::command`], with at most `cap` bytes of heap and stacks.
pub fn capped(cap: u64, db: &Path, arguments: &[&str]) -> Command {
    let prlimit = || {
        let mut command = Command::new("prlimit");
        command.arg(format!("--data={cap}")).stdin(Stdio::null());
        command
    };
    let mut plain = program::command(db, arguments);
    // Stacks count against the cap, so their number must not follow the host's cores.
    plain.env("TOKIO_WORKER_THREADS", "2");
    if !prlimit().arg("true").status().is_ok_and(|it| it.success()) {
        warn("prlimit is missing or failed, so MEMORY IS NOT BEING CHECKED");
        return plain;
    }
    let mut command = prlimit();
    command.arg(plain.get_program()).args(plain.get_args());
    for (name, value) in plain.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

/// Runs a command that must succeed, and gives its output to `read`.
pub fn run_within<T: Send>(
    cap: u64,
    db: &Path,
    line: &str,
    read: impl FnOnce(&mut dyn Read) -> T + Send,
) -> T {
    let mut command = capped(cap, db, &Vec::from_iter(line.split(' ')));
    let (began, mut peak) = (Instant::now(), None);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut output = child.stdout.take().unwrap();
    thread::scope(|scope| {
        let reader = scope.spawn(move || read(&mut output));
        while child.try_wait().unwrap().is_none() {
            peak = peak.max(peak_mib(&child));
            thread::sleep(Duration::from_millis(2));
        }
        assert!(child.wait().unwrap().success(), "{line}");
        print_peak(&format!("{line}, {:.1?}", began.elapsed()), peak);
        reader.join().unwrap()
    })
}

pub fn ask_within(cap: u64, db: &Path, line: &str) -> Value {
    run_within(cap, db, &format!("{line} --format json"), |out| {
        serde_json::from_reader(BufReader::new(out)).unwrap()
    })
}

/// The most that a running process has had resident, where `/proc` tells.
pub fn peak_mib(child: &Child) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
    let peak = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(peak.parse::<u64>().ok()?.div_ceil(1_024))
}

pub fn print_peak(what: &str, mib: Option<u64>) {
    match mib {
        Some(mib) => println!("{what}: peak {mib} MiB"),
        None => println!("{what}: peak not measured"),
    }
}
