//! Turns a file's keys into a contract, checking what their types alone cannot.

mod events;
mod headers;
mod scheme;

use std::sync::Arc;

use lacre_signature::{Template, TemplateError};
use toml::Spanned;

use super::{
    BodyFormat, Contract, RotationMode,
    body::{check_id_format, is_body_field},
    file::{BodySection, ContractFile, Fault, Text},
};
use crate::{Environment, IdFormat};

const DEFAULT_TEST_DATA: &str = r#"{"message":"This is a test."}"#;

pub fn contract(keys: ContractFile, file: Option<String>, text: String) -> Result<Contract, Fault> {
    let scheme = scheme::scheme(keys.headers, keys.signature, keys.secret)?;
    let default_headers = headers::defaults(keys.default_headers, &scheme)?;
    if let Some(rotation) = &keys.rotation
        && rotation.get_ref().mode == RotationMode::Overlap
        && !scheme.carries_several_signatures()
    {
        let problem = "mode = \"overlap\" sends several signatures, so it needs a `separator` or \
                       a numbered header in each [signature]";
        return Err(Fault { near: "overlap".into(), ..Fault::new(rotation.span(), problem) });
    }
    let test_data =
        keys.test.data.unwrap_or(Spanned::new(keys.name.span(), DEFAULT_TEST_DATA.into()));
    let mut contract = Contract {
        name: keys.name.into_inner(),
        description: keys.description,
        file,
        text,
        extends: keys.extends,
        body: Arc::new(body(keys.body)?),
        scheme,
        default_headers,
        delivery: keys.delivery,
        rotation: keys.rotation.map(Spanned::into_inner).unwrap_or_default(),
        disabling: keys.disabling,
        notices: keys.notices,
        webhooks: keys.webhooks,
        added: keys.added.0.into_iter().map(|(key, value)| (key.into_inner(), value)).collect(),
        scenarios: Vec::new(),
        event_types: Vec::new(),
        test_data: events::compact_json(&test_data)?,
    };
    for &environment in Environment::ALL {
        let refuse = |error| Fault::new(test_data.span(), error);
        contract.complete_test_data(environment).map_err(refuse)?;
    }
    for (name, section) in keys.events.0 {
        events::add_event_type(&mut contract, name, section, &keys.definitions)?;
    }
    for (name, section) in keys.scenarios.0 {
        events::add_scenario(&mut contract, name, section)?;
    }
    Ok(contract)
}

fn body(section: BodySection) -> Result<BodyFormat, Fault> {
    let id_format = |format: Option<Spanned<IdFormat>>| {
        let Some(format) = format else { return Ok(IdFormat::default()) };
        check_id_format(format.get_ref()).map_err(|rule| Fault::new(format.span(), rule))?;
        Ok(format.into_inner())
    };
    let parsed = template(&section.template)?;
    parsed.allow_only(is_body_field).map_err(|error| template_fault(&section.template, error))?;
    BodyFormat::new(parsed, id_format(section.event_id)?, id_format(section.delivery_id)?)
        .map_err(|problem| Fault::new(section.template.span(), problem))
}

fn template(text: &Text) -> Result<Template, Fault> {
    text.get_ref().parse().map_err(|error| template_fault(text, error))
}

fn template_fault(text: &Text, error: TemplateError) -> Fault {
    Fault { near: error.placeholder.clone(), ..Fault::new(text.span(), error) }
}
