//! The `maas` command line. Each command is a module with its arguments and a `run`.

mod progress;
mod sandbox;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Kafka topics and RabbitMQ vhosts for microservices.
#[derive(Parser)]
#[command(name = "maas", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// A whole installation on this machine, on real brokers and without Docker
    #[command(subcommand)]
    Sandbox(sandbox::Command),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Sandbox(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
