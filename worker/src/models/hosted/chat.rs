//! Asks a hosted model one question, and reads its answer as a type.

use std::{sync::OnceLock, time::Duration};

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    Tokens,
    anthropic::{self, Anthropic},
    bedrock::{self, Bedrock},
    endpoint::Endpoint,
    openai::{self, OpenAi},
    vendor::{Ending, Said, Turn, Vendor},
};
use crate::platform::{
    Code, Error, Result,
    checkup::{Check, Finding},
    settings::{ChatProvider, Providers, Structure, Writer},
};

/// How many characters of a vendor's reason for stopping are quoted.
const LONGEST_REASON: usize = 40;
/// The same for a parser's complaint, which may quote the model.
const LONGEST_COMPLAINT: usize = 200;
const CHECK_PATIENCE: Duration = Duration::from_secs(30);

/// One turn that must be answered in JSON.
pub struct Prompt<'a> {
    pub instructions: &'a str,
    /// Everything that came from users or the catalog. It is sent as JSON, apart from the
    /// instructions.
    pub data: &'a Value,
    pub schema: &'a Value,
}

/// The hosted model of one step of planning.
pub struct Chat {
    pub model: String,
    step: String,
    settings: Writer,
    /// Why JSON is asked for in the prompt, once the way in the settings has been refused.
    refusal: OnceLock<String>,
    vendor: Box<dyn Vendor>,
    endpoint: Endpoint,
}

/// What the choice of a provider decides.
struct Provider {
    vendor: Box<dyn Vendor>,
    endpoint: Endpoint,
    default_model: Option<String>,
}

impl Chat {
    /// `None` for the built-in step. `step` is its name in the settings, and `claude` its default
    /// model.
    pub fn new(
        providers: &Providers,
        step: &str,
        settings: &Writer,
        claude: &str,
    ) -> Result<Option<Self>> {
        let provider = match settings.provider {
            ChatProvider::Builtin => return Ok(None),
            ChatProvider::Anthropic => Provider {
                vendor: Box::new(Anthropic),
                endpoint: anthropic::endpoint(providers)?,
                default_model: Some(claude.into()),
            },
            ChatProvider::Bedrock => Provider {
                vendor: Box::new(Bedrock),
                endpoint: bedrock::endpoint(providers)?,
                default_model: Some(format!("global.anthropic.{claude}")),
            },
            ChatProvider::OpenAi => Provider {
                vendor: Box::new(OpenAi {
                    limit_field: providers.openai_limit_field.clone(),
                }),
                endpoint: openai::endpoint(providers)?,
                default_model: None,
            },
        };
        let Some(model) = settings.model.clone().or(provider.default_model) else {
            let setting = format!("{step}.model");
            return Err(Error::setting(&setting, "this provider has no default"));
        };
        Ok(Some(Self {
            model,
            step: step.into(),
            settings: settings.clone(),
            refusal: OnceLock::new(),
            vendor: provider.vendor,
            endpoint: provider.endpoint,
        }))
    }

    /// The inner error is an answer that cannot be used, which is worth asking for again. Tokens
    /// count either way.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        prompt: &Prompt<'_>,
        deadline: Instant,
    ) -> Result<(Result<T, String>, Tokens)> {
        let reply = self.post(prompt, deadline).await;
        let reply = reply.inspect_err(|_| self.endpoint.count_failure())?;
        let said = self.vendor.reply(&reply);
        said.tokens.record(&self.model);
        Ok((read_answer(&said), said.tokens))
    }

    /// Which models take a schema or a forced tool differs by vendor, and changes. Any takes a prompt.
    async fn post(&self, prompt: &Prompt<'_>, deadline: Instant) -> Result<Value> {
        let post_as = async |output| {
            let call = self.vendor.request(&self.turn(prompt, output));
            self.endpoint.post(&call.path, &call.body, deadline).await
        };
        let output = self.settings.output;
        if output == Structure::Prompt || self.refusal.get().is_some() {
            return post_as(Structure::Prompt).await;
        }
        match post_as(output).await {
            Err(error) if error.code() == Code::TextRefused => {
                let reply = post_as(Structure::Prompt).await?;
                let model = &self.model;
                let why = format!(
                    "{model} refuses output = \"{output}\", so JSON is asked for in the prompt ({error})"
                );
                tracing::warn!("{why}");
                let _ = self.refusal.set(why);
                Ok(reply)
            }
            reply => reply,
        }
    }

    /// Makes one small call.
    pub async fn check(&self) -> Check {
        let step = &self.step;
        let finding = self.try_once().await;
        let advice = match finding {
            Ok(_) => format!("Set {step}.output to prompt."),
            Err(_) => format!("Check {step}.model, and its provider's URL and key."),
        };
        Check::new(format!("model {} for {step}", self.model), finding, advice)
    }

    async fn try_once(&self) -> Finding {
        let prompt = Prompt {
            instructions: "Say whether the number is even.",
            data: &json!({ "number": 2 }),
            schema: &json!({
                "type": "object",
                "properties": { "even": { "type": "boolean" } },
                "required": ["even"],
                "additionalProperties": false,
            }),
        };
        let (answer, _) = self
            .ask::<IgnoredAny>(&prompt, Instant::now() + CHECK_PATIENCE)
            .await?;
        answer.map_err(Error::fault)?;
        Ok(self.refusal.get().cloned())
    }

    fn turn<'a>(&'a self, prompt: &Prompt<'a>, output: Structure) -> Turn<'a> {
        let instructions = prompt.instructions;
        let schema = prompt.schema;
        let system = match output {
            Structure::Schema | Structure::Tool => instructions.into(),
            Structure::Prompt => format!(
                "{instructions}\n\
                 Answer with one JSON object of this schema, and nothing else:\n\
                 {schema}"
            ),
        };
        Turn {
            settings: &self.settings,
            output,
            model: &self.model,
            system,
            user: prompt.data.to_string(),
            schema,
        }
    }
}

fn read_answer<T: DeserializeOwned>(said: &Said) -> Result<T, String> {
    if let Ending::CutShort(reason) = &said.ending {
        return Err(format!("the model stopped with {reason:.LONGEST_REASON$}"));
    }
    // A server that ignores the schema may wrap its answer in a code fence.
    let object = outermost_object(&said.json).unwrap_or(&said.json);
    serde_json::from_str(object).map_err(|error| {
        let complaint = error.to_string();
        format!("the answer does not follow the schema: {complaint:.LONGEST_COMPLAINT$}")
    })
}

fn outermost_object(text: &str) -> Option<&str> {
    let first = text.find('{')?;
    let last = text.rfind('}')?;
    text.get(first..=last)
}
