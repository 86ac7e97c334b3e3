//! What the planner's tests and benchmark share: the plan rules in SQL, and the real Busan catalog.

use std::{collections::HashSet, path::PathBuf};

use serde_json::Value;

use super::{Shop, root};

pub fn items(plan: &Value) -> impl Iterator<Item = &Value> {
    plan["days"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|day| day["items"].as_array().unwrap())
}

/// The folder of public tourism data: `PUBLIC_DATA`, or `../shared/data` beside the checkout.
pub fn public_data() -> Option<PathBuf> {
    let folder = std::env::var_os("PUBLIC_DATA")
        .map_or_else(|| root().join("../shared/data"), PathBuf::from);
    folder.join("busan-food.csv").exists().then_some(folder)
}

impl Shop {
    /// The rules are checked again from the catalog, so that a fault shared by the composer and the validator shows.
    pub async fn broken_rules(&self, reply: &Value) -> Vec<String> {
        let (plans, mut broken) = (reply["plans"].as_array().unwrap(), Vec::new());
        let products: Vec<HashSet<_>> = plans
            .iter()
            .map(|plan| {
                items(plan)
                    .map(|item| item["product_id"].as_str())
                    .collect()
            })
            .collect();
        for (index, plan) in plans.iter().enumerate() {
            let check = sqlx::query_scalar::<_, String>(include_str!("plan_rules.sql"))
                .bind(plan)
                .bind(&reply["conditions"]);
            broken.extend(check.fetch_all(&self.db).await.unwrap());
            let own = &products[index];
            let alike = products[..index]
                .iter()
                .filter(|other| 2 * own.intersection(other).count() > own.len().min(other.len()));
            broken.extend(alike.map(|_| format!("plan {} is too like another", index + 1)));
        }
        broken
    }

    pub async fn assert_three_valid_plans(&self, reply: &Value) {
        assert!(
            reply["plans"][2].is_object() && reply["refusal"].is_null(),
            "{}",
            reply["refusal"]
        );
        assert_eq!(self.broken_rules(reply).await, [""; 0], "{reply}");
    }

    pub async fn import_busan(&self, folder: &std::path::Path) -> super::Output {
        let names = [
            "food.csv",
            "lodging.json",
            "attractions.json",
            "culture.json",
            "leports.json",
        ];
        let files = names.map(|name| format!("{}/busan-{name}", folder.display()));
        self.admin(
            &["import"]
                .into_iter()
                .chain(files.iter().map(String::as_str))
                .collect::<Vec<_>>(),
        )
        .await
        .exits(0)
    }
}
