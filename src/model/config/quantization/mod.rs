//! The types in which a config says that its model is stored.
//!
//! `methods` turns what each quantiser writes into rules. A rule gives a `Scheme` to the matrices whose names match a
//! `Pattern`, and the scheme knows which of our formats it is.

mod methods;
mod pattern;
mod scheme;

use std::collections::BTreeSet;

use self::{pattern::Pattern, scheme::Scheme};
use super::object::Config;
use crate::{
    Result,
    format::Dtype,
    model::{LATER_PART, Linear, Matrix, Model},
};

/// Where a config keeps the figures. MLX's key comes first, since only it lists the matrices that differ.
const KEYS: [&str; 3] = ["quantization", "quantization_config", "compression_config"];

/// Each is tried on every matrix. A config that names each expert of a large model has about half as many.
const MAX_RULES: usize = 1 << 16;

/// The first rule that matches a matrix decides. One that has no scheme leaves it dense, and so does the lack of a rule.
type Rule<'a> = (Pattern, Option<Scheme<'a>>);

/// Gives `model` what the first of `configs` that has each key says, or else what the file `beside` them does.
pub(super) fn read(model: &mut Model, configs: [Config; 2], beside: Option<Config>) {
    let named = configs.iter().flat_map(|config| ["dtype", "torch_dtype"].map(|key| config.get(key))).flatten().next();
    let dtype =
        named.and_then(|it| it.as_str()).map_or(Some(Dtype::F32), |it| it.trim_start_matches("torch.").parse().ok());
    model.dtype = Some(dtype.unwrap_or(Dtype::F16));

    let own = configs.iter().flat_map(|config| KEYS.map(|key| config.within(key))).flatten();
    let beside = beside.map(|file| file.within("quantization").unwrap_or(file));
    if let Some(config) = own.chain(beside).find(|config| !config.keys.is_empty()) {
        // The user may yet choose other weights, so this is no error until the model is to run.
        model.unknown_weights = follow(model, config, configs).err().map(|error| error.to_string());
    }
}

fn follow(model: &mut Model, config: Config, outer: [Config; 2]) -> Result<()> {
    let (rules, linears) = (methods::rules(config, outer)?, model.all_linears());
    if rules.len() > MAX_RULES {
        return Err(config.refusal(&format!("its quantisation names more matrices than the limit of {MAX_RULES}")));
    }
    let (mut formats, mut notes) = (Vec::new(), BTreeSet::from_iter(methods::left_out(config)));
    for (_, linear) in &linears {
        let names = names_of(model, linear);
        let scheme = rules.iter().find(|(pattern, _)| pattern.matches(linear, &names)).and_then(|rule| rule.1);
        let chosen = scheme.map(|scheme| scheme.format(linear.inputs)).transpose()?;
        formats.push(chosen.as_ref().map(|(format, _)| *format));
        notes.extend(chosen.and_then(|(_, note)| note));
    }
    if formats.iter().all(Option::is_none) && rules.iter().any(|(_, scheme)| scheme.is_some()) {
        return Err(config.refusal("its quantisation applies to none of the model's matrices"));
    }
    model.set_formats(linears, formats);
    if model.tied {
        model.set_format(Matrix::Head, model.formats.get(&Matrix::Embedding).copied(), |_| true);
    }
    model.stand_ins = notes.into_iter().reduce(|all, next| format!("{all}; {next}"));
    Ok(())
}

/// What a checkpoint may call `linear`: alone, and within a multimodal model. The first expert stands for them all.
fn names_of(model: &Model, linear: &Linear) -> [String; 3] {
    let own = linear.name.trim_end_matches(LATER_PART).trim_end_matches(".weight").replace('*', "0");
    let root = if linear.matrix == Matrix::Head { "" } else { model.layout.root };
    [format!("{root}{own}"), format!("language_model.{root}{own}"), format!("{root}language_model.{own}")]
}
