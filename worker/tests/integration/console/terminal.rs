//! What a person sees and types.

use rig::{Json, Shop, Terminal, signal, until};
use serde_json::json;

use crate::planning::busan;

fn is_taken_over(terminal: &Terminal) -> bool {
    terminal.parser().screen().alternate_screen()
}

async fn until_restored(terminal: &Terminal) {
    let is_restored = async || !is_taken_over(terminal);
    until("the terminal is restored", is_restored).await;
}

#[tokio::test]
async fn on_a_real_terminal_it_plans_shows_holds_and_reindexes() {
    let (shop, worker) = busan(&[]).await;
    let mut terminal = Terminal::open(&shop, 150, 45, &[]);
    terminal.until_shown(&format!(":{}:", worker.pid())).await;

    // A sentence can be typed from the first view. The stock is in 2099, so it is asked again.
    let sentence = "8월에 부산, 아이랑 느긋하게, 회는 빼고\r";
    terminal.press(sentence, "Understood: 부산").await;
    let with_year = "\u{15}부산 2099년 8월, 아이랑 느긋하게, 회는 빼고";
    terminal.press(with_year, "2099년").await;
    terminal.press("\r", "3. 가장 저렴한").await;

    // The first item is swapped.
    terminal.press("\u{1b}[B\u{1b}[B", "s swap").await;
    terminal.press("s", "1. 수정한 일정").await;

    // A new hold counts down from fifteen minutes.
    let sku = shop.value("SELECT max(id) FROM sku").await;
    let items = json!([{"sku_id": sku, "quantity": 1}]);
    worker.api.hold("buyer", items, 900).await;
    terminal.press("3", "14:5").await;

    terminal.press("2", "outbox:main").await;
    terminal.press("4", "None are parked").await;
    terminal.press("5r", "Rebuild the search index now?").await;
    terminal.press("y", " done ").await;

    // A product's id at the prompt compares its row with the index.
    let product = shop.value("SELECT min(id) FROM product").await;
    let typed = format!(":{}\r", product.text());
    terminal.press(&typed, "In step").await;

    assert!(is_taken_over(&terminal));
    terminal.send("qq");
    assert!(terminal.child.wait().unwrap().success());
    until_restored(&terminal).await;
}

#[tokio::test]
async fn it_obeys_no_color() {
    let shop = Shop::new().await;
    let colour_with = async |env: &[(&str, &str)]| {
        let terminal = Terminal::open(&shop, 80, 24, env);
        terminal.until_shown("No worker is running").await;
        let parser = terminal.parser();
        parser.screen().cell(2, 2).unwrap().fgcolor()
    };

    let plain = vt100::Color::Default;
    assert_ne!(colour_with(&[]).await, plain);
    assert_eq!(colour_with(&[("NO_COLOR", "1")]).await, plain);
}

#[tokio::test]
async fn it_restores_the_terminal_after_a_signal() {
    let shop = Shop::new().await;
    for env in [vec![], vec![("NO_COLOR", "1")]] {
        let terminal = Terminal::open(&shop, 80, 24, &env);
        terminal.until_shown("No worker is running").await;
        assert!(is_taken_over(&terminal));

        signal(terminal.pid(), "TERM");
        until_restored(&terminal).await;
    }
}

#[tokio::test]
#[cfg_attr(feature = "no-kafka", ignore = "needs real Kafka")]
async fn a_letter_is_read_fails_again_and_clears_once_its_row_is_mended() {
    let shop = Shop::new().await;
    let _worker = shop.worker("relay").await;
    let bad =
        r#"(gen_random_uuid(), 'no topic!', '주문-9', 'OrderPaid', '{"deep": {"needle": 7}}')"#;
    let columns = "id, aggregatetype, aggregateid, type, payload";
    shop.sql(&format!(
        "INSERT INTO outbox ({columns}) VALUES {bad}, {bad}"
    ))
    .await;

    let mut terminal = Terminal::open(&shop, 120, 45, &[]);
    terminal.until_shown("1 dead letter is parked").await;
    terminal.press("4", "OrderPaid").await;
    terminal.press("jjj\r", r#""needle": 7"#).await;
    terminal.press("/needle\r", "is in 1 line").await;
    terminal.press("r", "Retry 1 dead letter?").await;
    terminal.press("y", "failed again: illegal_topic").await;

    shop.sql("UPDATE outbox SET aggregatetype = 'order'").await;
    // The pane may still show the moment of the retry, when none was parked.
    let is_cleared = async || shop.ask(&["letters"]).await["total"] == 0;
    until("the letter is cleared", is_cleared).await;
    terminal.until_shown("None are parked").await;
}
