//! A set of global transaction ids, which names a place in the log of any server of a group.

use std::{collections::BTreeMap, fmt, str::FromStr};

use mysql_common::packets::Sid;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// For each origin, the first and last number of each run, in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Gtids(BTreeMap<Origin, Vec<(u64, u64)>>);

/// The server on which a transaction was first made, and its tag, which is mostly empty.
type Origin = (Uuid, String);

impl Gtids {
    pub fn add(&mut self, server: Uuid, tag: &str, first: u64, last: u64) {
        let runs = self.0.entry((server, tag.into())).or_default();
        runs.push((first, last));
        runs.sort_unstable();
        runs.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1 + 1;
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
    }

    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|(origin, theirs)| {
            let ours = self.0.get(origin).map_or(&[][..], Vec::as_slice);
            let is_covered =
                |run: &(u64, u64)| ours.iter().any(|our| our.0 <= run.0 && run.1 <= our.1);
            theirs.iter().all(is_covered)
        })
    }

    /// Whether the two can be of the same group of servers.
    pub fn shares_an_origin_with(&self, other: &Self) -> bool {
        self.0.keys().any(|origin| other.0.contains_key(origin))
    }

    /// As the request for a log wants them.
    pub fn sids(&self) -> Vec<Sid<'static>> {
        self.parts().filter_map(|part| part.parse().ok()).collect()
    }

    fn parts(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|((server, tag), runs)| {
            let mut part = server.to_string();
            if !tag.is_empty() {
                part += &format!(":{tag}");
            }
            for (first, last) in runs {
                part += &format!(":{first}-{last}");
            }
            part
        })
    }
}

impl FromStr for Gtids {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = || format!("{text:?} is not a set of GTIDs");
        let mut set = Self::default();
        for part in text.split(',').map(str::trim).filter(|it| !it.is_empty()) {
            let mut pieces = part.split(':');
            let server = pieces.next().and_then(|server| server.parse().ok());
            let server = server.ok_or_else(wrong)?;
            let mut tag = "";
            for piece in pieces {
                if !piece.starts_with(|c: char| c.is_ascii_digit()) {
                    tag = piece;
                    continue;
                }
                let (first, last) = piece.split_once('-').unwrap_or((piece, piece));
                let number = |text: &str| text.parse().map_err(|_| wrong());
                set.add(server, tag, number(first)?, number(last)?);
            }
        }
        Ok(set)
    }
}

impl fmt::Display for Gtids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.parts()).join(","))
    }
}

impl TryFrom<String> for Gtids {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Gtids> for String {
    fn from(set: Gtids) -> Self {
        set.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562";

    fn set(runs: &str) -> Gtids {
        format!("{A}:{runs}").parse().unwrap()
    }

    #[test]
    fn a_number_that_fills_a_gap_joins_its_neighbours() {
        let mut gtids = set("1-3:5:9:nightly:1");
        gtids.add(A.parse().unwrap(), "", 4, 4);

        assert_eq!(gtids.to_string(), format!("{A}:1-5:9-9,{A}:nightly:1-1"));
        assert_eq!(gtids.to_string().parse(), Ok(gtids.clone()));
        assert_eq!(gtids.sids().len(), 2);
    }

    #[test]
    fn a_set_with_a_gap_does_not_include_one_without() {
        assert!(set("1-9").includes(&set("1-3:5")));
        assert!(set("1-9").includes(&Gtids::default()));
        assert!(!set("1-3:5").includes(&set("1-5")));
        assert!(!set("1-9").includes(&set("nightly:1")));
    }
}
