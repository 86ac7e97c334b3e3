//! Catalog files in and out.

use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use rig::{DATE, Output, Shop, needs, root};

const CLEAN: &str = "id,category,name,region,district,lat,lng,tags,hours,sku_id,date,start,price,capacity
17,food,송정 돼지국밥,부산,해운대구,35.18,129.2,\"국밥,노포\",11:00-21:00,a,2027-08-14,19:30,12000,40
18,lodging,똠방 호텔,부산,중구,35.1,129.03,,,b,2027-08-15,,90000,3
";

async fn import(shop: &Shop, name: &str, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Output {
    shop.admin(&[&["import", &shop.file(name, bytes)], flags].concat())
        .await
}

async fn stored(shop: &Shop) -> Value {
    shop.value("SELECT jsonb_build_array((SELECT jsonb_agg(p ORDER BY id) FROM product AS p), (SELECT jsonb_agg(to_jsonb(s) - 'version' ORDER BY id) FROM sku AS s))").await
}

fn workbook() -> Vec<u8> {
    use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
    let mut book = Workbook::new();
    book.add_worksheet().write(0, 0, "읽어 보세요").unwrap();
    let products = book.add_worksheet().write(0, 1, "여름 상품").unwrap();
    products
        .write_row(
            2,
            1,
            [
                "상품코드",
                "분류",
                "상품명",
                "주소",
                "태그",
                "영업시간",
                "위도",
                "경도",
            ],
        )
        .unwrap();
    products
        .write(3, 1, 17)
        .unwrap()
        .write_row(
            3,
            2,
            [
                "음식점",
                "송정 돼지국밥",
                "부산광역시 해운대구 송정로 1",
                "국밥, 노포",
                "매일 11시~21시",
            ],
        )
        .unwrap();
    products
        .write(5, 1, 18)
        .unwrap()
        .write_row(5, 2, ["숙박", "똠방 호텔", "부산시 중구 중앙대로 1"])
        .unwrap();
    products
        .write_row(3, 7, [35.18, 129.2])
        .unwrap()
        .write_row(5, 7, [35.1, 129.03])
        .unwrap();
    let skus = book
        .add_worksheet()
        .write_row(
            0,
            0,
            ["ID", "상품코드", "가격(원)", "재고", "날짜", "시작시간"],
        )
        .unwrap();
    skus.write_column(1, 0, ["a", "b"])
        .unwrap()
        .write_row_matrix(1, 1, [[17, 12_000, 40], [18, 90_000, 3]])
        .unwrap();
    let (day, time) = (
        Format::new().set_num_format("m/d/yy"),
        Format::new().set_num_format("h:mm"),
    );
    skus.write_with_format(1, 4, ExcelDateTime::from_ymd(2027, 8, 14).unwrap(), &day)
        .unwrap()
        .write(2, 4, 20_270_815)
        .unwrap();
    skus.write_with_format(1, 5, ExcelDateTime::from_hms(19, 30, 0).unwrap(), &time)
        .unwrap();
    book.save_to_buffer().unwrap()
}

#[tokio::test]
async fn a_file_as_people_save_it_gives_the_same_catalog_and_no_events() {
    let shop = Shop::new().await;
    import(&shop, "clean.csv", CLEAN, &["--dry-run"])
        .await
        .exits(0)
        .says("Products: 2 added");
    import(&shop, "clean.csv", CLEAN, &[])
        .await
        .exits(0)
        .says("SKUs: 2 added");
    let (clean, events) = (stored(&shop).await, shop.count("outbox").await);
    assert_eq!(
        (&clean[0][0]["hours"]["sun"], &clean[1][0]["price"]),
        (&json!([["11:00", "21:00"]]), &json!(12_000))
    );

    let typed = format!(
        "[부산] 상품 목록\n\n{}\n,,\n",
        CLEAN
            .replace("12000", "\"12,000원\"")
            .replace("2027-08-14", "2027.8.14")
            .replace("name", " Name ")
    );
    let typed = typed.replace(",부산,", ",Busan,").replace('\n', "\r\n");
    let utf16: Vec<_> = format!("\u{feff}{}", CLEAN.replace(',', "\t"))
        .replace("밥\t노", "밥,노")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let lines = shop.admin(&["export"]).await.exits(0).stdout;
    let list = format!("[{}]", lines.trim().replace('\n', ",\n"));
    for (name, bytes) in [
        (
            "cp949.csv",
            encoding_rs::EUC_KR.encode(&typed).0.into_owned(),
        ),
        (
            "bom.csv",
            format!("\u{feff}{typed}").nfd().collect::<String>().into(),
        ),
        (
            "semicolons.csv",
            CLEAN.replace(',', ";").replace("35.18", "35,18").into(),
        ),
        ("unicode.txt", utf16),
        ("book.xlsx", workbook()),
        ("lines.jsonl", format!("\u{feff}\r\n{lines}\r\n").into()),
        ("list.json", list.clone().into()),
        (
            "envelope.json",
            format!(r#"{{"fields": [{{"id": "name"}}], "body": {{"items": {list}}}}}"#).into(),
        ),
        (
            "fewer-columns.csv",
            "id,category,name,region\n17,food,송정 돼지국밥,부산".into(),
        ),
    ] {
        import(&shop, name, bytes, &[])
            .await
            .exits(0)
            .says("Products: 0 added, 0 changed")
            .says("SKUs: 0 added, 0 changed");
    }
    assert_eq!(
        (stored(&shop).await, shop.count("outbox").await),
        (clean, events)
    );
}

#[tokio::test]
async fn bad_rows_change_nothing_unless_asked_and_are_written_out_as_text() {
    let shop = Shop::new().await;
    let file = "id,category,name,region,lat,lng\na,food,\"two\nlines\",부산,,\n\nb,food,=1+1,부산,\"35,18,0\",129\nc,boat,n,부산,,\na,food,other,부산,,\nd,food,n,부산,1,2,3\n";
    let refused = import(&shop, "shop.csv", file, &[])
        .await
        .exits(3)
        .says("shop.csv row 4, column lat: \"35,18,0\"");
    refused
        .says("row 5, column category: \"boat\"")
        .says("row 6, column id: product \"a\" is also in row 2")
        .says("row 7, it has 7 cells");
    assert_eq!(shop.count("product").await, 0);

    let rejects = shop.file("rejects.csv", "");
    import(&shop, "shop.csv", file, &["--rejects", &rejects])
        .await
        .exits(3)
        .says("Products: 1 added")
        .says("Rows rejected: 4");
    let written = std::fs::read_to_string(&rejects).unwrap();
    assert!(
        written.starts_with('\u{feff}')
            && written.contains(",'=1+1,")
            && written.lines().count() == 5,
        "{written}"
    );
    import(
        &shop,
        "mended.csv",
        written
            .lines()
            .take(2)
            .collect::<Vec<_>>()
            .join("\n")
            .replace(",\"35,18,0\",", ",35.18,"),
        &[],
    )
    .await
    .exits(0);
    assert_eq!(
        shop.value("SELECT jsonb_agg(name ORDER BY id) FROM product")
            .await,
        json!(["two\nlines", "=1+1"])
    );

    for (field, value, named) in [
        ("hours", json!({"mon": [["9", "25:00"]]}), "mon[0][0]"),
        (
            "skus",
            json!([{"id": "s", "date": DATE, "price": -1, "capacity": 1}]),
            "line 1, column skus[0].price: \"-1\"",
        ),
        (
            "skus",
            json!([{"id": "s", "date": "01/02/2027", "price": 1, "capacity": 1}]),
            "ambiguous",
        ),
        (
            "skus",
            json!([{"id": "s", "date": DATE, "price": 1}]),
            "give capacity or seats",
        ),
    ] {
        shop.import(&[
            json!({"id": "x", "category": "food", "name": "n", "region": "부산", field: value}),
        ])
        .await
        .exits(3)
        .says(named);
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_read_or_is_past_a_limit_is_refused_with_the_cause() {
    let shop = Shop::new().await;
    let mut bomb = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    bomb.start_file(
        "xl/sharedStrings.xml",
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
    )
    .unwrap();
    std::io::Write::write_all(&mut bomb, &vec![b' '; 49 << 20]).unwrap();
    for (name, bytes, named) in [
        ("empty.csv", Vec::new(), "it is empty"),
        ("other.csv", "a,b\n1,2".into(), "--mapping"),
        (
            "short.csv",
            "id,name,region\n1,n,부산".into(),
            "no column holds the category",
        ),
        (
            "twice.csv",
            "상품명,이름,분류,지역\n".into(),
            "could both be the name",
        ),
        (
            "quote.csv",
            CLEAN.replace("똠방", "\"똠방").into(),
            "a quote is opened and never closed",
        ),
        (
            "long.csv",
            format!("{CLEAN}{}", "x".repeat(5 << 20)).into(),
            "limit of 4 MiB",
        ),
        (
            "deep.json",
            "{\"a\":".repeat(100_000).into(),
            "nesting depth 32",
        ),
        (
            "orphan.csv",
            format!("product_id,date,price,capacity\nnone,{DATE},1,1").into(),
            "\"none\" is no product",
        ),
        (
            "bomb.xlsx",
            bomb.finish().unwrap().into_inner(),
            "unpacks past the limit",
        ),
    ] {
        import(&shop, name, bytes, &[])
            .await
            .exits(3)
            .says(name)
            .says(named);
    }
    import(&shop, "wrong.csv", CLEAN, &["--encoding", "cp949"])
        .await
        .exits(3)
        .says("--encoding");
    shop.admin(&["import", "missing.jsonl"])
        .await
        .exits(1)
        .says("missing.jsonl");
    assert_eq!(shop.count("product").await, 0);
}

#[tokio::test]
async fn what_is_sold_can_be_neither_taken_away_nor_deleted() {
    let shop = Shop::new().await;
    let file = |seats: &str, rooms: u32| {
        format!(
            "id,category,name,region,sku_id,date,price,seats,capacity\np,performance,n,서울,show,{DATE},1,{seats},\nh,lodging,n,서울,room,{DATE},1,,{rooms}\n"
        )
    };
    import(&shop, "a.csv", file("A-1|A-2", 3) + "idle,food,n,서울", &[])
        .await
        .exits(0);
    let worker = shop.worker("http,holds").await;
    let hold = worker
        .api
        .hold(
            "buyer",
            json!([{"sku_id": "show", "seats": ["A-1"]}, {"sku_id": "room", "quantity": 2}]),
            900,
        )
        .await;
    assert_eq!(worker.api.pay(&hold, "paid").await, "confirmed");
    import(&shop, "b.csv", file("A-2|A-3", 1), &[])
        .await
        .exits(3)
        .says("\"A-1\" of SKU \"show\" is sold")
        .says("below the 2 sold");
    import(
        &shop,
        "c.csv",
        "id,category,name,region\nnew,food,n,서울",
        &["--delete-missing"],
    )
    .await
    .exits(0)
    .says("1 deleted");
    assert_eq!(
        shop.value("SELECT jsonb_agg(id ORDER BY id) FROM product")
            .await,
        json!(["h", "new", "p"])
    );
}

#[tokio::test]
async fn a_mapping_and_a_stock_template_make_a_catalog_that_exports_to_itself() {
    let (shop, copy) = (Shop::new().await, Shop::new().await);
    let mapping = shop.file(
        "map.toml",
        "[columns]\nname = \"가게\"\ndescription = \"{메뉴} 전문\"\n[constants]\ncategory = \"food\"",
    );
    let file = "가게,메뉴,주소,영업시간\n@첫집,-국밥,강원도 강릉시 경포로 1,화-일 10:00-20:00\n둘째집,,경상북도 고령군 대가야로 1,문의";
    import(&shop, "own.csv", file, &["--mapping", &mapping])
        .await
        .exits(0)
        .says("1 read, 1 kept as unknown");
    import(&shop, "own.csv", file, &["--mapping", &mapping])
        .await
        .exits(0)
        .says("0 added, 0 changed, 2 unchanged");
    assert_eq!(
        shop.value("SELECT jsonb_agg(region || ' ' || district ORDER BY region) FROM product")
            .await,
        json!(["강릉 ", "경북 고령군"])
    );

    let template = root().join("worker/stock.toml");
    for added in ["Added 13 generated SKUs", "Added 0 generated SKUs"] {
        shop.admin(&[
            "stock",
            template.to_str().unwrap(),
            "--from",
            "2027-08-01",
            "--to",
            "2027-08-07",
        ])
        .await
        .exits(0)
        .says(added);
    }
    shop.admin(&["seed", "--regions", "여수", "--days", "2"])
        .await
        .exits(0);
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
        shop.admin(&["import", folder.join(name).to_str().unwrap()])
            .await
            .exits(0)
            .says(&format!("Products: {rows} added"));
    }
    shop.import_busan(&folder)
        .await
        .says("Placeholder positions kept as unknown: 2");
    assert!(
        shop.count("product WHERE category = 'food' AND hours IS NOT NULL")
            .await
            * 10
            >= (271 + 437) * 9
    );
    assert_eq!(
        shop.count("product WHERE region ~ '(광역|특별).*[시도]$' OR lng < 120")
            .await,
        0
    );
}
