//! The fields that a catalog file can give.

use waypost_shared::named_enum;

named_enum! {
    /// A field of a product or of a SKU.
    ///
    /// The order matters: first the ids that either kind of row may have, then the fields of a
    /// product, and from `SkuId` on those of a SKU.
    #[serde(try_from = "String")]
    Field {
        Id = "id",
        ProductId = "product_id",

        Category = "category",
        Name = "name",
        Description = "description",
        Region = "region",
        District = "district",
        Address = "address",
        Lat = "lat",
        Lng = "lng",
        Tags = "tags",
        DurationMin = "duration_min",
        MinAge = "min_age",
        Hours = "hours",
        Attributes = "attributes",
        Hidden = "hidden",
        ProductHolderLimit = "product_holder_limit",
        Popularity = "popularity",
        Plannable = "plannable",
        PlaceKind = "place_kind",
        Indoors = "indoors",
        Effort = "effort",
        Seasons = "seasons",
        TimesOfDay = "times_of_day",
        Suits = "suits",
        ClosedDays = "closed_days",
        Skus = "skus",

        SkuId = "sku_id",
        Date = "date",
        Start = "start",
        Price = "price",
        Guests = "guests",
        Capacity = "capacity",
        Seats = "seats",
        HolderLimit = "holder_limit",
        Grade = "grade",
        Section = "section",
        Aisles = "aisles",
        SaleFrom = "sale_from",
        SaleUntil = "sale_until",
        ValidUntil = "valid_until",
    }
}
