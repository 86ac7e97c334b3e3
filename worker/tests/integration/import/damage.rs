//! Files that a stray quote or a spreadsheet has changed.

use rig::Shop;
use rust_xlsxwriter::{Format, Formula, Workbook, Worksheet, XlsxError};
use serde_json::json;

use super::{import, stored};

/// Two shows, which `edit` may spoil.
fn workbook(edit: impl Fn(&mut Worksheet) -> Result<&mut Worksheet, XlsxError>) -> Vec<u8> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet();
    let rows = [
        "상품코드,분류,상품명,지역,관람연령,메모",
        "a,공연,달빛,부산",
        "b,공연,별빛,부산",
    ];
    sheet
        .write_row_matrix(0, 0, rows.map(|row| row.split(',')))
        .unwrap();
    edit(sheet).unwrap();
    book.save_to_buffer().unwrap()
}

#[tokio::test]
async fn rows_between_two_stray_quotes_are_never_deleted() {
    let shop = Shop::new().await;
    let file = |first: &str, fourth: &str| {
        let rows = [first, "국밥", "밀면", fourth, "어묵"].into_iter().zip(1..);
        let rows = rows.map(|(text, id)| format!("p{id},food,가게 {id},{text},부산\n"));
        format!(
            "id,category,name,description,region\n{}",
            String::from_iter(rows)
        )
    };
    import(&shop, "clean.csv", file("자리", "피자"), &[])
        .await
        .exits(0);
    let before = stored(&shop).await;

    for fourth in ["화덕 피자 12\" 한 판", "화덕 피자 12\""] {
        let stray = file("\"바다가 보이는 자리", fourth);
        let output = import(&shop, "stray.csv", stray, &["--delete-missing"]).await;
        output
            .exits(3)
            .says("row 2, column description: it begins with a quote");
    }
    assert_eq!(stored(&shop).await, before);
}

#[tokio::test]
async fn a_cell_that_has_lost_its_value_rejects_its_row_by_name() {
    let shop = Shop::new().await;
    let failed = |error| Formula::new("Z9").set_result(error);
    let csv = |row: &str| format!("상품코드,분류,상품명,지역\n{row}").into_bytes();
    for (file, words) in [
        (
            workbook(|it| it.write(1, 2, failed("#REF!"))),
            "cell C2 holds the error #REF!",
        ),
        (
            workbook(|it| it.write(2, 4, failed("#N/A"))),
            "cell E3 holds the error #N/A",
        ),
        (
            workbook(|it| it.write(2, 4, Formula::new("10+9"))),
            "cell E3 is a formula with no",
        ),
        (
            workbook(|it| it.write(1, 0, 8.80123e12)),
            "cell A2 is 8.80123E12, an id that",
        ),
        (csv("a,공연,#NAME?,부산"), "cell C2 holds the error #NAME?"),
        (
            csv("8.80123E+12,공연,달빛,부산"),
            "format the column as text",
        ),
    ] {
        import(&shop, "file", file, &[]).await.exits(3).says(words);
    }
    assert_eq!(shop.count("product").await, 0);

    let in_a_note = workbook(|it| it.write(1, 5, failed("#REF!")));
    import(&shop, "file", in_a_note, &[]).await.exits(0);
}

#[tokio::test]
async fn a_merged_cell_counts_in_each_row_and_an_id_keeps_its_zeros() {
    let shop = Shop::new().await;
    let file = workbook(|sheet| {
        sheet.write_with_format(1, 0, 17, &Format::new().set_num_format("00000"))?;
        sheet.write_row(3, 0, ["c", "공연", "햇빛", "부산"])?;
        sheet.merge_range(1, 4, 2, 4, "19세 이상", &Format::new())
    });
    import(&shop, "book.xlsx", file, &[]).await.exits(0);

    let ages = shop
        .value("SELECT jsonb_object_agg(id, min_age) FROM product")
        .await;
    assert_eq!(ages, json!({"00017": 19, "b": 19, "c": 0}));
}
