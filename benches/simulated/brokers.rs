//! The simulated brokers' sockets.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use crate::replies::{Replies, Shape};

/// Dropping it stops the brokers.
pub struct Simulation {
    first_port: u16,
    _runtime: Runtime,
}

impl Simulation {
    pub fn start(shape: Shape) -> Self {
        let runtime = Runtime::new().expect("start a runtime");
        let bind = |_| runtime.block_on(TcpListener::bind("127.0.0.1:0")).expect("listen on loopback");
        let listeners: Vec<_> = (0..shape.brokers).map(bind).collect();
        let ports: Vec<_> = listeners.iter().map(|listener| listener.local_addr().expect("a port").port()).collect();
        let replies = Arc::new(Replies::new(shape, &ports));
        for (broker, listener) in listeners.into_iter().enumerate() {
            let replies = replies.clone();
            runtime.spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(serve(stream, broker, replies.clone()));
                }
            });
        }
        Self { first_port: ports[0], _runtime: runtime }
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.first_port)
    }
}

async fn serve(mut stream: TcpStream, broker: usize, replies: Arc<Replies>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    loop {
        let mut request = vec![0; stream.read_u32().await? as usize];
        stream.read_exact(&mut request).await?;
        let [key, version] = [0, 2].map(|at| i16::from_be_bytes([request[at], request[at + 1]]));
        let (key, mut request) = (ApiKey::try_from(key).expect("a known request"), Bytes::from(request));
        let header = RequestHeader::decode(&mut request, key.request_header_version(version)).expect("a header");
        let body = replies.answer(broker, key, version, request);

        let mut head = vec![0; 4];
        let reply = ResponseHeader::default().with_correlation_id(header.correlation_id);
        reply.encode(&mut head, key.response_header_version(version)).expect("encode a header");
        let length = u32::try_from(head.len() - 4 + body.len()).expect("a reply under 4 GB");
        head[..4].copy_from_slice(&length.to_be_bytes());
        stream.write_all(&head).await?;
        stream.write_all(&body).await?;
    }
}
