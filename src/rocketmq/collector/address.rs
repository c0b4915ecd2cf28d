//! The addresses that name servers list, as Java writes them.

use std::net::{Ipv6Addr, SocketAddr};

/// `HOST:PORT` in a form that this host's resolver takes.
///
/// Java appends the name of the broker's interface to any IPv6 address, with or without brackets:
/// `2001:db8:0:0:0:0:0:1%eth0:10911`. That name means nothing on another host, so it is dropped,
/// except from a link-local address, which cannot be reached without one.
pub(super) fn resolvable(listed: &str) -> String {
    let Some((host, port)) = listed.rsplit_once(':') else {
        return listed.to_owned();
    };
    // Java keeps the spaces after a value in broker.conf, so some can stand before the port.
    let host = host.trim();
    let bare = host.trim_start_matches('[').trim_end_matches(']');
    let ip = bare.split_once('%').map_or(bare, |(ip, _)| ip);
    match (ip.parse::<Ipv6Addr>(), port.parse()) {
        // The resolver looks an interface up by its name only if there are no brackets.
        (Ok(ip), Ok(_)) if ip.is_unicast_link_local() => format!("{bare}:{port}"),
        (Ok(ip), Ok(port)) => SocketAddr::new(ip.to_canonical(), port).to_string(),
        _ => format!("{host}:{port}"),
    }
}
