//! An HTTP client of one connection. It is bare because it shares the cores with what it measures,
//! as pgbench does.

use rig::Worker;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

pub struct Reply<'a> {
    pub status: u16,
    /// The status line and the headers, whose names the worker writes in lower case.
    pub head: &'a str,
    pub body: &'a [u8],
}

impl Connection {
    pub async fn open(worker: &Worker) -> Self {
        let address = worker.api.url.trim_start_matches("http://");
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream,
            buffer: Vec::with_capacity(4096),
        }
    }

    pub async fn get(&mut self, path: &str) -> Reply<'_> {
        self.send(format!("GET {path} HTTP/1.1\r\nhost: bench\r\n\r\n"))
            .await
    }

    pub async fn post(&mut self, path: &str, body: &str) -> Reply<'_> {
        let length = body.len();
        self.send(format!(
            "POST {path} HTTP/1.1\r\nhost: bench\r\ncontent-length: {length}\r\n\r\n{body}"
        ))
        .await
    }

    async fn send(&mut self, message: String) -> Reply<'_> {
        self.stream.write_all(message.as_bytes()).await.unwrap();
        self.buffer.clear();
        loop {
            let received = self.stream.read_buf(&mut self.buffer).await.unwrap();
            assert!(received > 0, "the worker closed the connection");
            if let Some(head_length) = whole_reply(&self.buffer) {
                let (head, body) = self.buffer.split_at(head_length);
                let head = str::from_utf8(head).unwrap();
                let status = head["HTTP/1.1 ".len()..][..3].parse().unwrap();
                return Reply { status, head, body };
            }
        }
    }
}

/// The length of its head, once all of the reply is there.
fn whole_reply(bytes: &[u8]) -> Option<usize> {
    let head_length = bytes.windows(4).position(|four| four == b"\r\n\r\n")? + 4;
    let head = str::from_utf8(&bytes[..head_length]).unwrap();
    let (_, from_length) = head.split_once("content-length: ").unwrap();
    let length: usize = from_length.lines().next()?.parse().unwrap();
    (bytes.len() >= head_length + length).then_some(head_length)
}
