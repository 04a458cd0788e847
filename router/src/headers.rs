//! The headers that the router adds and removes.

use http::{HeaderMap, HeaderName, HeaderValue, header::CONNECTION};

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

/// The client's own, if it is fit for a log, or else a new one.
pub fn request_id(headers: &HeaderMap) -> HeaderValue {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(byte);
    let given =
        headers.get(REQUEST_ID).filter(|id| (1..=128).contains(&id.len()) && id.as_bytes().iter().all(is_plain));
    given.cloned().unwrap_or_else(|| {
        let id = format!("{:032x}", u128::from_le_bytes(oml_api::crypto::random()));
        id.try_into().expect("digits are a header's value")
    })
}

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
