//! `waypost payments --csv`.

use std::io::{self, Write};

use waypost_shared::payments::PaymentFilter;

use super::{
    exit::{Status, Stop},
    output::{PIPE_WIDTH, blank_page},
};
use crate::{link::Link, report::payments::Export};

/// Nothing is printed until every page has been read, so a failure leaves no half of a file.
pub async fn print_csv(link: &Link, filter: PaymentFilter) -> Result<Status, Stop> {
    let mut export = Export::new(filter);
    while let Some(command) = export.next_page() {
        let page = link.ask(&command, None, drop).await?;
        export
            .add(serde_json::from_value(page)?)
            .map_err(Stop::usage)?;
    }
    let zone = blank_page(link, PIPE_WIDTH).await?.zone;
    match io::stdout().write_all(&export.csv(zone)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Stop::bad_file("standard output".as_ref(), error))
        }
        _ => Ok(Status::Done),
    }
}
