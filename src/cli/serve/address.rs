//! Addresses and host names in flags.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use crate::error::{Error, Quoted, Result};

/// Reads `HOST:PORT`, or a port alone, which is on loopback.
pub(super) fn resolve(flag: &str, text: &str) -> Result<Vec<SocketAddr>> {
    let found = match text.parse::<u16>() {
        Ok(port) => ("127.0.0.1", port).to_socket_addrs(),
        Err(_) => text.to_socket_addrs(),
    };
    found.map(Iterator::collect).map_err(|cause| {
        Error::invalid(format!(
            "{flag}: {} is not an address ({cause}); give HOST:PORT, such as 127.0.0.1:7810",
            Quoted(text)
        ))
    })
}

pub(super) fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

pub(super) fn is_host_name(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
    !text.is_empty() && text.bytes().all(is_plain)
}

pub(super) fn cannot_listen(flag: &str, text: &str, cause: io::Error) -> Error {
    let cause = format!("{cause}; choose another address with {flag}");
    Error::io(format_args!("listen on {}", Quoted(text)), cause)
}
