use std::io::IsTerminal;

use clap::{Args, ValueEnum};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(Args)]
#[command(next_help_heading = "Logging")]
pub struct LogOptions {
    /// error, warn, info, or debug to log every request
    #[arg(long, env = "LACRE_LOG_LEVEL", default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
    #[arg(long, env = "LACRE_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogOptions {
    pub fn install(&self) {
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        // Libraries stay silent at any level: some of them log query parameters and payloads.
        let only_lacre = Targets::new().with_target("lacre", self.log_level);
        tracing_subscriber::registry().with(lines).with(only_lacre).init();
    }
}
