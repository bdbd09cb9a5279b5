//! Waiting on conditions, and ports for programs that cannot pick their own.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::sync::Mutex;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Polls `check` until it gives a value. Panics with `what` after a minute.
pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let polling = async {
        loop {
            if let Some(value) = check().await {
                return value;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.unwrap_or_else(|_| panic!("waited {PATIENCE:?} for {what}"))
}

/// A loopback TCP port that no other test gets while this process lives, so a program may restart on it.
pub fn free_port() -> u16 {
    // Holding the UDP port of the same number reserves it against other test processes too.
    static RESERVED: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());

    for _ in 0..1000 {
        // Below the ephemeral range, where the kernel could hand the port to any outgoing connection.
        let address = (Ipv4Addr::LOCALHOST, fastrand::u16(15_000..30_000));
        if let Ok(reservation) = UdpSocket::bind(address)
            && TcpListener::bind(address).is_ok()
        {
            RESERVED.lock().unwrap().push(reservation);
            return address.1;
        }
    }
    panic!("found no free port");
}
