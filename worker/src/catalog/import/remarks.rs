//! The writer's remarks, in the words of a file.

use waypost_shared::text::counted;

use crate::catalog::writer::{Caution, Remarks, Sharing};

/// How many sets of SKUs that share their stock are named.
const MOST_SHARINGS: usize = 10;

pub fn sentences(remarks: &Remarks) -> Vec<String> {
    let sharing = &remarks.sharing;
    let mut sentences = Vec::from_iter(sharing.iter().take(MOST_SHARINGS).map(shared));
    if sharing.len() > MOST_SHARINGS {
        let more = counted((sharing.len() - MOST_SHARINGS) as u64, "more set");
        sentences.push(format!("Seats or capacity are shared in {more} of SKUs."));
    }
    sentences.extend(remarks.cautions.iter().map(cautioned));
    sentences
}

fn shared(sharing: &Sharing) -> String {
    let skus = sharing.skus.join(", ");
    let Some(first) = &sharing.first_seat else {
        let capacity = sharing.capacity;
        return format!("SKUs {skus} are in one section, so they share a capacity of {capacity}.");
    };
    let seats = counted(sharing.seats as u64, "seat");
    if sharing.is_kept_apart {
        return format!(
            "SKUs {skus} name the same {seats}, such as {first}, and still sell them apart. \
             Give them one section to share the seats, or a section each if they are different."
        );
    }
    format!(
        "SKUs {skus} share {seats}, such as {first}: each is sold once, at any of their prices. \
         If they are different seats, give each SKU its own section."
    )
}

fn cautioned(caution: &Caution) -> String {
    match caution {
        Caution::Moved {
            skus,
            example,
            sold,
        } => format!(
            "This moves {}, such as {example}, with {} sold. Each order and live hold gets an event.",
            counted(*skus, "SKU"),
            counted(*sold, "unit")
        ),
        Caution::Parted { skus: [one, other] } => format!(
            "WARNING: SKUs {one} and {other} have sold from the same stock, and this parts them, so \
             each can sell what the other has sold. If they are prices of one showing, give them \
             the same date, start and section."
        ),
        Caution::LimitByGrade { product } => format!(
            "Each grade of {product} has its own holder_limit, which a buyer can pass by mixing \
             grades. For a limit over the whole showing, give product_holder_limit."
        ),
    }
}
