//! Rows and files that are refused, and what is said about them.

use std::io::{Cursor, Write};

use rig::{DATE, Shop};
use serde_json::{Value, json};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{CLEAN, import};

/// Only the first row, which takes two lines, is good.
const MOSTLY_BAD: &str = r#"id,category,name,region,lat,lng
a,food,"two
lines",부산,,

b,food,=1+1,부산,"35,18,0",129
c,boat,n,부산,,
a,food,other,부산,,
d,food,n,부산,1,2,3
"#;

#[tokio::test]
async fn bad_rows_change_nothing_unless_asked_and_are_written_out_as_text() {
    let shop = Shop::new().await;
    import(&shop, "shop.csv", MOSTLY_BAD, &[])
        .await
        .exits(3)
        .says("shop.csv row 4, column lat: \"35,18,0\"")
        .says("row 5, column category: \"boat\"")
        .says("row 6, column id: product \"a\" is also in row 2")
        .says("row 7, it has 7 cells");
    assert_eq!(shop.count("product").await, 0);

    let rejects = shop.file("rejects.csv", "");
    import(&shop, "shop.csv", MOSTLY_BAD, &["--rejects", &rejects])
        .await
        .exits(3)
        .says("Products: 1 added")
        .says("Rows rejected: 4");

    // A spreadsheet will open the rejects as UTF-8, and will not take a name for a formula.
    let written = std::fs::read_to_string(&rejects).unwrap();
    let lines: Vec<_> = written.lines().collect();
    assert!(written.starts_with('\u{feff}'), "{written}");
    assert!(written.contains(",'=1+1,"), "{written}");
    assert_eq!(lines.len(), 5, "{written}");

    // A row that is mended there goes in with the name that it had.
    let mended = lines[..2].join("\n").replace(",\"35,18,0\",", ",35.18,");
    import(&shop, "mended.csv", mended, &[]).await.exits(0);
    let names = "SELECT jsonb_agg(name ORDER BY id) FROM product";
    assert_eq!(shop.value(names).await, json!(["two\nlines", "=1+1"]));
}

#[tokio::test]
async fn a_bad_value_inside_json_is_named_by_its_path() {
    let shop = Shop::new().await;
    let assert_refused = async |field: &str, value: Value, words: &str| {
        let mut product = json!({"id": "x", "category": "food", "name": "n", "region": "부산"});
        product[field] = value;
        shop.import(&[product]).await.exits(3).says(words);
    };

    let hours = json!({"mon": [["9", "25:00"]]});
    assert_refused("hours", hours, "mon[0][0]").await;

    let negative = json!([{"id": "s", "date": DATE, "price": -1, "capacity": 1}]);
    assert_refused("skus", negative, "line 1, column skus[0].price: \"-1\"").await;

    let day_or_month = json!([{"id": "s", "date": "01/02/2027", "price": 1, "capacity": 1}]);
    assert_refused("skus", day_or_month, "ambiguous").await;

    let no_stock = json!([{"id": "s", "date": DATE, "price": 1}]);
    assert_refused("skus", no_stock, "give capacity or seats").await;

    let too_long = "구".repeat(8000).into();
    assert_refused("district", too_long, "column district").await;
}

/// A workbook whose shared strings take 49 MiB.
fn oversized_workbook() -> Vec<u8> {
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("xl/sharedStrings.xml", stored).unwrap();
    archive.write_all(&vec![b' '; 49 << 20]).unwrap();
    archive.finish().unwrap().into_inner()
}

#[tokio::test]
async fn a_file_that_cannot_be_read_or_is_past_a_limit_is_refused_with_the_cause() {
    let shop = Shop::new().await;
    let no_category = "id,name,region\n1,n,부산";
    let two_names = "상품명,이름,분류,지역\n";
    let open_quote = CLEAN.replace("똠방", "\"똠방");
    let long_line = format!("{CLEAN}{}", "x".repeat(5 << 20));
    let deep = "{\"a\":".repeat(100_000);
    let orphan = format!("product_id,date,price,capacity\nnone,{DATE},1,1");
    for (name, text, cause) in [
        ("empty.csv", "", "it is empty"),
        ("other.csv", "a,b\n1,2", "--mapping"),
        ("short.csv", no_category, "no column holds the category"),
        ("twice.csv", two_names, "could both be the name"),
        (
            "quote.csv",
            &open_quote,
            "a quote is opened and never closed",
        ),
        ("long.csv", &long_line, "limit of 4 MiB"),
        ("deep.json", &deep, "nesting depth 32"),
        ("orphan.csv", &orphan, "\"none\" is no product"),
    ] {
        let output = import(&shop, name, text, &[]).await;
        output.exits(3).says(name).says(cause);
    }

    import(&shop, "bomb.xlsx", oversized_workbook(), &[])
        .await
        .exits(3)
        .says("bomb.xlsx")
        .says("unpacks past the limit");
    let misread = import(&shop, "wrong.csv", CLEAN, &["--encoding", "cp949"]).await;
    misread.exits(3).says("--encoding");
    let missing = shop.admin(&["import", "missing.jsonl"]).await;
    missing.exits(1).says("missing.jsonl");

    assert_eq!(shop.count("product").await, 0);
}

#[tokio::test]
async fn what_is_sold_can_be_neither_taken_away_nor_deleted() {
    let shop = Shop::new().await;
    let catalog = |seats: &str, rooms: u32| {
        format!(
            "id,category,name,region,sku_id,date,price,seats,capacity\n\
             p,performance,n,서울,show,{DATE},1,{seats},\n\
             h,lodging,n,서울,room,{DATE},1,,{rooms}\n"
        )
    };
    let with_an_idle_product = catalog("A-1|A-2", 3) + "idle,food,n,서울";
    let first = import(&shop, "a.csv", with_an_idle_product, &[]).await;
    first.exits(0);

    let worker = shop.worker("http,holds").await;
    let cart = json!([
        {"sku_id": "show", "seats": ["A-1"]},
        {"sku_id": "room", "quantity": 2},
    ]);
    let hold = worker.api.hold("buyer", cart, 900).await;
    assert_eq!(worker.api.pay(&hold, "paid").await, "confirmed");

    import(&shop, "b.csv", catalog("A-2|A-3", 1), &[])
        .await
        .exits(3)
        .says("\"A-1\" of SKU \"show\" is sold")
        .says("below the 2 sold");

    // Of the three products that this file leaves out, only the idle one goes.
    let newcomer = "id,category,name,region\nnew,food,n,서울";
    let replaced = import(&shop, "c.csv", newcomer, &["--delete-missing"]).await;
    replaced.exits(0).says("1 deleted");
    let ids = "SELECT jsonb_agg(id ORDER BY id) FROM product";
    assert_eq!(shop.value(ids).await, json!(["h", "new", "p"]));
}
