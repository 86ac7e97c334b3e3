//! The ways of reaching a server that production uses and the shared stack does not.

mod clusters;
mod managed;
mod pooler;
mod sentinel;
mod tls;

use std::process::{Command, Stdio};

use rig::{DATE, Daemon, Shop, until_listening};
use serde_json::json;

/// Starts a `redis-server` of the test's own. `settings` are lines of its configuration file.
async fn start_redis(shop: &Shop, port: u16, settings: &str, flags: &[&str]) -> Daemon {
    let folder = shop.folder.path().display();
    let configuration = format!(
        "bind 127.0.0.1
         port {port}
         dir {folder}
         {settings}"
    );
    let file = shop.file(&format!("{port}.conf"), configuration);

    let mut command = Command::new("redis-server");
    command.arg(file).args(flags).stdout(Stdio::null());
    let server = Daemon::spawn(&mut command);
    until_listening(port).await;
    server
}

/// The product `musical`, whose SKU `show` has seats.
async fn add_show(shop: &Shop) {
    let musical = json!({
        "id": "musical",
        "category": "performance",
        "name": "달빛 뮤지컬",
        "region": "부산",
        "skus": [{"id": "show", "date": DATE, "price": 1000, "seats": ["A-1", "A-2", "A-3"]}],
    });
    shop.import(&[musical]).await.exits(0);
}
