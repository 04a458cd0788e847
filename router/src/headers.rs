//! The headers that the router removes.

use http::{HeaderMap, HeaderName, header::CONNECTION};

/// Whether it belongs to one connection, and so is not forwarded (RFC 9110, section 7.6.1).
fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "expect"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "proxy-connection"
            | "te"
            | "trailer"
            | "transfer-encoding"
            | "upgrade"
    )
}

pub fn strip_hop_by_hop(headers: &mut HeaderMap) {
    let named = headers.get_all(CONNECTION).iter().flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let named = named.filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok());
    let doomed: Vec<_> = headers.keys().filter(|name| is_hop_by_hop(name)).cloned().chain(named).collect();
    for name in doomed {
        headers.remove(name);
    }
}
