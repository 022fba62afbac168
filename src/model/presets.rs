//! The models that wgbench knows by name. `assets/models.toml` has their figures.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::Model;
use crate::{
    Error,
    fields::{Field, Fields, SpecError},
};

static PRESETS: LazyLock<Vec<(String, Model)>> = LazyLock::new(|| {
    let table: toml::Table = include_str!("../../assets/models.toml").parse().expect("the presets are TOML");
    let model = |keys: toml::Value| {
        let keys: Map<String, Value> = keys.try_into().expect("a preset is a table");
        Model::from_keys(&Fields(&keys)).expect("a preset is a model")
    };
    table.into_iter().map(|(name, keys)| (name, model(keys))).collect()
});

pub fn preset_names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|(name, _)| name.as_str())
}

impl Model {
    pub fn preset(name: &str) -> Result<Self, SpecError> {
        let found = PRESETS.iter().find(|(preset, _)| preset.eq_ignore_ascii_case(name));
        found
            .map(|(_, it)| it.clone())
            .ok_or_else(|| SpecError::new("model", Error::unknown("model", name, preset_names())))
    }

    /// The name and the depth of the preset whose first layers these are, on a context of `tokens`.
    pub fn as_preset(&self, tokens: u64) -> Option<(&'static str, u64)> {
        let figures = |model: &Self| model.layer_fields().into_iter().map(|Field { key, value, .. }| (key, value));
        let is_it = |preset: &Self| {
            let layers = preset.layers.iter().cycle().take(self.layers.len()).cloned().collect();
            figures(&Self { layers, ..preset.clone() }.at_length(tokens)).eq(figures(self))
        };
        let (name, preset) = PRESETS.iter().find(|(_, preset)| preset.hidden == self.hidden && is_it(preset))?;
        Some((name, preset.layers.len() as u64))
    }
}
