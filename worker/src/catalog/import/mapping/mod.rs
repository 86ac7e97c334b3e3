//! Which column holds which field: by the usual names, or by a mapping.
//!
//! [`Mappings`] picks the mapping that suits a header, and gives the [`Layout`] by which the rows
//! under that header are read.

mod field;
mod file;
mod layout;
mod usual;

use self::usual::key;
use chrono_tz::Tz;

pub use self::{
    field::Field,
    file::Mapping,
    layout::{Layout, Piece},
    usual::{category, fact_values},
};
use crate::platform::Result;

/// Only this many cells of a row are looked at to tell whether it is a header.
const MOST_CELLS_JUDGED: usize = 1000;

/// The mapping that was asked for, or else the ready ones and the usual names.
pub struct Mappings {
    /// Tried in order. The first whose columns are all in a header is used.
    candidates: Vec<Candidate>,
    /// For a header that has the columns of no candidate.
    otherwise: Candidate,
    /// The shop's.
    zone: Tz,
}

struct Candidate {
    mapping: Mapping,
    /// The keys of the columns that the mapping names.
    wanted: Vec<String>,
}

impl Candidate {
    fn new(mapping: Mapping) -> Self {
        let wanted = mapping
            .columns_named()
            .iter()
            .map(|name| key(name))
            .collect();
        Self { mapping, wanted }
    }

    fn fits(&self, keys: &[String]) -> bool {
        self.wanted.iter().all(|wanted| keys.contains(wanted))
    }
}

impl Mappings {
    /// `chosen` is the value of `--mapping`.
    pub fn new(chosen: Option<&str>, zone: Tz) -> Result<Self> {
        if let Some(name) = chosen {
            return Ok(Self {
                candidates: Vec::new(),
                otherwise: Candidate::new(Mapping::open(name)?),
                zone,
            });
        }
        Ok(Self {
            candidates: Mapping::ready()?.into_iter().map(Candidate::new).collect(),
            ..Self::usual(zone)
        })
    }

    /// The usual names alone.
    pub fn usual(zone: Tz) -> Self {
        Self {
            candidates: Vec::new(),
            otherwise: Candidate::new(Mapping::default()),
            zone,
        }
    }

    fn choose(&self, keys: &[String]) -> &Candidate {
        self.candidates
            .iter()
            .find(|candidate| candidate.fits(keys))
            .unwrap_or(&self.otherwise)
    }

    /// How many different cells are names of columns that could be used.
    pub fn known<'t>(&self, cells: impl IntoIterator<Item = &'t str>) -> usize {
        let mut keys: Vec<_> = cells.into_iter().take(MOST_CELLS_JUDGED).map(key).collect();
        keys.sort_unstable();
        keys.dedup();
        let wanted = &self.choose(&keys).wanted;
        keys.iter()
            .filter(|key| wanted.contains(key) || usual::field(key).is_some())
            .count()
    }

    /// Works out where each field is in the rows under this header, or says why that is unclear.
    pub fn layout(&self, header: Vec<String>) -> Result<Layout<'_>, String> {
        let keys: Vec<_> = header.iter().map(|name| key(name)).collect();
        Layout::new(header, &keys, &self.choose(&keys).mapping, self.zone)
    }
}
