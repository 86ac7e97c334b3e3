//! What `import` is asked to do.

use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use crate::{
    catalog::writer::Missing,
    platform::{Error, Result},
};

// The command's arguments. Their doc comments are its help.
#[derive(Clone, clap::Args)]
pub struct Options {
    /// CSV, TSV, xlsx, JSON or JSON Lines, holding products, SKUs or both
    #[arg(required = true, value_name = "FILE")]
    pub(super) files: Vec<PathBuf>,
    /// Report what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// A TOML file, or tourapi, busan-food, busan-food-older, national-performances,
    /// national-attractions, visit-busan or sights-audience
    #[arg(long, value_name = "NAME|FILE")]
    pub(super) mapping: Option<String>,
    /// Such as cp949 or utf-16le [default: recognised from the file]
    #[arg(long, value_parser = encoding)]
    pub(super) encoding: Option<&'static Encoding>,
    /// Import the good rows, and write the bad ones to this CSV file
    #[arg(long, value_name = "FILE")]
    pub rejects: Option<PathBuf>,
    /// Delete the products and SKUs that the files leave out, unless they have sales
    #[arg(long, conflicts_with = "rejects")]
    pub(super) delete_missing: bool,
    /// Add no product: match each row to one by name and distance, and add the row's facts to it
    #[arg(long, conflicts_with_all = ["rejects", "delete_missing"])]
    pub enrich: bool,
}

impl Options {
    /// Checks that every file exists and will not be overwritten, and adds up their bytes.
    pub(super) fn measure_files(&self) -> Result<u64> {
        let mut bytes = 0;
        for path in &self.files {
            let metadata = path.metadata().map_err(|error| {
                Error::fault_in(format_args!("cannot read {}", path.display()), error)
            })?;
            if self.writes_rejects_to(path) {
                let why = "it would overwrite a file that is being imported";
                return Err(Error::invalid("--rejects", why));
            }
            bytes += metadata.len();
        }
        Ok(bytes)
    }

    fn writes_rejects_to(&self, path: &Path) -> bool {
        match &self.rejects {
            Some(rejects) => rejects.canonicalize().ok() == path.canonicalize().ok(),
            None => false,
        }
    }

    pub(super) fn missing(&self) -> Missing {
        if self.delete_missing {
            Missing::Delete
        } else {
            Missing::Keep
        }
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    // Korean users know it as cp949, which is no label in the web's standard of encodings.
    let label = if label.eq_ignore_ascii_case("cp949") {
        "windows-949"
    } else {
        label
    };
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding such as utf-8, cp949 or utf-16le")
}
