use std::sync::Arc;

use http::{HeaderMap, HeaderName};
use lacre_core::{
    Environment, Timestamp,
    contract::{Attempt, Contract, ContractError, Contracts, Message},
};

pub const SECRET: &str = "whsec_bGFjcmUtdGVzdC12ZWN0b3Itc2VjcmV0";
pub const BODY: &str = r#"{"id":"1","note":"año"}"#;
pub const URL: &str = "https://example.com/hook?a=b";

pub fn now() -> Timestamp {
    Timestamp::from_millis(1_794_421_800_000)
}

pub fn builtin(name: &str) -> Arc<Contract> {
    Contracts::builtin().get(name).unwrap().clone()
}

pub fn load(text: &str) -> Result<Arc<Contract>, ContractError> {
    let contracts = Contracts::with_files(&[("own.toml".into(), text.into())])?;
    Ok(contracts.iter().last().unwrap().clone())
}

/// The sections start on line 3.
pub fn extend(parent: &str, sections: &str) -> Result<Arc<Contract>, ContractError> {
    load(&format!("name = \"own\"\nextends = \"{parent}\"\n{sections}"))
}

/// The contracts in `examples/contracts`, with the built-in ones.
pub fn examples() -> Contracts {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/contracts");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: std::path::PathBuf| {
        (path.display().to_string(), std::fs::read_to_string(path).unwrap())
    };
    Contracts::with_files(&paths.map(read).collect::<Vec<_>>()).unwrap()
}

pub fn message() -> Message<'static> {
    Message {
        event_id: "evt_1",
        delivery_id: "msg_1",
        event_type: "document.signed",
        data: r#"{"a":1}"#,
        occurred_at: "2026-11-11T18:00:00Z".parse().unwrap(),
        tenant: "acme",
        environment: Environment::Live,
    }
}

pub fn attempt() -> Attempt<'static> {
    Attempt { url: URL, number: 1, time: now() }
}

/// The header lines of a first attempt that sends [`BODY`].
pub fn header_lines(contract: &Contract, secrets: &[&str]) -> Vec<String> {
    let headers = contract.headers(&message(), &attempt(), BODY.as_bytes(), secrets).unwrap();
    headers.iter().map(|(name, value)| format!("{name}: {value}")).collect()
}

pub fn header_map(headers: &[(impl AsRef<str>, String)]) -> HeaderMap {
    let typed =
        |name: &str, value: &str| (HeaderName::try_from(name).unwrap(), value.parse().unwrap());
    headers.iter().map(|(name, value)| typed(name.as_ref(), value)).collect()
}
