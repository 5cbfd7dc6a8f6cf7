//! A webhook's receiving end.

use std::io::{BufRead, BufReader, Read, Write};
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};

use sandbox::{Server, wait_for_equal};
use serde_json::Value;

/// As a status, it makes the receiver read requests and never answer.
pub const HANG: u16 = 0;

pub struct Receiver {
    server: Server,
    status: Arc<AtomicU16>,
    posts: Arc<Mutex<Vec<Post>>>,
}

#[derive(Debug, Clone)]
pub struct Post {
    pub head: String,
    pub body: Value,
    pub answer: u16,
}

impl Receiver {
    pub fn start(status: u16) -> Self {
        let (status, posts) = (Arc::new(AtomicU16::new(status)), Arc::<Mutex<Vec<Post>>>::default());
        let shared = (status.clone(), posts.clone());
        let server = Server::start(move |mut stream| {
            let (mut reader, mut head) = (BufReader::new(stream.try_clone()?), String::new());
            while reader.read_line(&mut head)? > 2 {}
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let mut body = vec![0; length.unwrap_or(0)];
            reader.read_exact(&mut body)?;
            let answer = shared.0.load(Ordering::SeqCst);
            shared.1.lock().unwrap().push(Post { head: head.clone(), body: serde_json::from_slice(&body)?, answer });
            if answer == HANG {
                return reader.read_to_end(&mut body).map(drop);
            }
            // Error pages often repeat the request, secrets and all.
            write!(stream, "HTTP/1.1 {answer} X\r\nlocation: /moved\r\nconnection: close\r\n\r\n{head}")
        });
        Self { server, status, posts }
    }

    pub fn url(&self) -> String {
        format!("http://{}/planted-path?key=planted-query", self.address())
    }

    pub fn address(&self) -> String {
        self.server.address()
    }

    pub fn answer(&self, status: u16) {
        self.status.store(status, Ordering::SeqCst);
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    /// The bodies that were answered with 200.
    pub fn taken(&self) -> Vec<Value> {
        self.posts().into_iter().filter(|post| post.answer == 200).map(|post| post.body).collect()
    }

    /// Waits until it has taken JSON messages of exactly these statuses.
    #[track_caller]
    pub fn wait_for(&self, statuses: &[&str]) -> Vec<Value> {
        wait_for_equal("the messages", statuses, || {
            self.taken().iter().map(|it| it["status"].clone()).collect::<Vec<_>>()
        });
        self.taken()
    }
}
