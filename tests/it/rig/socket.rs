//! A WebSocket server on loopback, with or without TLS.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_tungstenite::tungstenite::{self, Message};
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

const TLS_HANDSHAKE_BYTE: u8 = 0x16;

/// It answers a message such as `0:접수 900:끝` with each text after that many milliseconds. In a text, `#` becomes a
/// number that is new each time, and the text `close` closes the socket. It sends a binary message back reversed.
pub struct ScriptedSocket {
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
}

impl ScriptedSocket {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), connections: Arc::default() };
        let connections = server.connections.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                connections.fetch_add(1, Ordering::Relaxed);
                std::thread::spawn(move || {
                    let mut first_byte = [0];
                    stream.peek(&mut first_byte).ok()?;
                    if first_byte == [TLS_HANDSHAKE_BYTE] {
                        serve(StreamOwned::new(ServerConnection::new(TLS_CONFIG.clone()).ok()?, stream))
                    } else {
                        serve(stream)
                    }
                });
            }
        });
        server
    }

    pub fn connection_count(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

/// The certificate must stay the same, because the browser connects again once it has accepted one.
static TLS_CONFIG: LazyLock<Arc<ServerConfig>> = LazyLock::new(|| {
    let certified = rcgen::generate_simple_self_signed(["socket.test".to_owned()]).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certified.cert.into()], certified.signing_key.into());
    Arc::new(config.unwrap())
});

fn serve(stream: impl Read + Write) -> Option<()> {
    static NUMBER: AtomicUsize = AtomicUsize::new(1);
    let mut socket = tungstenite::accept(stream).ok()?;
    loop {
        let script = match socket.read().ok()? {
            Message::Text(script) => script,
            Message::Binary(bytes) => {
                socket.send(Message::binary(Vec::from_iter(bytes.iter().rev().copied()))).ok()?;
                continue;
            }
            _ => continue,
        };
        for (delay, text) in script.split(' ').filter_map(|part| part.split_once(':')) {
            std::thread::sleep(Duration::from_millis(delay.parse().unwrap()));
            match text {
                "close" => socket.close(None).ok()?,
                _ => socket.send(text.replace('#', &NUMBER.fetch_add(1, Ordering::Relaxed).to_string()).into()).ok()?,
            }
        }
    }
}
