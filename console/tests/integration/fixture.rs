//! A console with made-up data in every view.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::{Terminal, backend::TestBackend};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;
use waypost::state::{Effect, Event, Purpose, State, View};
use waypost_shared::command::{Command, Permission};

pub const NOW: &str = "2027-08-01T03:00:00Z";
const EARLIER: &str = "2027-08-01T02:58:00Z";

pub fn hold(number: u8, holder: &str) -> Value {
    json!({"hold_id": format!("00000000-0000-7000-8000-0000000000{number:02}"), "holder": holder, "state": "held", "pinned": false, "total": 56_000,
        "created_at": EARLIER, "expires_at": format!("2027-08-01T03:{number:02}:30Z"),
        "items": [{"sku_id": "가족-뮤지컬-0814", "quantity": 2, "seats": ["A-5", "A-6"], "unit_price": 28_000}]})
}

fn summary() -> Value {
    let health = |name: &str, state: &str, detail: &str| json!({"name": name, "state": state, "since": EARLIER, "detail": detail});
    json!({"protocol": 1, "at": NOW, "environment": "staging", "utc_offset_secs": 32_400, "holds": {"active": 3},
        "queues": {"outbox": 1200, "indexing": 4, "dead_letters": 1, "vectors": 4, "rebuild": 0, "journal": 0, "plans": 0},
        "workers": [{"id": "w1", "version": "0.1.0", "roles": ["http", "relay"], "started_at": EARLIER,
            "tasks": [health("indexer", "idle", ""), health("loader", "stuck", "its current step has not returned"), health("outbox:main", "ok", "")]}],
        "dependencies": [health("postgres", "ok", ""), health("kafka", "failing", "Kafka does not answer")],
        "problems": [{"critical": true, "what": "Kafka does not answer", "since": EARLIER, "advice": "Bring Kafka back."}],
        "locks": [{"name": "Full_Indexing_Lock", "owner": "w1", "since": EARLIER, "expires_at": "2027-08-01T03:00:09Z", "progress": "rebuild 7: load", "waiting": "other rebuilds"}],
        "sources": [{"name": "main", "reachable": true, "backlog": 1200, "oldest_age_secs": 120.0, "in_per_sec": 10.0, "holder": "w1"}],
        "index": {"indices": [{"name": "waypost-products-0", "state": "live", "model": "no vectors"}], "rebuild": rebuild()}})
}

fn rebuild() -> Value {
    json!({"id": 7, "phase": "load", "requested_by": "schedule", "started_at": EARLIER, "expected": 900, "loaded": 450, "seconds_left": 120})
}

fn answer(command: &Command) -> Value {
    let item = |name: &str, category: &str| {
        json!({"product_id": "p", "sku_id": "s", "category": category, "name": name, "start": "12:00", "units": 3, "unit_price": 11_000,
        "lat": 35.1 + name.len() as f64 / 2000.0, "lng": 129.0 + name.len() as f64 / 800.0})
    };
    let items = [
        item("송정 \u{1b}[2J돼지국밥", "food"),
        item("해운대 달맞이 패밀리 리조트 오션뷰 별관", "lodging"),
    ];
    let plan = json!({"title": "취향 맞춤: 해운대구", "reason": "회 제외.", "total": 66_000, "days": [{"date": "2027-08-14", "items": items}]});
    match command {
        Command::Holds { .. } => {
            json!({"total": 3, "holds": [hold(1, "회원-1"), hold(2, "회원-2"), hold(14, "guest")]})
        }
        Command::DeadLetters { .. } => {
            json!({"total": 1, "causes": [{"queue": "outbox:main", "cause": "too_large", "count": 1}],
            "letters": [{"queue": "outbox:main", "id": "e1", "key": "주문-9", "cause": "too_large", "detail": "refused", "parked_at": EARLIER, "held_back": 12}]})
        }
        Command::Rebuilds { .. } => json!([rebuild()]),
        Command::Plans { .. } => {
            json!([{"id": uuid::Uuid::max(), "at": EARLIER, "actor": "support", "text": "8월에 부산", "plans": 3}])
        }
        Command::Activity { .. } => {
            json!([{"id": "1", "at": EARLIER, "actor": "on-call", "action": "reindex", "outcome": "Rebuild 7 has been started."}])
        }
        Command::Plan { .. } => {
            json!({"conditions": {"region": "부산", "days": 1, "adults": 2}, "assumed": ["adults"], "plans": [plan, plan, plan]})
        }
        _ => json!({"message": "Done."}),
    }
}

pub struct Console {
    pub state: State,
    /// Everything sent but the views' own lists.
    pub sent: Vec<(Command, Option<String>)>,
    is_idle: bool,
}

impl Console {
    pub fn empty(width: u16, height: u16, permission: Permission) -> Self {
        let mut console = Self {
            state: State::new(View::Overview, NOW.parse().unwrap()),
            sent: Vec::new(),
            is_idle: false,
        };
        console.feed(Event::Resize(width, height));
        console.feed(Event::Connected {
            now: NOW.parse().unwrap(),
            permission,
        });
        console
    }

    pub fn new(width: u16, height: u16, permission: Permission) -> Self {
        let mut console = Self::empty(width, height, permission);
        console.feed(Event::Summary(serde_json::from_value(summary()).unwrap()));
        console
    }

    /// A worker is running, and has nothing to show.
    pub fn idle(width: u16, height: u16) -> Self {
        let mut console = Self {
            is_idle: true,
            ..Self::empty(width, height, Permission::Operate)
        };
        let summary = json!({"protocol": 1, "at": NOW, "environment": "staging", "workers": [{"id": "w1", "started_at": EARLIER}]});
        console.feed(Event::Summary(serde_json::from_value(summary).unwrap()));
        console
    }

    pub fn feed(&mut self, event: Event) {
        for effect in self.state.update(event) {
            if let Effect::Ask {
                purpose,
                command,
                reason,
            } = effect
            {
                if matches!(
                    purpose,
                    Purpose::Show | Purpose::Typed(_) | Purpose::Guess(_)
                ) {
                    self.sent.push((command.clone(), reason));
                }
                let reply = match answer(&command) {
                    Value::Array(_) if self.is_idle => json!([]),
                    _ if self.is_idle => json!({"total": 0, "holds": []}),
                    reply => reply,
                };
                self.feed(Event::Answer {
                    purpose,
                    result: Ok(reply),
                    command,
                });
            }
        }
    }

    /// `↓` is the down arrow, `⏎` is Enter and `⎋` is Esc.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.feed(Event::Key(KeyEvent::from(match key {
                '↓' => KeyCode::Down,
                '↑' => KeyCode::Up,
                '⇟' => KeyCode::PageDown,
                '⏎' => KeyCode::Enter,
                '⎋' => KeyCode::Esc,
                '\t' => KeyCode::Tab,
                other => KeyCode::Char(other),
            })));
        }
        self
    }

    pub fn draw(&self) -> Terminal<TestBackend> {
        let mut terminal = Terminal::new(TestBackend::new(
            self.state.size.0 as u16,
            self.state.size.1 as u16,
        ))
        .unwrap();
        terminal
            .draw(|frame| waypost::views::draw(frame, &self.state))
            .unwrap();
        terminal
    }

    pub fn screen(&self) -> String {
        let terminal = self.draw();
        let rows = terminal
            .backend()
            .buffer()
            .content
            .chunks(self.state.size.0.max(1))
            .map(|cells| {
                let mut row = String::new();
                for (column, cell) in cells.iter().enumerate() {
                    // The cell behind a wide character is not drawn.
                    if row.width() <= column {
                        row.push_str(cell.symbol());
                    }
                }
                row.trim_end().to_owned()
            });
        rows.collect::<Vec<_>>().join("\n")
    }
}
