//! The `[models.NAME]` tables of the settings file, each of which is an [`AgentSpec`].

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use toml::{Table, Value};

use super::{Config, flag_name, subtables, unknown_key};
use crate::cli::flags::ModelFlags;
use crate::model::Api;
use crate::run::spec::{AgentKind, AgentSpec, ModelSpec};
use crate::text::nfc;

/// In a command's table, these hold only for models of one provider.
pub const SERVER_KEYS: [&str; 2] = ["base-url", "key-variable"];

pub fn read_tables(models: Table) -> Result<BTreeMap<String, Table>> {
    let fields = json!(AgentSpec::default());
    let keys = [&fields, &fields["model"]].into_iter().filter_map(|object| object.as_object()).flatten();
    let known: Vec<&str> = keys.map(|(key, _)| key.as_str()).filter(|key| !["name", "alias"].contains(key)).collect();
    let mut tables = BTreeMap::new();
    for (name, table) in subtables(models, "give each model a table, such as [models.mine]")? {
        ensure!(
            table.get("model").is_some_and(Value::is_str),
            "[models.{name}] needs model = \"PROVIDER/NAME\". \
            A name with a dot needs quotes, as in [models.\"gpt-5.5\"]"
        );
        if let Some(key) = table.keys().find(|key| !known.contains(&flag_name(key).as_str())) {
            return Err(unknown_key(&format!("models.{name}"), key, &known));
        }
        with_entries(&AgentSpec::default(), &table).with_context(|| format!("in [models.{name}]"))?;
        tables.insert(nfc(&name), table);
    }
    Ok(tables)
}

impl Config {
    /// One agent for each of the names. `flags` has what the command's flags say. Of those, a typed flag wins over the
    /// model's table, and the others lose to it.
    pub fn agents(&self, names: &[String], flags: &AgentSpec) -> Result<Vec<AgentSpec>> {
        flags.validate()?;
        let agents = names.iter().map(|name| self.agent(name, flags)).collect::<Result<Vec<_>>>()?;
        // One provider's key must not go to another provider's server.
        if self.is_typed("base_url") || self.is_typed("key_variable") {
            let apis: Vec<Api> = agents.iter().filter_map(|agent| agent.model.api()).collect();
            let has_model = agents.iter().any(|agent| agent.model.kind() != AgentKind::Reference);
            ensure!(
                has_model && apis.iter().all(|api| *api == apis[0]),
                "--base-url and --key-variable need --model PROVIDER/NAME, and one provider for all. \
                To give each model a server, name the models in a settings file"
            );
        }
        Ok(agents)
    }

    /// The model with this name in the file, if there is one. No flag applies to it.
    pub fn named_model(&self, name: &str) -> Result<Option<ModelSpec>> {
        let Some(table) = self.models.get(&nfc(name)) else { return Ok(None) };
        let agent = with_entries(&AgentSpec::default(), table)?;
        Ok(Some(ModelSpec { alias: Some(nfc(name)), ..agent.model }))
    }

    fn agent(&self, name: &str, flags: &AgentSpec) -> Result<AgentSpec> {
        let own_table = self.models.get(&nfc(name));
        // A later entry replaces an earlier one.
        let mut entries = Vec::new();
        for table in self.command_tables().into_iter().rev().filter(|table| self.has_server_for(name, table)) {
            entries.extend(table.iter().filter(|(key, _)| SERVER_KEYS.contains(&flag_name(key).as_str())));
        }
        entries.extend(own_table.into_iter().flatten());
        entries.retain(|(key, _)| !self.is_typed(&key.replace('-', "_")));
        let mut agent = with_entries(flags, entries).with_context(|| format!("the settings of {name}"))?;
        agent.model.name = self.model_behind(name).to_owned();
        agent.model.alias = own_table.map(|_| nfc(name));
        Ok(agent)
    }

    /// A command's server and key are for the provider of that table's own model, or else for `compat`.
    fn has_server_for(&self, name: &str, table: &Table) -> bool {
        let api_of = |name: &str| Api::split_model(self.model_behind(name)).map(|(api, _)| api);
        let own_model = table.get("model").and_then(|model| model.as_str().or_else(|| model.get(0)?.as_str()));
        api_of(name) == own_model.and_then(api_of).or(Some(Api::Compat))
    }

    /// The `PROVIDER/NAME` that a name stands for.
    fn model_behind<'a>(&'a self, name: &'a str) -> &'a str {
        self.models.get(&nfc(name)).and_then(|table| table["model"].as_str()).unwrap_or(name)
    }
}

/// Deserialises each entry into the field of its name. It goes one entry at a time, so that an error names its key.
fn with_entries<'a>(
    agent: &AgentSpec,
    entries: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> Result<AgentSpec> {
    let mut agent = agent.clone();
    for (key, value) in entries {
        // JSON would turn `nan` and `inf` into null.
        ensure!(value.as_float().is_none_or(f64::is_finite), "{key} is not a finite number");
        let value = match value {
            Value::String(text) if key == "extra" => ModelFlags::parse_extra(text)?.into(),
            other => json!(other),
        };
        let mut fields = serde_json::to_value(&agent)?;
        match flag_name(key).as_str() {
            "model" => fields["model"]["name"] = value,
            name if fields["model"].get(name).is_some() => fields["model"][name] = value,
            name => fields[name] = value,
        }
        agent = serde_json::from_value(fields).with_context(|| format!("{key} is not valid"))?;
    }
    Ok(agent)
}
