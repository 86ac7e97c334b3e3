//! Draws the README's picture from what the real console puts on a terminal.

use std::fmt::Write;

use rig::{Shop, Terminal, root};

const SIZE: (u16, u16) = (132, 44);
const CELL: (u32, u32) = (8, 17);

pub async fn run() {
    let shop = Shop::with(&[("environment", "demo")]).await;
    shop.admin(&["seed", "--regions", "부산"]).await.exits(0);
    let _worker = shop
        .worker("http,holds,relay,indexing,search,planning")
        .await;
    shop.caught_up().await;
    let mut terminal = Terminal::open(&shop, SIZE.0, SIZE.1, &[]);
    terminal.press("", "all well").await;
    terminal
        .press("8월에 부산, 아이랑 느긋하게, 회는 빼고\r", "km across")
        .await;
    terminal.press("", "still bookable?").await;

    let (width, height) = (
        u32::from(SIZE.0) * CELL.0 + 16,
        u32::from(SIZE.1) * CELL.1 + 16,
    );
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="monospace" font-size="13"><rect width="100%" height="100%" fill="#1c1f26"/>"##
    );
    let screen = terminal.parser().screen().clone();
    for row in 0..SIZE.1 {
        let cells = (0..SIZE.0)
            .map(|column| (column, screen.cell(row, column).unwrap()))
            .filter(|(_, cell)| !cell.contents().trim().is_empty());
        let cells: Vec<_> = cells.collect();
        // Each character gets its own column, so the picture does not depend on the reader's fonts.
        for run in
            cells.chunk_by(|(_, a), (_, b)| (a.fgcolor(), a.bold()) == (b.fgcolor(), b.bold()))
        {
            let columns: Vec<_> = run
                .iter()
                .map(|(column, _)| (8 + u32::from(*column) * CELL.0).to_string())
                .collect();
            let text: String = run
                .iter()
                .map(|(_, cell)| cell.contents().replace('&', "&amp;").replace('<', "&lt;"))
                .collect();
            let fill = if run[0].1.fgcolor() == vt100::Color::Default {
                "#d8dee9"
            } else {
                "#8fd18f"
            };
            let (y, weight) = (
                20 + u32::from(row) * CELL.1,
                if run[0].1.bold() { "bold" } else { "normal" },
            );
            write!(
                svg,
                "\n<text x=\"{}\" y=\"{y}\" fill=\"{fill}\" font-weight=\"{weight}\">{text}</text>",
                columns.join(" ")
            )
            .unwrap();
        }
    }
    std::fs::write(root().join("docs/console.svg"), svg + "\n</svg>\n").unwrap();
}
