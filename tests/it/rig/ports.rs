//! Ports that no other test can take.
//!
//! To bind port 0 and close the socket again is not a safe way to get a port. Tests run side by side, and the system
//! may give that port to the next server that asks for any.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::path::Path;

use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::server::RUNTIME;

/// A port that refuses connections. It is one end of an open connection, so no server can bind it.
pub struct ClosedPort {
    pub port: u16,
    _connection: (TcpListener, TcpStream),
}

impl ClosedPort {
    pub fn hold() -> Self {
        RUNTIME.block_on(async {
            let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
            let listener = TcpListener::bind(any_port).await.unwrap();
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind(any_port).unwrap();
            let stream = socket.connect(listener.local_addr().unwrap()).await.unwrap();
            Self { port: stream.local_addr().unwrap().port(), _connection: (listener, stream) }
        })
    }
}

/// Neither Linux nor macOS gives these ports to a program that asks for any port.
const RESERVABLE_PORTS: Range<u16> = 20_000..20_500;

/// A free port for a server that must be told its port. A lock on a file keeps the other tests away from it.
pub struct ReservedPort {
    pub port: u16,
    _lock: File,
}

impl ReservedPort {
    pub fn reserve() -> Self {
        let locks = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ports");
        std::fs::create_dir_all(&locks).unwrap();
        for port in RESERVABLE_PORTS {
            let lock = File::create(locks.join(port.to_string())).unwrap();
            if lock.try_lock().is_ok() && std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok() {
                return Self { port, _lock: lock };
            }
        }
        panic!("no port in {RESERVABLE_PORTS:?} is free");
    }
}

/// Returns a port that accepts each connection and closes it at once, as some firewalls do.
pub fn dropping_port() -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    port
}
