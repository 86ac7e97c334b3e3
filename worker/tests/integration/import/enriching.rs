//! `import --enrich` adds facts to the products that a file's rows are of, with no shared id.

use rig::Shop;
use serde_json::json;

use super::{import, stored};

const PLACES: &str = "\
id,category,name,region,lat,lng
beach,activity,은모래해수욕장,부산,35.150,129.110
zone,activity,은모래 관광특구,부산,35.151,129.110
east,activity,동쪽 한들공원,부산,35.200,129.003
west,activity,서쪽 한들공원,부산,35.200,128.997
";

const FACTS: &str = "\
name,lat,lng,popularity,suits
은모래,35.152,129.111,\"5,200\",\"아이, 가족\"
한들공원,35.200,129.000,300,
미리내사,35.300,129.200,900,
";

#[tokio::test]
async fn a_row_enriches_its_place_and_one_that_is_ambiguous_or_unknown_is_listed() {
    let shop = Shop::new().await;
    import(&shop, "places.csv", PLACES, &[]).await.exits(0);
    let plain = stored(&shop).await;

    import(&shop, "facts.csv", FACTS, &["--enrich", "--dry-run"]).await;
    assert_eq!(stored(&shop).await, plain);

    import(&shop, "facts.csv", FACTS, &["--enrich"])
        .await
        .says("동쪽 한들공원")
        .says("서쪽 한들공원")
        .says("미리내사")
        .says("1 of 3 matched");
    let known = "SELECT jsonb_agg(jsonb_build_array(id, popularity, suits)) FROM product WHERE popularity > 0";
    assert_eq!(
        shop.value(known).await,
        json!([["beach", 5200, ["children", "families"]]])
    );
    let enriched = stored(&shop).await;

    // Neither file takes back what the other said, however often it is read.
    import(&shop, "facts.csv", FACTS, &["--enrich"])
        .await
        .says("0 changed");
    import(&shop, "places.csv", PLACES, &[]).await.exits(0);
    assert_eq!(stored(&shop).await, enriched);

    let unclear = FACTS.replace("5,200", "많음");
    import(&shop, "facts.csv", unclear, &["--enrich"])
        .await
        .says("popularity");
    assert_eq!(stored(&shop).await, enriched);
}
