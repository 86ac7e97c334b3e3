//! Decides what must be written for the catalog to say what a source does. It is pure.

use std::collections::HashMap;

use sqlx::FromRow;
use waypost_shared::catalog::Removals;

use super::sighting::{Flaw, Letter, Seen, Sighting};
use crate::catalog::{
    record::{NewProduct, NewSku},
    table::Table,
};

/// What the catalog has of some products, of their SKUs, and of SKUs with the ids of theirs.
#[derive(Default)]
pub struct Stored {
    pub products: Vec<StoredProduct>,
    pub skus: Vec<StoredSku>,
    pub letters: Vec<Letter>,
}

#[derive(Default, FromRow)]
pub struct StoredProduct {
    pub id: String,
    pub source: Option<String>,
    pub hidden: bool,
    pub withdrawn: bool,
    /// From the source's row, in a column that the source decides.
    pub differs: bool,
}

#[derive(Default, FromRow)]
pub struct StoredSku {
    pub id: String,
    pub product_id: String,
    pub source: Option<String>,
    pub withdrawn: bool,
    pub is_sold: bool,
    pub is_seated: bool,
    pub is_past: bool,
    pub differs: bool,
}

/// Which stored rows a source may write.
pub struct Claim<'a> {
    pub source: &'a str,
    /// Those of no source too.
    pub adopts_products: bool,
    pub adopts_skus: bool,
}

/// All that is to be written for one product.
#[derive(Default)]
pub struct Edit<'a> {
    pub id: &'a str,
    pub product: ProductEdit<'a>,
    /// It goes on or off sale, which touches each of its SKUs.
    pub is_restocked: bool,
    pub new_skus: Vec<&'a NewSku>,
    pub changed_skus: Vec<&'a NewSku>,
    pub removed_skus: Vec<&'a str>,
    /// To replace its stored letters, if they differ.
    pub letters: Option<Vec<Letter>>,
    pub removals: Removals,
}

#[derive(Default, Clone, Copy, Debug, PartialEq)]
pub enum ProductEdit<'a> {
    #[default]
    None,
    Add(&'a NewProduct),
    Change(&'a NewProduct),
    Remove,
}

/// A reading and the stored rows, by their ids.
struct Survey<'a> {
    claim: &'a Claim<'a>,
    sightings: HashMap<&'a str, &'a Sighting>,
    products: HashMap<&'a str, &'a StoredProduct>,
    skus: HashMap<&'a str, &'a StoredSku>,
    skus_of: HashMap<&'a str, Vec<&'a StoredSku>>,
    letters_of: HashMap<&'a str, Vec<&'a Letter>>,
    /// The product that each SKU of the reading is to be under.
    parents: HashMap<&'a str, &'a str>,
}

/// The edits of those products that need any.
pub fn edits<'a>(
    sightings: &'a [Sighting],
    stored: &'a Stored,
    claim: &'a Claim<'a>,
) -> Vec<Edit<'a>> {
    let mut survey = Survey {
        claim,
        sightings: sightings.iter().map(|it| (&*it.id, it)).collect(),
        products: stored.products.iter().map(|it| (&*it.id, it)).collect(),
        skus: stored.skus.iter().map(|it| (&*it.id, it)).collect(),
        skus_of: HashMap::new(),
        letters_of: HashMap::new(),
        parents: HashMap::new(),
    };
    for sku in &stored.skus {
        survey.skus_of.entry(&sku.product_id).or_default().push(sku);
    }
    for letter in &stored.letters {
        let letters = survey.letters_of.entry(&letter.product_id);
        letters.or_default().push(letter);
    }
    for sighting in sightings {
        survey.find_parents(sighting);
    }
    let edits = sightings.iter().map(|sighting| survey.edit(sighting));
    edits
        .filter(|edit| edit.changes_catalog() || edit.letters.is_some())
        .collect()
}

impl Edit<'_> {
    pub fn changes_catalog(&self) -> bool {
        self.product != ProductEdit::None
            || !self.new_skus.is_empty()
            || !self.changed_skus.is_empty()
            || !self.removed_skus.is_empty()
    }
}

impl Claim<'_> {
    fn owns(&self, source: &Option<String>) -> bool {
        source.as_deref() == Some(self.source)
    }

    fn covers_product(&self, product: &StoredProduct) -> bool {
        self.owns(&product.source) || (product.source.is_none() && self.adopts_products)
    }

    fn covers_sku(&self, sku: &StoredSku) -> bool {
        self.owns(&sku.source) || (sku.source.is_none() && self.adopts_skus)
    }
}

impl<'a> Survey<'a> {
    /// Whether the product will be this source's, and stored, so that it can have SKUs.
    fn takes_skus(&self, sighting: &Sighting) -> bool {
        let stored = self.products.get(&*sighting.id);
        match sighting.product {
            Seen::Good(_) => stored.is_none_or(|it| self.claim.covers_product(it)),
            Seen::Bad => stored.is_some_and(|it| self.claim.owns(&it.source)),
            Seen::Missing | Seen::Unreadable => false,
        }
    }

    /// Of several products that give one SKU, the one that has it keeps it, or else the first gets it.
    fn find_parents(&mut self, sighting: &'a Sighting) {
        if !self.takes_skus(sighting) {
            return;
        }
        let parked = sighting.letters.iter().filter(|it| it.is_of_sku());
        let ids = sighting.skus.iter().map(|sku| &*sku.id);
        for id in ids.chain(parked.map(|letter| &*letter.id)) {
            let has_it = self
                .skus
                .get(id)
                .is_some_and(|it| it.product_id == sighting.id);
            if has_it || !self.parents.contains_key(id) {
                self.parents.insert(id, &sighting.id);
            }
        }
    }

    fn edit(&self, sighting: &'a Sighting) -> Edit<'a> {
        let mut edit = Edit {
            id: &sighting.id,
            ..Edit::default()
        };
        let mut letters = sighting.letters.clone();
        letters.extend(self.edit_product(sighting, &mut edit));

        let stored = self.products.get(edit.id);
        let is_gone = matches!(sighting.product, Seen::Missing)
            && stored.is_some_and(|it| self.claim.owns(&it.source));
        if self.takes_skus(sighting) {
            for sku in &sighting.skus {
                letters.extend(self.edit_sku(sku, &mut edit));
            }
        }
        if self.takes_skus(sighting) || is_gone {
            self.remove_skus(&mut edit);
        }

        letters.sort();
        let mut before = self.letters_of.get(edit.id).cloned().unwrap_or_default();
        before.sort();
        if !before.into_iter().eq(&letters) {
            edit.letters = Some(letters);
        }
        edit
    }

    fn edit_product(&self, sighting: &'a Sighting, edit: &mut Edit<'a>) -> Option<Letter> {
        let id = edit.id;
        let Some(stored) = self.products.get(id) else {
            if let Seen::Good(product) = &sighting.product {
                edit.product = ProductEdit::Add(product);
            }
            return None;
        };
        let is_owned = self.claim.owns(&stored.source);
        let was_on_sale = !stored.hidden && !stored.withdrawn;
        let is_on_sale = match &sighting.product {
            Seen::Good(_) if !self.claim.covers_product(stored) => {
                let why = claimed_by(&stored.source);
                return Some(Letter::new(id, Table::Product, id, Flaw::Claimed, &why));
            }
            Seen::Good(product) if stored.differs || stored.withdrawn || !is_owned => {
                edit.product = ProductEdit::Change(product);
                !product.hidden
            }
            Seen::Missing if is_owned && !stored.withdrawn => {
                edit.product = ProductEdit::Remove;
                false
            }
            _ => was_on_sale,
        };
        edit.is_restocked = is_on_sale != was_on_sale;
        edit.removals.products = (was_on_sale && !is_on_sale).into();
        None
    }

    fn edit_sku(&self, sku: &'a NewSku, edit: &mut Edit<'a>) -> Option<Letter> {
        let refusal = |flaw, why: &str| Some(Letter::new(edit.id, Table::Sku, &sku.id, flaw, why));
        let also_under = |other: &str| format!("column id: product {other} has a SKU with this id");
        let parent = self.parents[&*sku.id];
        if parent != edit.id {
            return refusal(Flaw::Duplicate, &also_under(parent));
        }
        let Some(stored) = self.skus.get(&*sku.id) else {
            edit.new_skus.push(sku);
            return None;
        };

        let is_moving = stored.product_id != edit.id;
        let is_owned = self.claim.owns(&stored.source);
        if !self.claim.covers_sku(stored) || (is_moving && !is_owned) {
            return refusal(Flaw::Claimed, &claimed_by(&stored.source));
        }
        let old_parent = self.sightings.get(&*stored.product_id);
        let is_let_go = old_parent.is_some_and(|it| !matches!(it.product, Seen::Unreadable));
        if is_moving && !is_let_go && !stored.withdrawn {
            return refusal(Flaw::Duplicate, &also_under(&stored.product_id));
        }
        if stored.is_sold && stored.is_seated != sku.seats.is_some() {
            let why = "column seats: it has sales, so it cannot switch between seats and a count";
            return refusal(Flaw::Sold, why);
        }
        if stored.differs || stored.withdrawn || !is_owned {
            edit.changed_skus.push(sku);
        }
        None
    }

    fn remove_skus(&self, edit: &mut Edit<'a>) {
        for sku in self.skus_of.get(edit.id).into_iter().flatten() {
            if self.claim.covers_sku(sku) && !sku.withdrawn && !self.parents.contains_key(&*sku.id)
            {
                edit.removed_skus.push(&sku.id);
                edit.removals.skus += u64::from(!sku.is_past);
            }
        }
    }
}

fn claimed_by(source: &Option<String>) -> String {
    match source {
        Some(other) => format!(
            "column id: catalog source {other} has one with this id; give either's ids a prefix"
        ),
        None => "column id: one with this id came from a file or from SQL; delete that one, \
                 give this source's ids a prefix, or set its adopt = true"
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLAIM: Claim = Claim {
        source: "events",
        adopts_products: false,
        adopts_skus: false,
    };

    /// A product whose own row is left as it is.
    fn giving(id: &str, skus: &[&str]) -> Sighting {
        let sku = |sku: &&str| NewSku {
            id: sku.to_string(),
            product_id: id.into(),
            ..NewSku::default()
        };
        Sighting {
            id: id.into(),
            product: Seen::Bad,
            skus: skus.iter().map(sku).collect(),
            letters: Vec::new(),
        }
    }

    /// Products a and b, and the SKU s under b.
    fn stored() -> Stored {
        let product = |id: &str| StoredProduct {
            id: id.into(),
            source: Some("events".into()),
            ..StoredProduct::default()
        };
        let sku = StoredSku {
            id: "s".into(),
            product_id: "b".into(),
            source: Some("events".into()),
            differs: true,
            ..StoredSku::default()
        };
        Stored {
            products: vec![product("a"), product("b")],
            skus: vec![sku],
            letters: Vec::new(),
        }
    }

    #[test]
    fn a_sku_moves_only_once_its_product_is_seen_to_have_let_it_go() {
        let stored = stored();
        let moved = [giving("a", &["s"]), giving("b", &[])];
        let found = edits(&moved, &stored, &CLAIM);
        assert_eq!(found.len(), 1, "it is not also removed");
        assert_eq!(found[0].changed_skus[0].product_id, "a");

        let shared = [giving("a", &["s"]), giving("b", &["s"])];
        for sightings in [&shared[..], &shared[..1]] {
            let found = edits(sightings, &stored, &CLAIM);
            assert!(!found[0].changes_catalog());
            assert_eq!(found[0].letters.as_ref().unwrap()[0].cause, "duplicate");
        }
    }

    #[test]
    fn only_a_row_that_is_known_to_be_gone_is_removed() {
        let stored = stored();
        let removed = |sighting| {
            let sightings = [sighting];
            let found = edits(&sightings, &stored, &CLAIM);
            found.iter().map(|edit| edit.removals.skus).sum::<u64>()
        };
        let parked = Sighting {
            letters: vec![Letter::new("b", Table::Sku, "s", Flaw::BadRow, "")],
            ..giving("b", &[])
        };
        assert_eq!(removed(giving("b", &[])), 1);
        assert_eq!(removed(parked), 0);
        assert_eq!(removed(Sighting::unreadable("b", "")), 0);
    }
}
