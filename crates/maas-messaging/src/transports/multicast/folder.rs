//! What a root's folder holds: for each message a node named `<bytes>-<sequence number>`, whose data is a version byte
//! and a record. Nodes of other names are left alone.

use std::time::Duration;

use bytes::Bytes;
use zookeeper_client::{self as zk, Client};

use crate::topic::percent_encoded;
use crate::transports::record::{self, Malformed, Reader};
use crate::{Envelope, Error, Result};

const VERSION: u8 = 1;
const MOST_MESSAGE_BYTES: usize = 64 << 10;
/// A message counts as at least this much, so a folder keeps at most 8,192.
const LEAST_COST: usize = 8 << 10;
const MOST_COST: usize = 64 << 20;
/// A publisher trims whenever it has written so much.
pub const COST_BETWEEN_TRIMS: usize = MOST_COST / 8;
/// Requests that are sent without waiting for an answer.
pub const AT_ONCE: usize = 128;

pub fn path(under: &str, root: &str) -> String {
    let is_relative = root == "." || root == "..";
    format!("{under}/{}", percent_encoded(root, |c| is_relative || !c.is_ascii_alphanumeric() && !".-_".contains(c)))
}

pub fn encode(envelope: &Envelope) -> Result<Vec<u8>> {
    let mut data = vec![VERSION];
    record::write(envelope, &mut data);
    if data.len() > MOST_MESSAGE_BYTES {
        return Err(Error::Message(format!(
            "the message has {} bytes with its topic and headers, and multicast carries 64 KiB; use another transport",
            data.len()
        )));
    }
    Ok(data)
}

pub fn decode(data: Vec<u8>) -> Result<Envelope, Malformed> {
    if data.first() != Some(&VERSION) || data.len() > MOST_MESSAGE_BYTES {
        return Err(Malformed);
    }
    let record = Bytes::from(data).slice(1..);
    let mut reader = Reader::new(&record);
    reader.read().ok().filter(|_| reader.is_at_end()).ok_or(Malformed)
}

pub fn cost(bytes: usize) -> usize {
    bytes.clamp(LEAST_COST, MOST_MESSAGE_BYTES)
}

/// ZooKeeper appends the number. With the size in the name, a listing tells how much the folder holds.
pub fn node_prefix(folder: &str, data: &[u8]) -> String {
    format!("{folder}/{}-", data.len())
}

pub fn holds(folder: &str, node: &str) -> bool {
    node.strip_prefix(folder).and_then(|rest| number_and_cost(rest.strip_prefix('/')?)).is_some()
}

fn number_and_cost(name: &str) -> Option<(i64, usize)> {
    let (bytes, number) = name.split_once('-')?;
    Some((number.parse().ok()?, cost(bytes.parse().ok()?)))
}

/// Deletes the messages that are too old or too many. Any number of participants may do so at once.
pub async fn trim(client: &Client, folder: &str, retention: Duration) -> Result<(), zk::Error> {
    let names = client.list_children(folder).await?;
    let mut nodes: Vec<_> =
        names.iter().filter_map(|name| Some((number_and_cost(name)?, format!("{folder}/{name}")))).collect();
    if nodes.is_empty() {
        return Ok(());
    }
    nodes.sort_unstable();
    let mut total = 0;
    let is_too_much = |((_, cost), _): &((i64, usize), String)| {
        total += cost;
        total > MOST_COST
    };
    let mut first_kept = nodes.iter().rposition(is_too_much).map_or(0, |last| last + 1);

    // The server's own time, since a participant whose clock is ahead would delete what nobody has read.
    let oldest_kept = client.set_data(folder, &[], None).await?.mtime - retention.as_millis() as i64;
    let mut young = nodes.len();
    while first_kept < young {
        let middle = first_kept.midpoint(young);
        match client.check_stat(&nodes[middle].1).await? {
            Some(stat) if stat.ctime >= oldest_kept => young = middle,
            _ => first_kept = middle + 1,
        }
    }

    for some in nodes[..first_kept].chunks(AT_ONCE) {
        for deletion in some.iter().map(|(_, node)| client.delete(node, None)).collect::<Vec<_>>() {
            match deletion.await {
                Ok(()) | Err(zk::Error::NoNode | zk::Error::NotEmpty) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}
