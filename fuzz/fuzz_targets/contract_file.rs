//! A contract file either loads and can be used, or is refused with one of its own lines.

#![no_main]

use lacre_core::{
    Environment,
    contract::{BodyFormat, Contracts},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Contracts::with_files(&[("own.toml".into(), text.into())]) {
        Ok(contracts) => {
            let contract = contracts.iter().last().unwrap();
            contract.check_secret(&contract.new_secret([1; 32])).unwrap();
            BodyFormat::from_source(contract.body.source()).unwrap();
            assert!(contract.test_data(Environment::Live).starts_with('{'));
        }
        Err(error) => assert!(error.file != "own.toml" || error.line <= text.split('\n').count()),
    }
});
