use clap::{Command, Subcommand};
use lacre_tools::{ClientCommand, ReceiverCommand};

#[test]
fn every_command_has_an_example_in_its_help() {
    let cli = ReceiverCommand::augment_subcommands(Command::new("lacre"));
    let cli = ClientCommand::augment_subcommands(cli);
    let nested = cli.get_subcommands().flat_map(Command::get_subcommands);
    for command in cli.get_subcommands().chain(nested) {
        let help = command.get_after_help().unwrap().to_string();
        assert!(help.contains("Example") && help.contains(command.get_name()), "{help}");
    }
    cli.debug_assert();
}
