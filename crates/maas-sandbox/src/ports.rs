//! Ports on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use crate::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(5);

pub fn is_free(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok()
}

/// The first of `count` free ports in a row, from `first` upwards, none of which is in `reserved`.
pub fn find_free(first: u16, count: u16, reserved: &[u16]) -> Result<u16> {
    (first..=u16::MAX - count)
        .find(|&start| (start..start + count).all(|port| !reserved.contains(&port) && is_free(port)))
        .ok_or(Error::NoFreePorts { first, count })
}

pub fn accepts(port: u16) -> bool {
    connect(port).is_ok()
}

/// Whether a GET is answered with 200. Written by hand so that it can be called inside and outside an async runtime.
pub fn answers_ok(port: u16, path: &str, authorization: Option<&str>) -> bool {
    let header = authorization.map(|value| format!("Authorization: {value}\r\n")).unwrap_or_default();
    let request = format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n{header}\r\n");
    first_line(port, &request).is_ok_and(|line| line.split(' ').nth(1) == Some("200"))
}

/// Of the answer to a request.
pub(crate) fn first_line(port: u16, request: &str) -> std::io::Result<String> {
    let mut stream = connect(port)?;
    stream.write_all(request.as_bytes())?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).map(|_| line)
}

fn connect(port: u16) -> std::io::Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), PATIENCE)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    Ok(stream)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taken_and_reserved_ports_are_passed_over() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let taken = listener.local_addr().unwrap().port();
        assert!(find_free(taken - 1, 3, &[]).unwrap() > taken);
        assert!(find_free(taken, 2, &[taken + 2]).unwrap() > taken + 2);
    }

    #[test]
    fn the_search_ends_at_the_last_port() {
        assert!(matches!(find_free(u16::MAX - 1, 4, &[]), Err(Error::NoFreePorts { .. })));
    }
}
