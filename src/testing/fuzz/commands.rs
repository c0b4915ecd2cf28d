//! The fuzzing entry points for what an operator gives a server: its configuration and its commands.

use std::io::Write;
use std::time::Duration;

use super::export::{Silent, assert_sound, new_store};
use crate::cli::config::Config;
use crate::cli::control::Request;

/// A configuration file is read, or refused with its name.
pub fn config(bytes: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    if let Err(error) = Config::read(file.path()) {
        let name = file.path().display().to_string();
        assert!(error.to_string().contains(&name), "{error}");
    }
}

/// A request on the server's socket leaves a sound store, whether or not it is refused.
pub fn control(bytes: &[u8]) {
    let Ok(request) = serde_json::from_slice::<Request>(bytes) else {
        return;
    };
    let store = new_store();
    let broker = store.broker("a").unwrap();
    broker.put("orders", 3, 300);
    broker.get("orders", "billing", 2, 200);
    store.flush(Duration::from_secs(60)).unwrap();
    let copy = ("copy".to_owned(), tempfile::tempfile().unwrap());
    let _ = request.carry_out(&store, vec![copy], &Silent);
    assert_sound(&store);
}
