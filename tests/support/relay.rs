//! Carries a loopback port to a socket file, which unlike a port can be reached across network namespaces.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::net::{TcpListener, UnixStream};
use tokio::task::{JoinHandle, JoinSet};

pub struct Relay {
    pub port: u16,
    connections: Arc<Mutex<JoinSet<()>>>,
    accepting: JoinHandle<()>,
}

impl Relay {
    pub async fn start(socket_file: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let connections = Arc::new(Mutex::new(JoinSet::new()));
        let accepted = Arc::clone(&connections);
        let accepting = tokio::spawn(async move {
            while let Ok((mut outside, _)) = listener.accept().await {
                let socket_file = socket_file.clone();
                accepted.lock().unwrap().spawn(async move {
                    outside.set_nodelay(true).ok();
                    if let Ok(mut inside) = UnixStream::connect(socket_file).await {
                        tokio::io::copy_bidirectional(&mut outside, &mut inside).await.ok();
                    }
                });
            }
        });
        Self { port, connections, accepting }
    }

    /// Closes the open connections. New ones are still accepted.
    pub async fn drop_connections(&self) {
        let mut open = std::mem::take(&mut *self.connections.lock().unwrap());
        open.shutdown().await;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}
