//! Servers that misbehave as no real Kafka or ZooKeeper will.

pub mod kafka;
pub mod zookeeper;

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering};

use sandbox::Server;

use crate::random::Random;

/// Accepts connections and never says anything.
pub fn hanging() -> Server {
    Server::start(stay_silent)
}

/// Closes each connection at once.
pub fn closing() -> Server {
    Server::start(|_| Ok(()))
}

pub fn http() -> Server {
    saying(|| b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n".to_vec())
}

/// Answers with the alert that a TLS server sends to a plaintext client.
pub fn tls() -> Server {
    saying(|| vec![0x15, 3, 3, 0, 2, 2, 0x50])
}

/// Answers each connection with other random bytes.
pub fn noise() -> Server {
    let seed = AtomicU64::new(0);
    saying(move || Random::new(seed.fetch_add(1, Ordering::Relaxed)).bytes(4096))
}

/// Answers whatever it is sent with these bytes, and keeps the connection open.
fn saying(answer: impl Fn() -> Vec<u8> + Send + Sync + 'static) -> Server {
    Server::start(move |mut stream| {
        stream.read_exact(&mut [0; 4])?;
        stream.write_all(&answer())?;
        stay_silent(stream)
    })
}

fn stay_silent(mut stream: TcpStream) -> io::Result<()> {
    io::copy(&mut stream, &mut io::sink()).map(drop)
}

/// Sends the length of a message and half of it. The caller then closes the connection.
fn write_half_frame(stream: &mut TcpStream, body: &[u8]) -> io::Result<()> {
    stream.write_all(&(body.len() as u32).to_be_bytes())?;
    stream.write_all(&body[..body.len() / 2])
}
