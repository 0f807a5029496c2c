//! Headers that describe one connection, and so must not travel on to the next.

use http::header::{self, HeaderMap, HeaderName};

/// Removes the standard hop-by-hop headers and those that `Connection` names.
pub fn remove(headers: &mut HeaderMap) {
    // Most messages have none, and then this neither allocates nor hashes.
    let mut names: Vec<HeaderName> = headers.keys().filter(|name| is_standard(name)).cloned().collect();
    if names.is_empty() {
        return;
    }
    let lists = headers.get_all(header::CONNECTION).iter();
    let listed = lists.flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
    names.extend(listed.flat_map(|name| HeaderName::from_bytes(name.trim_ascii())));
    for name in names {
        headers.remove(name);
    }
}

fn is_standard(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_end_to_end_headers_stay() {
        let sent = [
            ("connection", "X-One ,, not a name"),
            ("connection", "x-two"),
            ("x-one", "1"),
            ("x-two", "2"),
            ("x-two", "again"),
            ("upgrade", "websocket"),
            ("x-version", "v2"),
        ];
        let mut headers = sent.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();

        remove(&mut headers);

        assert_eq!(headers.keys().collect::<Vec<_>>(), ["x-version"]);
    }
}
