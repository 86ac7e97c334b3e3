//! How a model's rows of tokens become one vector, by the files that sentence-transformers saves.
//!
//! A model that asks for anything else is refused, since its vectors would be wrong without a sign.

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pooling {
    Mean,
    FirstToken,
}

impl Pooling {
    /// `config` is the text of `1_Pooling/config.json`.
    pub fn read(config: &str) -> anyhow::Result<Self> {
        let config: Map<String, Value> =
            serde_json::from_str(config).context("1_Pooling/config.json")?;
        let modes: Vec<&str> = match config.get("pooling_mode") {
            Some(Value::String(mode)) => vec![mode],
            Some(Value::Array(modes)) => modes.iter().filter_map(Value::as_str).collect(),
            // Before version 5.4 there was a switch for each mode.
            _ => config
                .iter()
                .filter(|(_, is_on)| **is_on == true)
                .filter_map(|(name, _)| name.strip_prefix("pooling_mode_"))
                .collect(),
        };
        match modes[..] {
            // These differ only in length, and only the direction is kept.
            [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Self::Mean),
            ["cls" | "cls_token"] => Ok(Self::FirstToken),
            _ => bail!(
                "it pools by {}, and only mean and cls can be run",
                modes.join(" and ")
            ),
        }
    }
}

/// `modules` is the text of `modules.json`.
pub fn check_layers(modules: &str) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Module {
        /// A Python class, whose package differs by version.
        r#type: String,
    }
    for module in serde_json::from_str::<Vec<Module>>(modules).context("modules.json")? {
        let class = module.r#type.rsplit('.').next().unwrap_or_default();
        let is_known = ["Transformer", "Pooling", "Normalize"].contains(&class);
        ensure!(is_known, "it has a {class} layer, which cannot be run");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_a_mode_are_read_and_other_modes_are_refused() {
        use Pooling::*;
        for (config, expected) in [
            (
                r#"{"pooling_mode": "cls", "include_prompt": true}"#,
                Some(FirstToken),
            ),
            (r#"{"pooling_mode": ["mean"]}"#, Some(Mean)),
            (
                r#"{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}"#,
                Some(FirstToken),
            ),
            (
                r#"{"pooling_mode_cls_token": false, "pooling_mode_mean_tokens": true}"#,
                Some(Mean),
            ),
            (r#"{"pooling_mode": "lasttoken"}"#, None),
            (r#"{"pooling_mode_max_tokens": true}"#, None),
            (
                r#"{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": true}"#,
                None,
            ),
        ] {
            assert_eq!(Pooling::read(config).ok(), expected, "{config}");
        }
    }

    #[test]
    fn a_layer_that_would_change_the_direction_is_refused_by_name() {
        let with =
            |class| check_layers(&format!(r#"[{{"type": "sentence_transformers.{class}"}}]"#));
        assert!(with("models.Normalize").is_ok());
        assert!(with("sentence_transformer.modules.pooling.Pooling").is_ok());
        let refusal = with("base.modules.dense.Dense").unwrap_err();
        assert!(refusal.to_string().contains("a Dense layer"));
    }
}
