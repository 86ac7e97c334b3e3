//! An HTTP load generator. It is bare because it shares the cores with what it measures, as
//! pgbench does.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures_util::future::join_all;
use rig::Worker;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, sleep_until},
};

use super::CLIENTS;

const MOST_REPLY_BYTES: usize = 4096;

/// How many requests to send, and how hard.
#[derive(Clone, Copy)]
pub struct Load {
    /// Each has one connection, and one request on it at a time.
    pub clients: usize,
    pub requests: usize,
    /// Without a pace, a client sends again as soon as it is answered.
    pub per_second: Option<f64>,
}

/// A POST.
pub struct Request {
    pub path: String,
    pub body: String,
}

/// In the order in which they came.
#[derive(Default)]
pub struct Replies {
    pub latencies: Vec<Duration>,
    pub bodies: Vec<Vec<u8>>,
}

struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Load {
    /// All the clients, with no pace.
    pub fn flat_out(requests: usize) -> Self {
        Self {
            clients: CLIENTS,
            requests,
            per_second: None,
        }
    }

    /// `request` is given each number from 0. Every request must succeed.
    pub async fn send(self, worker: &Worker, request: impl Fn(usize) -> Request) -> Replies {
        let next = Cell::new(0);
        let take_number = || {
            let number = next.get();
            next.set(number + 1);
            (number < self.requests).then_some(number)
        };
        let replies = RefCell::new(Replies::default());
        let started = Instant::now();

        let client = async |_| {
            let mut connection = Connection::open(worker).await;
            while let Some(number) = take_number() {
                if let Some(pace) = self.per_second {
                    sleep_until(started + Duration::from_secs_f64(number as f64 / pace)).await;
                }
                let request = request(number);
                let sent = Instant::now();
                let body = connection.post(&request).await;

                let mut replies = replies.borrow_mut();
                replies.latencies.push(sent.elapsed());
                replies.bodies.push(body.to_vec());
            }
        };
        join_all((0..self.clients).map(client)).await;
        replies.take()
    }
}

impl Connection {
    async fn open(worker: &Worker) -> Self {
        let address = worker.api.url.trim_start_matches("http://");
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream,
            buffer: vec![0; MOST_REPLY_BYTES],
        }
    }

    /// Returns the reply's JSON.
    async fn post(&mut self, Request { path, body }: &Request) -> &[u8] {
        let length = body.len();
        let message = format!(
            "POST {path} HTTP/1.1\r\n\
             host: bench\r\n\
             content-length: {length}\r\n\
             \r\n\
             {body}"
        );
        self.stream.write_all(message.as_bytes()).await.unwrap();

        // On loopback, so short a reply comes in one read. Its last brace shows that it did.
        let received = self.stream.read(&mut self.buffer).await.unwrap();
        let reply = &self.buffer[..received];
        let is_success = reply.starts_with(b"HTTP/1.1 20");
        let is_whole = reply.ends_with(b"}");
        assert!(is_success && is_whole, "{}", String::from_utf8_lossy(reply));

        let json_start = reply.iter().position(|byte| *byte == b'{').unwrap();
        &reply[json_start..]
    }
}
