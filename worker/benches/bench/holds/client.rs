//! An HTTP load generator.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use futures_util::future::join_all;
use rig::Worker;
use tokio::time::{Instant, sleep_until};

use super::CLIENTS;
use crate::connection::Connection;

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
                let reply = connection.post(&request.path, &request.body).await;
                assert!(
                    reply.status < 300,
                    "{}",
                    String::from_utf8_lossy(reply.body)
                );

                let mut replies = replies.borrow_mut();
                replies.latencies.push(sent.elapsed());
                replies.bodies.push(reply.body.to_vec());
            }
        };
        join_all((0..self.clients).map(client)).await;
        replies.take()
    }
}
