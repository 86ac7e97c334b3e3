//! A local server in place of the paid model APIs, whose chat answers follow a script.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use rig::Json as _;
use serde_json::{Value, json};

use super::{
    dialect::{Dialect, Stop},
    rules::Request,
};

/// The only API key that it takes.
pub const KEY: &str = "stand-in-key";
/// The length of its vectors.
pub const DIMENSIONS: usize = 256;

/// It refuses to embed any text with this word, as a vendor's filter might.
pub const BANNED_WORD: &str = "금칙어";

/// It refuses to embed a text of more characters than this.
pub const LONGEST_TEXT: usize = 500;

/// What it does with one chat request.
#[derive(Clone)]
pub enum Move {
    Say(Value),
    CutOff,
    Refuse,
    /// A status, with a wait asked for.
    Fail(u16),
    Silence,
}

#[derive(Default)]
struct Script {
    moves: VecDeque<Move>,
    asked: Vec<Value>,
    refuses_schemas: bool,
    schemas_refused: usize,
    broken_rules: Vec<String>,
}

/// Serves until the test's runtime ends.
#[derive(Clone)]
pub struct StandIn {
    pub url: String,
    script: Arc<Mutex<Script>>,
}

impl StandIn {
    /// Listens on a free loopback port.
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stand_in = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            script: Arc::default(),
        };
        let router = Router::new().fallback(answer).with_state(stand_in.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        stand_in
    }

    /// Starts a new script. Once its moves are used up, each chat request is answered with 400.
    pub fn will(&self, moves: impl IntoIterator<Item = Move>) {
        let mut script = self.script();
        script.moves = moves.into_iter().collect();
        script.asked.clear();
    }

    /// The user message of each chat request of this script. It fails if any request broke a rule.
    pub fn asked(&self) -> Vec<Value> {
        let script = self.script();
        assert!(script.broken_rules.is_empty(), "{:?}", script.broken_rules);
        script.asked.clone()
    }

    /// From now on it answers 400 to Bedrock's way of asking for a schema, as some models do.
    pub fn refuse_schemas(&self) {
        self.script().refuses_schemas = true;
    }

    pub fn schemas_refused(&self) -> usize {
        self.script().schemas_refused
    }

    fn next_move(&self, question: Value) -> Move {
        let mut script = self.script();
        script.asked.push(question);
        script.moves.pop_front().unwrap_or(Move::Fail(400))
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }
}

async fn answer(
    State(stand_in): State<StandIn>,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let path = uri.path();
    let request = Request {
        path,
        headers: &headers,
        body: &body,
    };
    if let Some(rule) = request.broken_rule() {
        let broken = format!("{path}: {rule}");
        stand_in.script().broken_rules.push(broken);
        return StatusCode::BAD_REQUEST.into_response();
    }

    if request.is_for_titan() {
        return Json(titan_embedding(&body["inputText"])).into_response();
    }
    if let Some(texts) = body["input"].as_array() {
        if texts.iter().any(|text| text.text().contains(BANNED_WORD)) {
            return failure(400);
        }
        if texts
            .iter()
            .any(|text| text.text().chars().count() > LONGEST_TEXT)
        {
            return failure(413);
        }
        return Json(openai_embeddings(texts)).into_response();
    }

    if stand_in.script().refuses_schemas && body["outputConfig"]["textFormat"].is_object() {
        stand_in.script().schemas_refused += 1;
        return failure(400);
    }

    let say = |text: &str, stop| Json(Dialect::of(path).reply(&body, text, stop)).into_response();
    match stand_in.next_move(question(&body)) {
        Move::Say(value) => say(&value.to_string(), Stop::Finished),
        Move::CutOff => say(r#"{"plans": [{"stops": [{"sku"#, Stop::OutOfTokens),
        Move::Refuse => say("I cannot help with that.", Stop::Refused),
        Move::Fail(status) => failure(status),
        Move::Silence => std::future::pending().await,
    }
}

/// The JSON in a chat's last message, whose content is a string or a list of blocks.
fn question(body: &Value) -> Value {
    let content = &body["messages"].list().last().unwrap()["content"];
    let text = content.as_str().or(content[0]["text"].as_str());
    serde_json::from_str(text.unwrap()).unwrap()
}

/// Its message repeats the key, which the worker must keep out of its replies and its log.
fn failure(status: u16) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    let error = json!({"type": "error", "error": {"message": format!("not now, {KEY}")}});
    (status, [("retry-after-ms", "10")], Json(error)).into_response()
}

fn titan_embedding(text: &Value) -> Value {
    json!({"embedding": vector(text), "inputTextTokenCount": 5})
}

/// They come last first, so that the worker has to go by their indices.
fn openai_embeddings(texts: &[Value]) -> Value {
    let mut data = Vec::new();
    for (index, text) in texts.iter().enumerate().rev() {
        data.push(json!({"index": index, "embedding": vector(text)}));
    }
    json!({"data": data})
}

/// Texts that share letters get near vectors.
fn vector(text: &Value) -> Vec<u32> {
    let mut counts = vec![0; DIMENSIONS];
    for letter in text.text().chars() {
        counts[letter as usize % DIMENSIONS] += 1;
    }
    counts
}
