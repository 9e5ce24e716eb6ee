#[test]
fn built_in_examples_pass_their_schemas() {
    for contract in lacre_core::contract::Contracts::builtin().iter() {
        let text = format!("name = \"copy\"\nextends = \"{}\"", contract.name);
        lacre_core::contract::Contracts::with_files(&[("copy.toml".into(), text)]).unwrap();
    }
}
