//! Catalog files in and out.

mod amending;
mod damage;
mod enriching;
mod formats;
mod refusals;

use rig::{Output, Shop};
use serde_json::{Value, json};

/// Two products with a SKU each, written just as the manual asks.
const CLEAN: &str = "\
id,category,name,region,district,lat,lng,tags,hours,sku_id,date,start,price,capacity
17,food,송정 돼지국밥,부산,해운대구,35.18,129.2,\"국밥,노포\",11:00-21:00,\
a,2027-08-14,19:30,12000,40
18,lodging,똠방 호텔,부산,중구,35.1,129.03,,,b,2027-08-15,,90000,3
";

/// Saves the bytes under that name, and imports the file.
async fn import(shop: &Shop, name: &str, bytes: impl AsRef<[u8]>, flags: &[&str]) -> Output {
    let path = shop.file(name, bytes);
    shop.admin(&[&["import", &path], flags].concat()).await
}

/// Every column of the catalog, but for the versions of its SKUs.
async fn stored(shop: &Shop) -> Value {
    let products = "SELECT jsonb_agg(p ORDER BY id) FROM product AS p";
    let skus = "SELECT jsonb_agg(to_jsonb(s) - 'version' ORDER BY id) FROM sku AS s";
    json!({
        "products": shop.value(products).await,
        "skus": shop.value(skus).await,
    })
}
