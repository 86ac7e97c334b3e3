//! Draws the README's picture from what the real console puts on a terminal.

use std::{process::Stdio, time::Duration};

use rig::{Daemon, Shop, Terminal, root};
use vt100::{Cell, Color, Screen};

const COLUMNS: u16 = 160;
const ROWS: u16 = 45;
/// The sale is this far along in the picture.
const WATCHED_FOR: Duration = Duration::from_secs(150);

// In pixels.
const CELL_WIDTH: u16 = 8;
const CELL_HEIGHT: u16 = 17;
const MARGIN: u16 = 8;
const FIRST_BASELINE: u16 = 20;

const FONT: &str = r#"font-family="monospace" font-size="13""#;
const BACKGROUND: &str = "#1c1f26";
const PLAIN: &str = "#d8dee9";
const DIM: &str = "#7b8494";
/// The terminal's first eight colours. The bright ones are drawn alike.
const COLOURS: [&str; 8] = [
    BACKGROUND, "#e5767f", "#8fd18f", "#ebcb8b", "#81a1e1", "#c895d6", "#88c0d0", PLAIN,
];

/// A cell that is not blank.
struct Glyph<'a> {
    column: u16,
    cell: &'a Cell,
}

impl Glyph<'_> {
    fn is_styled_like(&self, other: &Self) -> bool {
        self.fill() == other.fill() && self.cell.bold() == other.cell.bold()
    }

    fn fill(&self) -> &'static str {
        match self.cell.fgcolor() {
            Color::Idx(index) => COLOURS[usize::from(index) % COLOURS.len()],
            _ if self.cell.dim() => DIM,
            _ => PLAIN,
        }
    }
}

/// Overwrites `docs/console.svg`.
pub async fn run() {
    let screen = watch_a_sale().await;
    std::fs::write(root().join("docs/console.svg"), draw(&screen)).unwrap();
}

async fn watch_a_sale() -> Screen {
    let shop = Shop::with(&[("environment", "demo")]).await;
    let worker = shop
        .worker("http,holds,relay,indexing,search,planning")
        .await;
    let mut traffic = shop.command("waypost-worker");
    traffic.args(["traffic", "--on-sale", "2000", "--minutes", "5"]);
    traffic.env(
        "WAYPOST_HTTP_LISTEN",
        worker.api.url.trim_start_matches("http://"),
    );
    let _traffic = Daemon::spawn(traffic.stdout(Stdio::null()));
    tokio::time::sleep(WATCHED_FOR).await;

    let mut terminal = Terminal::open(&shop, COLUMNS, ROWS, &[]);
    terminal.press("0", "demo-fan").await;
    terminal.until_shown("confirmed").await;
    terminal.until_shown("Sold a minute").await;
    terminal.parser().screen().clone()
}

fn draw(screen: &Screen) -> String {
    let width = COLUMNS * CELL_WIDTH + 2 * MARGIN;
    let height = ROWS * CELL_HEIGHT + 2 * MARGIN;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {FONT}>"#
    );
    svg += &format!(r#"<rect width="100%" height="100%" fill="{BACKGROUND}"/>"#);
    for row in 0..ROWS {
        for run in glyphs(screen, row).chunk_by(Glyph::is_styled_like) {
            svg += "\n";
            svg += &text_element(row, run);
        }
    }
    svg + "\n</svg>\n"
}

fn glyphs(screen: &Screen, row: u16) -> Vec<Glyph<'_>> {
    (0..COLUMNS)
        .map(|column| Glyph {
            column,
            cell: screen.cell(row, column).unwrap(),
        })
        .filter(|glyph| !glyph.cell.contents().trim().is_empty())
        .collect()
}

/// `run` is in one style.
fn text_element(row: u16, run: &[Glyph]) -> String {
    // Each character is given its place, so the picture does not depend on the reader's fonts.
    let places: Vec<_> = run
        .iter()
        .map(|glyph| (MARGIN + glyph.column * CELL_WIDTH).to_string())
        .collect();
    let x = places.join(" ");
    let y = FIRST_BASELINE + row * CELL_HEIGHT;

    let fill = run[0].fill();
    let weight = if run[0].cell.bold() { "bold" } else { "normal" };

    let text: String = run.iter().map(|glyph| glyph.cell.contents()).collect();
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x}" y="{y}" fill="{fill}" font-weight="{weight}">{text}</text>"#)
}
