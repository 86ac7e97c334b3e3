//! Draws the README's picture from what the real console puts on a terminal.

use rig::{Shop, Terminal, root};
use vt100::{Cell, Color, Screen};

const REQUEST: &str = "8월에 부산, 아이랑 느긋하게, 회는 빼고";
const COLUMNS: u16 = 132;
const ROWS: u16 = 60;

// In pixels.
const CELL_WIDTH: u16 = 8;
const CELL_HEIGHT: u16 = 17;
const MARGIN: u16 = 8;
const FIRST_BASELINE: u16 = 20;

const FONT: &str = r#"font-family="monospace" font-size="13""#;
const BACKGROUND: &str = "#1c1f26";
const PLAIN: &str = "#d8dee9";
/// Stands for every colour but the default.
const ACCENT: &str = "#8fd18f";

/// A cell that is not blank.
struct Glyph<'a> {
    column: u16,
    cell: &'a Cell,
}

impl Glyph<'_> {
    fn is_styled_like(&self, other: &Self) -> bool {
        self.cell.fgcolor() == other.cell.fgcolor() && self.cell.bold() == other.cell.bold()
    }
}

/// Overwrites `docs/console.svg`.
pub async fn run() {
    let screen = plan_a_trip().await;
    std::fs::write(root().join("docs/console.svg"), draw(&screen)).unwrap();
}

async fn plan_a_trip() -> Screen {
    let shop = Shop::with(&[("environment", "demo")]).await;
    shop.admin(&["seed", "--regions", "부산"]).await.exits(0);
    let _worker = shop
        .worker("http,holds,relay,indexing,search,planning")
        .await;
    shop.caught_up().await;

    let mut terminal = Terminal::open(&shop, COLUMNS, ROWS, &[]);
    terminal.press("", "all well").await;
    terminal.press(&format!("{REQUEST}\r"), "km across").await;
    terminal.press("", "still bookable?").await;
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

    let style = run[0].cell;
    let fill = match style.fgcolor() {
        Color::Default => PLAIN,
        _ => ACCENT,
    };
    let weight = if style.bold() { "bold" } else { "normal" };

    let text: String = run.iter().map(|glyph| glyph.cell.contents()).collect();
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x}" y="{y}" fill="{fill}" font-weight="{weight}">{text}</text>"#)
}
