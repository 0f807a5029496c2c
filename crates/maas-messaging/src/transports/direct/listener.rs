//! A port that consumers share. Each connection's hello says whose it is.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::{debug, warn};

use super::frame::{self, Kind, MOST_HELLO_BYTES};
use super::settings::Settings;
use crate::transport::task::Task;
use crate::{Error, Result};

const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_HELLOS_AT_ONCE: usize = 1_024;

type Doors = Arc<Mutex<HashMap<Vec<u8>, mpsc::Sender<TcpStream>>>>;

/// By the address asked for, so that an instance can take over the fixed port of the one that it replaces.
#[derive(Default)]
pub struct Listeners(tokio::sync::Mutex<HashMap<SocketAddr, Weak<Listener>>>);

pub struct Listener {
    pub port: u16,
    doors: Doors,
    _accepting: Task,
}

impl Listeners {
    pub async fn open(&self, settings: &Settings) -> Result<Arc<Listener>> {
        let (mut all, address) = (self.0.lock().await, SocketAddr::new(settings.listen, settings.port));
        if let Some(listener) = all.get(&address).and_then(Weak::upgrade) {
            return Ok(listener);
        }
        let refusal =
            |error| Error::Refused(format!("cannot listen on {address}: {error}; change the property listen or port"));
        let mut bound = TcpListener::bind(address).await;
        if bound.is_err() && all.contains_key(&address) {
            // Our own last listener closes a moment after it is dropped.
            sleep(Duration::from_millis(100)).await;
            bound = TcpListener::bind(address).await;
        }
        let (socket, doors) = (bound.map_err(refusal)?, Doors::default());
        let port = socket.local_addr().map_err(refusal)?.port();
        let listener =
            Arc::new(Listener { port, _accepting: Task::spawn(|_| accept(socket, Arc::clone(&doors))), doors });
        all.insert(address, Arc::downgrade(&listener));
        Ok(listener)
    }
}

impl Listener {
    /// The connections that ask for this consumer, until the receiver is dropped.
    pub fn door(&self, consumer: &str) -> mpsc::Receiver<TcpStream> {
        let (mut doors, (door, connections)) = (self.doors.lock(), mpsc::channel(16));
        doors.retain(|_, door| !door.is_closed());
        doors.insert(consumer.into(), door);
        connections
    }
}

async fn accept(socket: TcpListener, doors: Doors) {
    let mut greeting = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = greeting.join_next() => {}
            accepted = socket.accept(), if greeting.len() < MOST_HELLOS_AT_ONCE => match accepted {
                Ok((stream, _)) => drop(greeting.spawn(timeout(HELLO_TIMEOUT, show_in(stream, Arc::clone(&doors))))),
                Err(error) => {
                    // Most likely out of file descriptors, which trying again at once would not change.
                    warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(250)).await;
                }
            },
        }
    }
}

async fn show_in(mut stream: TcpStream, doors: Doors) {
    let door = match frame::read(&mut stream, MOST_HELLO_BYTES).await {
        Ok(Some((Kind::Hello, consumer))) => doors.lock().get(&*consumer).cloned(),
        _ => None,
    };
    match door {
        Some(door) => drop(door.send(stream).await),
        None => debug!(peer = ?stream.peer_addr().ok(), "closing a connection that asks for no consumer here"),
    }
}
