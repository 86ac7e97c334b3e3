//! What the planner's tests and benchmark share: the plan rules in SQL, and the real Busan catalog.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{Json, Output, Shop, root};

const BUSAN_FILES: [&str; 5] = [
    "busan-food.csv",
    "busan-lodging.json",
    "busan-attractions.json",
    "busan-culture.json",
    "busan-leports.json",
];

const SIGHTS_FILES: [&str; 2] = ["busan-sights-popularity.csv", "busan-sights-audience.csv"];

/// The items of all a plan's days, in order.
pub fn items(plan: &Value) -> impl Iterator<Item = &Value> {
    let days = plan["days"].list();
    days.iter().flat_map(|day| day["items"].list())
}

/// The folder of public tourism data: `PUBLIC_DATA`, or `../shared/data` beside the checkout.
pub fn public_data() -> Option<PathBuf> {
    let folder = match std::env::var_os("PUBLIC_DATA") {
        Some(folder) => PathBuf::from(folder),
        None => root().join("../shared/data"),
    };
    folder.join("busan-food.csv").exists().then_some(folder)
}

/// Whether two plans share more than half the products of the smaller one.
/// One that both have because it was asked for by name counts in neither.
fn are_too_alike(one: &Value, other: &Value, conditions: &Value) -> bool {
    let [one, other] = [one, other].map(products);
    let shared = Vec::from_iter(one.intersection(&other));
    let named = shared
        .iter()
        .filter(|(_, name)| is_named(name, conditions))
        .count();
    2 * (shared.len() - named) > one.len().min(other.len()) - named
}

/// Their ids and names.
fn products(plan: &Value) -> HashSet<(&str, &str)> {
    items(plan)
        .map(|item| (item["product_id"].text(), item["name"].text()))
        .collect()
}

fn is_named(name: &str, conditions: &Value) -> bool {
    let of_days = conditions["day_wishes"].list().iter().map(|it| &it["wish"]);
    let lists = [&conditions["include"], &conditions["tastes"]];
    let mut wishes = lists.into_iter().flat_map(Json::list).chain(of_days);
    let name = name.replace(' ', "");
    wishes.any(|wish| name.contains(&wish.text().replace(' ', "")))
}

impl Shop {
    /// The rules that a reply's plans break. They are checked again from the catalog, so that a
    /// fault shared by the composer and the validator shows.
    pub async fn broken_rules(&self, reply: &Value) -> Vec<String> {
        let plans = reply["plans"].list();
        let mut broken = Vec::new();
        for (index, plan) in plans.iter().enumerate() {
            let check = sqlx::query_scalar::<_, String>(include_str!("plan_rules.sql"))
                .bind(plan)
                .bind(&reply["conditions"]);
            broken.extend(check.fetch_all(&self.db).await.unwrap());

            for earlier in &plans[..index] {
                if are_too_alike(plan, earlier, &reply["conditions"]) {
                    broken.push(format!("plan {} is too like another", index + 1));
                }
            }
        }
        broken
    }

    /// Asserts that a reply refuses nothing, and has three plans that break no rule.
    pub async fn assert_three_valid_plans(&self, reply: &Value) {
        assert!(reply["refusal"].is_null(), "{}", reply["refusal"]);
        assert_eq!(reply["plans"].list().len(), 3, "{reply}");

        let broken = self.broken_rules(reply).await;
        assert!(broken.is_empty(), "{broken:?} in {reply}");
    }

    /// Imports Busan's five files from the folder of [`public_data`].
    pub async fn import_busan(&self, folder: &Path) -> Output {
        let files = BUSAN_FILES.map(|name| folder.join(name));
        let mut args = vec!["import"];
        args.extend(files.iter().map(|file| file.to_str().unwrap()));
        self.admin(&args).await.exits(0)
    }

    /// Adds what the two files about Busan's sights say to the products of [`Self::import_busan`].
    pub async fn enrich_busan(&self, folder: &Path) -> Output {
        let files = SIGHTS_FILES.map(|name| folder.join(name));
        let mut args = vec!["import", "--enrich"];
        args.extend(files.iter().map(|file| file.to_str().unwrap()));
        self.admin(&args).await.exits(0)
    }

    /// Generates stock between these dates, from the sample template.
    pub async fn stock_sample(&self, from: &str, to: &str) {
        let template = root().join("worker/stock.toml");
        let args = [
            "stock",
            template.to_str().unwrap(),
            "--from",
            from,
            "--to",
            to,
        ];
        self.admin(&args).await.exits(0);
    }
}
