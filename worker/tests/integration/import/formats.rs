//! Files as people, spreadsheets and public portals save them.

use rig::{Shop, needs, root};
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet, XlsxError};
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use super::{CLEAN, import, stored};

/// [`CLEAN`] as a workbook, behind a sheet that holds no table.
fn workbook() -> Result<Vec<u8>, XlsxError> {
    let mut book = Workbook::new();
    book.add_worksheet().write(0, 0, "읽어 보세요")?;
    write_products(book.add_worksheet())?;
    write_skus(book.add_worksheet())?;
    book.save_to_buffer()
}

/// The table has a title above it, an empty column before it and an empty row inside it.
fn write_products(sheet: &mut Worksheet) -> Result<(), XlsxError> {
    sheet.write(0, 1, "여름 상품")?;
    let header = "상품코드,분류,상품명,주소,태그,영업시간,위도,경도";
    sheet.write_row(2, 1, header.split(','))?;

    sheet.write(3, 1, 17)?;
    sheet.write_row(3, 2, ["음식점", "송정 돼지국밥"])?;
    sheet.write(3, 4, "부산광역시 해운대구 송정로 1")?;
    sheet.write_row(3, 5, ["국밥, 노포", "매일 11시~21시"])?;
    sheet.write_row(3, 7, [35.18, 129.2])?;

    sheet.write(5, 1, 18)?;
    sheet.write_row(5, 2, ["숙박", "똠방 호텔"])?;
    sheet.write(5, 4, "부산시 중구 중앙대로 1")?;
    sheet.write_row(5, 7, [35.1, 129.03])?;
    Ok(())
}

/// One date is a date cell, and the other is a plain number.
fn write_skus(sheet: &mut Worksheet) -> Result<(), XlsxError> {
    let header = "ID,상품코드,가격(원),재고,날짜,시작시간";
    sheet.write_row(0, 0, header.split(','))?;

    let day = Format::new().set_num_format("m/d/yy");
    let time = Format::new().set_num_format("h:mm");
    sheet.write(1, 0, "a")?;
    sheet.write_row(1, 1, [17, 12_000, 40])?;
    sheet.write_with_format(1, 4, ExcelDateTime::from_ymd(2027, 8, 14)?, &day)?;
    sheet.write_with_format(1, 5, ExcelDateTime::from_hms(19, 30, 0)?, &time)?;

    sheet.write(2, 0, "b")?;
    sheet.write_row(2, 1, [18, 90_000, 3, 20_270_815])?;
    Ok(())
}

/// [`CLEAN`] as a person would type it on Windows, with a title and an empty last row.
fn typed() -> String {
    let table = CLEAN
        .replace("12000", "\"12,000원\"")
        .replace("2027-08-14", "2027.8.14")
        .replace("name", " Name ")
        .replace(",부산,", ",Busan,");
    format!("[부산] 상품 목록\n\n{table}\n,,\n").replace('\n', "\r\n")
}

/// [`CLEAN`] as Excel's "Unicode text", which is UTF-16 with tabs.
fn unicode_text() -> Vec<u8> {
    let table = CLEAN.replace(',', "\t").replace("밥\t노", "밥,노");
    let text = format!("\u{feff}{table}");
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// The names and contents of files that say nothing other than [`CLEAN`] does.
fn spreadsheets() -> Vec<(&'static str, Vec<u8>)> {
    let typed = typed();
    let (cp949, ..) = encoding_rs::EUC_KR.encode(&typed);
    let decomposed: String = format!("\u{feff}{typed}").nfd().collect();
    let semicolons = CLEAN.replace(',', ";").replace("35.18", "35,18");
    let fewer_columns = "id,category,name,region\n17,food,송정 돼지국밥,부산";
    vec![
        ("cp949.csv", cp949.into_owned()),
        ("bom.csv", decomposed.into()),
        ("semicolons.csv", semicolons.into()),
        ("unicode.txt", unicode_text()),
        ("book.xlsx", workbook().unwrap()),
        ("fewer-columns.csv", fewer_columns.into()),
    ]
}

/// The names and contents of files that hold these JSON lines in other ways.
fn json_files(lines: &str) -> Vec<(&'static str, Vec<u8>)> {
    let list = format!("[{}]", lines.trim().replace('\n', ",\n"));
    let envelope = format!(r#"{{"fields": [{{"id": "name"}}], "body": {{"items": {list}}}}}"#);
    vec![
        ("lines.jsonl", format!("\u{feff}\r\n{lines}\r\n").into()),
        ("list.json", list.into()),
        ("envelope.json", envelope.into()),
    ]
}

#[tokio::test]
async fn a_file_as_people_save_it_gives_the_same_catalog_and_no_events() {
    let shop = Shop::new().await;
    let dry_run = import(&shop, "clean.csv", CLEAN, &["--dry-run"]).await;
    dry_run.exits(0).says("Products: 2 added");
    let real_run = import(&shop, "clean.csv", CLEAN, &[]).await;
    real_run.exits(0).says("SKUs: 2 added");

    let clean = stored(&shop).await;
    let events = shop.count("outbox").await;
    let sunday = &clean["products"][0]["hours"]["sun"];
    assert_eq!(*sunday, json!([["11:00", "21:00"]]));
    assert_eq!(clean["skus"][0]["price"], 12_000);

    let exported = shop.admin(&["export"]).await.exits(0).stdout;
    for (name, bytes) in [spreadsheets(), json_files(&exported)].concat() {
        import(&shop, name, bytes, &[])
            .await
            .exits(0)
            .says("Products: 0 added, 0 changed")
            .says("SKUs: 0 added, 0 changed");
    }
    assert_eq!(stored(&shop).await, clean);
    assert_eq!(shop.count("outbox").await, events);
}

#[tokio::test]
async fn a_mapping_and_a_stock_template_make_a_catalog_that_exports_to_itself() {
    let shop = Shop::new().await;
    let mapping = r#"
        [columns]
        name = "가게"
        description = "{메뉴} 전문"
        [constants]
        category = "food""#;
    let flags = ["--mapping", &shop.file("map.toml", mapping)];
    let file = "가게,메뉴,주소,영업시간\n\
                @첫집,-국밥,강원도 강릉시 경포로 1,화-일 10:00-20:00\n\
                둘째집,,경상북도 고령군 대가야로 1,문의";

    // The file has no ids, and its rows are known again all the same.
    let first = import(&shop, "own.csv", file, &flags).await;
    first.exits(0).says("1 read, 1 kept as unknown");
    let second = import(&shop, "own.csv", file, &flags).await;
    second.exits(0).says("0 added, 0 changed, 2 unchanged");
    let places = "SELECT jsonb_agg(region || ' ' || district ORDER BY region) FROM product";
    assert_eq!(shop.value(places).await, json!(["강릉 ", "경북 고령군"]));

    let template = root().join("worker/stock.toml");
    let week = ["--from", "2027-08-01", "--to", "2027-08-07"];
    let stock = [&["stock", template.to_str().unwrap()][..], &week].concat();
    for added in ["Added 13 generated SKUs", "Added 0 generated SKUs"] {
        shop.admin(&stock).await.exits(0).says(added);
    }

    let seed = ["seed", "--regions", "여수", "--days", "2"];
    shop.admin(&seed).await.exits(0);
    let copy = Shop::new().await;
    for name in ["out.csv", "out.jsonl"] {
        let path = shop.file(name, "");
        shop.admin(&["export", &path]).await.exits(0);
        copy.sql("DELETE FROM product").await;
        copy.admin(&["import", &path]).await.exits(0);
        assert_eq!(stored(&copy).await, stored(&shop).await, "{name}");
    }
}

#[tokio::test]
#[cfg_attr(feature = "no-public-data", ignore = "needs the tourism data")]
async fn every_public_file_imports_as_it_is() {
    let folder = needs::tourism_data();
    let shop = Shop::new().await;
    for (name, rows) in [
        ("busan-food-older.csv", 271),
        ("national-attractions.csv", 847),
        ("national-performances.csv", 9087),
    ] {
        let path = folder.join(name);
        let output = shop.admin(&["import", path.to_str().unwrap()]).await;
        output.exits(0).says(&format!("Products: {rows} added"));
    }
    let busan = shop.import_busan(&folder).await;
    busan.says("Placeholder positions kept as unknown: 2");

    // The hours of nine in ten restaurants, in the older and the newer file, can be read.
    let restaurants = 271 + 437;
    let with_hours = "product WHERE category = 'food' AND hours IS NOT NULL";
    assert!(shop.count(with_hours).await * 10 >= restaurants * 9);

    // No region keeps its long name, and no place lies west of Korea.
    let misplaced = "product WHERE region ~ '(광역|특별).*[시도]$' OR lng < 120";
    assert_eq!(shop.count(misplaced).await, 0);
}
