//! A network link to a server on loopback, which a test can cut or slow down.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub struct Link {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_down: bool,
    /// The speed towards the server, if it is limited.
    bytes_per_second: Option<f64>,
    clients: Vec<TcpStream>,
}

impl Link {
    pub fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = link.state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || relay(client, port, &state));
            }
        });
        link
    }

    /// A link that is down closes every connection.
    pub fn set_down(&self, is_down: bool) {
        let mut state = self.state.lock();
        state.is_down = is_down;
        for client in state.clients.drain(..) {
            _ = client.shutdown(Shutdown::Both);
        }
    }

    pub fn limit_uploads(&self, bytes_per_second: f64) {
        self.state.lock().bytes_per_second = Some(bytes_per_second);
    }
}

fn relay(mut client: TcpStream, port: u16, state: &Mutex<State>) -> std::io::Result<()> {
    if state.lock().is_down {
        return Ok(());
    }
    state.lock().clients.push(client.try_clone()?);
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut from_server = server.try_clone()?;
    let mut to_client = client.try_clone()?;
    std::thread::spawn(move || {
        _ = std::io::copy(&mut from_server, &mut to_client);
        to_client.shutdown(Shutdown::Both)
    });
    let mut buffer = [0; 16_384];
    while let Ok(length @ 1..) = client.read(&mut buffer) {
        let bytes_per_second = state.lock().bytes_per_second.unwrap_or(f64::INFINITY);
        std::thread::sleep(Duration::from_secs_f64(length as f64 / bytes_per_second));
        server.write_all(&buffer[..length])?;
    }
    server.shutdown(Shutdown::Both)
}
