//! Files that have only some columns, and files that say where a product is in other ways.

use rig::Shop;
use serde_json::json;

use super::{CLEAN, import, stored};

async fn stocked() -> Shop {
    let shop = Shop::new().await;
    import(&shop, "clean.csv", CLEAN, &[]).await.exits(0);
    shop
}

#[tokio::test]
async fn a_file_of_ids_and_one_column_changes_that_column_alone() {
    let shop = stocked().await;
    let mut expected = stored(&shop).await;
    for (file, field, value) in [
        (
            "SKU코드,가격\na,\"13,000원\"",
            "/skus/0/price",
            json!(13_000),
        ),
        ("id,재고\nb,7", "/skus/1/capacity", json!(7)),
        (
            "SKU코드,상품명,날짜\nb,메모,2027.8.16",
            "/skus/1/date",
            json!("2027-08-16"),
        ),
        (
            "상품코드,설명\n17,진한 국물",
            "/products/0/description",
            json!("진한 국물"),
        ),
        (
            "상품코드,상품명\n18,새 호텔",
            "/products/1/name",
            json!("새 호텔"),
        ),
        (
            "id,주소\n18,부산 동구 중앙대로 1",
            "/products/1/district",
            json!("동구"),
        ),
    ] {
        import(&shop, "part.csv", file, &[])
            .await
            .exits(0)
            .says("1 changed");
        *expected.pointer_mut(field).unwrap() = value;
        assert_eq!(stored(&shop).await, expected, "{file}");
    }
}

#[tokio::test]
async fn such_a_file_adds_nothing_blanks_nothing_needed_and_deletes_nothing() {
    let shop = stocked().await;
    let before = stored(&shop).await;
    for (file, flags, words) in [
        (
            "SKU코드,가격\na,1\nz,2",
            &[][..],
            "row 3, column id: sku \"z\" is not in the catalog",
        ),
        (
            "상품코드,설명\n19,새것",
            &[],
            "no column holds the category or name or region",
        ),
        ("SKU코드,가격\na,", &[], "column 가격"),
        ("상품코드,가격\n17,100", &[], "no column holds the"),
        (
            "SKU코드,가격\na,1",
            &["--delete-missing"],
            "only some columns",
        ),
    ] {
        import(&shop, "part.csv", file, flags)
            .await
            .exits(3)
            .says(words);
    }
    assert_eq!(stored(&shop).await, before);
}

#[tokio::test]
async fn a_city_wins_over_its_province_and_a_made_up_id_stays_what_it_was() {
    let shop = Shop::new().await;
    let file = "분류,상품명,시도,시군구\n음식점,돌산 게장,전라남도,여수시";
    import(&shop, "yeosu.csv", file, &[]).await.exits(0);

    let id = r"'p-' || left(encode(sha256(
        'food\000'::bytea || convert_to('돌산 게장', 'UTF8') || '\000' || convert_to('전남', 'UTF8')
        || '\000' || convert_to('여수시', 'UTF8') || '\000'), 'hex'), 16)";
    assert_eq!(
        shop.value(&format!("SELECT region FROM product WHERE id = {id}"))
            .await,
        "여수"
    );
}
